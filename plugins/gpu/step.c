/* Planning a step, and capturing one as a graph. */
#include "device.h"
#include "tables.h"

static tenon_status plan(tenon_device *device, const tenon_batch *batch, tenon_plan *plan,
                         tenon_error *error)
{
    workspace *work = &device->work;
    plan_summary summary;
    uint8_t *message = NULL;
    TENON_TRY(device_require_shape(device, error));
    TENON_TRY(plan_measure(&work->limits, batch, &summary, error));
    TENON_TRY(staging_begin(&work->staging, &device->gpu, summary.bytes, &message, error));
    plan_write(&work->limits, batch, &summary, message);
    TENON_TRY(staging_send(&work->staging, &device->gpu, work->plan, summary.bytes, error));

    device->step = summary;
    device->deferred = NULL; /* left by a step that failed */
    device->lists = plan_locate(&work->limits, summary.size.rows, work->plan);
    plan->graph_key = plan_key(&summary.size);
    plan->padded_rows = summary.size.rows;
    plan->padded_outputs = summary.size.outputs;
    return TENON_OK;
}

static tenon_status end(tenon_device *device, tenon_error *error)
{
    return device_require_step(device, error);
}

const tenon_step_ops gpu_step_ops = {
    .size = sizeof gpu_step_ops,
    .plan = plan,
    .end = end,
};

static tenon_status capture_begin(tenon_device *device, tenon_error *error)
{
    TENON_TRY(device_require_step(device, error));
    return gpu_capture_begin(&device->gpu, error);
}

static tenon_status capture_end(tenon_device *device, tenon_graph **graph, tenon_error *error)
{
    device->deferred = NULL; /* left by a capture that failed */
    return gpu_capture_end(&device->gpu, graph, error);
}

static tenon_status replay(tenon_device *device, tenon_graph *graph, tenon_error *error)
{
    TENON_TRY(device_require_step(device, error));
    return gpu_graph_launch(&device->gpu, graph, error);
}

static void destroy_graph(tenon_device *device, tenon_graph *graph)
{
    if (graph)
        gpu_graph_destroy(&device->gpu, graph);
}

const tenon_graph_ops gpu_graph_ops = {
    .size = sizeof gpu_graph_ops,
    .capture_begin = capture_begin,
    .capture_end = capture_end,
    .replay = replay,
    .destroy = destroy_graph,
};
