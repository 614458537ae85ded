#include "device.h"

#include "activation.h"
#include "support.h"
#include "variant.h"

#include <stdlib.h>

tenon_status device_require_shape(const tenon_device *device, tenon_error *error)
{
    if (!device->work.is_reserved)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "no shape is reserved; call reserve first");
    return gpu_enter(&device->gpu, error);
}

tenon_status device_require_step(const tenon_device *device, tenon_error *error)
{
    if (device->step.size.rows == 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "no step is planned; call step.plan first");
    return gpu_enter(&device->gpu, error);
}

static tenon_status load_common_kernels(tenon_device *device, tenon_error *error)
{
    const struct {
        const char *name;
        CUfunction *kernel;
    } wanted[] = {
        {"convert_rows", &device->kernels.convert_rows},
        {"embed", &device->kernels.embed},
        {"pack_rows", &device->kernels.pack_rows},
        {"prepare_operand", &device->kernels.prepare_operand},
        {"choose_experts", &device->kernels.choose_experts},
        {"sort_choices", &device->kernels.sort_choices},
        {"combine_experts", &device->kernels.combine_experts},
        {"copy_blocks", &device->kernels.copy_blocks},
        {"transfer_blocks", &device->kernels.transfer_blocks},
        {"sample", &device->kernels.sample},
    };
    TENON_TRY(gpu_load_module(&device->gpu, "common", &device->common_module, error));
    for (size_t i = 0; i < ARRAY_LENGTH(wanted); i++)
        TENON_TRY(gpu_find_kernel(&device->gpu, device->common_module, wanted[i].name,
                                  wanted[i].kernel, error));
    return TENON_OK;
}

static void close_device(tenon_device *device)
{
    if (!device)
        return;
    workspace_release(&device->work, &device->gpu);
    blas_destroy(&device->blas, &device->gpu);
    gpu_unload_module(&device->gpu, device->common_module);
    for (int format = 0; format < FORMAT_COUNT; format++)
        gpu_unload_module(&device->gpu, device->products[format].module);
    marks_destroy(&device->marks);
    gpu_close(&device->gpu);
    free(device);
}

static tenon_status set_up(tenon_device *device, const tenon_host *host,
                           const tenon_device_info *info, tenon_error *error)
{
    TENON_TRY(gpu_open(&device->gpu, info->index, usable_capability(host, info), error));
    TENON_TRY(load_common_kernels(device, error));
    TENON_TRY(marks_create(&device->marks, error));
    return blas_create(&device->blas, &device->gpu, error);
}

static tenon_status open_device(const tenon_host *host, const tenon_open_args *args,
                                tenon_device **opened, tenon_error *error)
{
    if (args->rank_count > 1)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED, "%s lacks tensor parallelism",
                          variant.name);
    tenon_device *device = calloc(1, sizeof *device);
    if (!device)
        return FAIL_NO_HOST_MEMORY(error);
    const tenon_status status = set_up(device, host, args->device, error);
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
    return workspace_reserve(&device->work, &device->gpu, shape, error);
}

static tenon_status memory(tenon_device *device, tenon_memory *memory, tenon_error *error)
{
    size_t free_bytes = 0, total_bytes = 0;
    TENON_TRY(gpu_enter(&device->gpu, error));
    DRIVER_TRY(cuMemGetInfo(&free_bytes, &total_bytes), "measure the GPU's memory");
    memory->free_bytes = free_bytes;
    memory->total_bytes = total_bytes;
    return TENON_OK;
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

const tenon_device_ops cuda_device_ops = {
    .size = sizeof cuda_device_ops,
    .probe = cuda_probe,
    .supports = cuda_supports,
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
