#include "device.h"

#define FIND(name)                                                                                 \
    TENON_TRY(gpu_find_kernel(gpu, gpu->modules.common, #name, &device->kernels.name, error))

tenon_status device_set_up(tenon_device *device, const tenon_host *host,
                           const tenon_device_info *info, tenon_error *error)
{
    (void)host;
    gpu_context *gpu = &device->gpu;
    TENON_TRY(gpu_open(gpu, info->index, error));
    TENON_TRY(gpu_load_module(gpu, "common", &gpu->modules.common, error));
    TENON_TRY(gpu_load_module(gpu, "attention", &gpu->modules.attention, error));
    TENON_TRY(gpu_load_module(gpu, "product", &gpu->modules.product, error));
    FIND(convert_rows);
    FIND(pack_rows);
    FIND(embed);
    FIND(prepare_operand);
    FIND(sample);
    FIND(copy_blocks);
    FIND(transfer_blocks);
    FIND(choose_experts);
    FIND(group_choices);
    FIND(combine_experts);
    return marks_create(&device->marks, error);
}

void device_tear_down(tenon_device *device)
{
    gpu_context *gpu = &device->gpu;
    workspace_release(&device->work, gpu);
    gpu_unload_module(gpu, gpu->modules.common);
    gpu_unload_module(gpu, gpu->modules.attention);
    gpu_unload_module(gpu, gpu->modules.product);
    marks_destroy(&device->marks);
    gpu_close(gpu);
}
