#include "engine/graphs.h"

#include "base/log.h"

tenon_status graph_capture(const forward_pass *pass, tenon_graph **graph, tenon_error *error)
{
    const tenon_graph_ops *ops = pass->backend->ops->graph;
    tenon_device *device = pass->backend->device;
    TENON_TRY(ops->capture_begin(device, error));

    const tenon_status recorded = model_forward(pass->model, pass->cache, error);
    if (recorded == TENON_OK)
        return ops->capture_end(device, graph, error);

    tenon_graph *partial = NULL;
    tenon_error consequence;
    if (ops->capture_end(device, &partial, &consequence) == TENON_OK)
        ops->destroy(device, partial);
    return recorded;
}

/* Leaves *graph NULL if the step must run eagerly. */
static tenon_status find_or_capture(graph_set *set, uint64_t key, tenon_graph **graph,
                                    tenon_error *error)
{
    for (uint32_t i = 0; i < set->count; i++)
        if (set->keys[i] == key) {
            *graph = set->graphs[i];
            return TENON_OK;
        }
    if (set->count == MAX_GRAPHS)
        return TENON_OK;

    const tenon_status status = graph_capture(&set->pass, &set->graphs[set->count], error);
    if (status == TENON_ERROR_DEVICE)
        return status;
    if (status != TENON_OK) {
        log_write(TENON_LOG_WARNING, "graphs are now off, since a capture failed: %s",
                  error->message);
        set->is_enabled = false;
        return TENON_OK;
    }

    set->keys[set->count] = key;
    *graph = set->graphs[set->count++];
    if (set->count == MAX_GRAPHS)
        log_write(TENON_LOG_NOTICE, "%d graphs are captured; steps of other shapes run eagerly",
                  MAX_GRAPHS);
    return TENON_OK;
}

tenon_status graph_set_run(graph_set *set, const tenon_batch *batch, tenon_error *error)
{
    const backend_device *backend = set->pass.backend;
    tenon_plan plan = {.size = sizeof plan};
    TENON_TRY(backend->ops->step->plan(backend->device, batch, &plan, error));

    tenon_graph *graph = NULL;
    if (set->is_enabled && plan.graph_key != 0)
        TENON_TRY(find_or_capture(set, plan.graph_key, &graph, error));
    if (!graph)
        return model_forward(set->pass.model, set->pass.cache, error);
    set->replay_count++;
    return backend->ops->graph->replay(backend->device, graph, error);
}

void graph_set_destroy(graph_set *set)
{
    const backend_device *backend = set->pass.backend;
    while (set->count > 0)
        backend->ops->graph->destroy(backend->device, set->graphs[--set->count]);
}
