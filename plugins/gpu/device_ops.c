#include "activation.h"
#include "tables.h"

#include <stdlib.h>

tenon_status device_require_shape(const tenon_device *device, tenon_error *error)
{
    if (!device->work.is_reserved)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "no shape is reserved; call reserve first");
    return gpu_enter(&device->gpu, error);
}

tenon_status device_require_step(tenon_device *device, tenon_error *error)
{
    if (device->step.size.rows == 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "no step is planned; call step.plan first");
    TENON_TRY(gpu_enter(&device->gpu, error));
    deferred_work *launch_deferred = device->deferred;
    device->deferred = NULL;
    return launch_deferred ? launch_deferred(device, error) : TENON_OK;
}

static void close_device(tenon_device *device)
{
    if (!device)
        return;
    ranks_leave(&device->ranks, &device->gpu);
    device_tear_down(device);
    free(device);
}

static tenon_status open_device(const tenon_host *host, const tenon_open_args *args,
                                tenon_device **opened, tenon_error *error)
{
    tenon_device *device = calloc(1, sizeof *device);
    if (!device)
        return FAIL_NO_HOST_MEMORY(error);
    device->ranks.device_index = args->device->index;
    const tenon_status status = device_set_up(device, host, args->device, error);
    if (status != TENON_OK) {
        close_device(device);
        return status;
    }
    *opened = device;
    return TENON_OK;
}

static tenon_status reserve(tenon_device *device, const tenon_shape *shape, tenon_error *error)
{
    device->step = (plan_summary){0};
    workspace_release(&device->work, &device->gpu);
    TENON_TRY(ranks_reserve(&device->ranks, &device->gpu, shape, error));
    return workspace_reserve(&device->work, &device->gpu, shape, error);
}

static tenon_status memory(tenon_device *device, tenon_memory *memory, tenon_error *error)
{
    return gpu_measure_memory(&device->gpu, memory, error);
}

static tenon_status transfer_alloc(tenon_device *device, uint64_t bytes, void **memory,
                                   tenon_error *error)
{
    return gpu_allocate_host(&device->gpu, memory, bytes, error);
}

static void transfer_free(tenon_device *device, void *memory)
{
    gpu_free_host(&device->gpu, memory);
}

static tenon_status mark(tenon_device *device, uint64_t *mark, tenon_error *error)
{
    return marks_issue(&device->marks, &device->gpu, mark, error);
}

static tenon_status wait_for(tenon_device *device, uint64_t mark, uint32_t timeout_ms,
                             tenon_error *error)
{
    return marks_wait(&device->marks, &device->gpu, mark, timeout_ms, error);
}

const tenon_device_ops gpu_device_ops = {
    .size = sizeof gpu_device_ops,
    .probe = device_probe,
    .supports = device_supports,
    .open = open_device,
    .close = close_device,
    .reserve = reserve,
    .memory = memory,
    .transfer_alloc = transfer_alloc,
    .transfer_free = transfer_free,
    .activation_create = activation_create,
    .activation_destroy = activation_destroy,
    .activation_import = activation_import,
    .activation_export = activation_export,
    .mark = mark,
    .wait = wait_for,
};
