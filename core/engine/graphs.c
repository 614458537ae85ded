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

/* The step in flight used the most recent graph at most, so this one is at rest. */
static void drop_least_recent(graph_set *set)
{
    kept_graph *oldest = &set->kept[0];
    for (uint32_t i = 1; i < set->count; i++)
        if (set->kept[i].last_replay < oldest->last_replay)
            oldest = &set->kept[i];
    set->pass.backend->ops->graph->destroy(set->pass.backend->device, oldest->graph);
    *oldest = set->kept[--set->count];
}

/* Leaves *found NULL if the step must run eagerly. */
static tenon_status find_or_capture(graph_set *set, uint64_t key, kept_graph **found,
                                    tenon_error *error)
{
    for (uint32_t i = 0; i < set->count; i++)
        if (set->kept[i].key == key) {
            *found = &set->kept[i];
            return TENON_OK;
        }
    if (set->count == MAX_GRAPHS) {
        /* Only a shape that lasts is worth another's place, or a full set would thrash. */
        if (key != set->last_key)
            return TENON_OK;
        drop_least_recent(set);
    }

    tenon_graph *graph = NULL;
    const tenon_status status = graph_capture(&set->pass, &graph, error);
    if (status == TENON_ERROR_DEVICE)
        return status;
    if (status != TENON_OK) {
        log_write(TENON_LOG_WARNING, "graphs are now off, since a capture failed: %s",
                  error->message);
        set->is_enabled = false;
        return TENON_OK;
    }
    *found = &set->kept[set->count++];
    **found = (kept_graph){.key = key, .graph = graph};
    return TENON_OK;
}

tenon_status graph_set_run(graph_set *set, const tenon_batch *batch, tenon_error *error)
{
    const backend_device *backend = set->pass.backend;
    tenon_plan plan = {.size = sizeof plan};
    TENON_TRY(backend->ops->step->plan(backend->device, batch, &plan, error));

    kept_graph *found = NULL;
    if (set->is_enabled && plan.graph_key != 0)
        TENON_TRY(find_or_capture(set, plan.graph_key, &found, error));
    set->last_key = plan.graph_key;
    if (!found)
        return model_forward(set->pass.model, set->pass.cache, error);
    found->last_replay = ++set->replay_count;
    return backend->ops->graph->replay(backend->device, found->graph, error);
}

void graph_set_destroy(graph_set *set)
{
    const backend_device *backend = set->pass.backend;
    while (set->count > 0)
        backend->ops->graph->destroy(backend->device, set->kept[--set->count].graph);
}
