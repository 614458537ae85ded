#include "device.h"

#include "support.h"
#include "variant.h"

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
        {"prepare_plain_operand", &device->kernels.prepare_plain_operand},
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

void device_tear_down(tenon_device *device)
{
    workspace_release(&device->work, &device->gpu);
    blas_destroy(&device->blas, &device->gpu);
    gpu_unload_module(&device->gpu, device->common_module);
    for (int format = 0; format < FORMAT_COUNT; format++)
        gpu_unload_module(&device->gpu, device->products[format].module);
    marks_destroy(&device->marks);
    gpu_close(&device->gpu);
}

tenon_status device_set_up(tenon_device *device, const tenon_host *host,
                           const tenon_device_info *info, tenon_error *error)
{
    TENON_TRY(gpu_open(&device->gpu, info->index, usable_capability(host, info), error));
    TENON_TRY(load_common_kernels(device, error));
    TENON_TRY(marks_create(&device->marks, error));
    return blas_create(&device->blas, &device->gpu, error);
}
