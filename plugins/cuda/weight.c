#include "weight.h"

#include "product.h"
#include "slab_upload.h"

#include <stdlib.h>

static tenon_status fill(tenon_device *device, tenon_weight *weight, const tenon_weight_args *args,
                         tenon_error *error)
{
    const bool has_fp8_cores = device->gpu.capability >= CAPABILITY_ADA;
    for (uint32_t part = 0; part < args->part_count;) {
        weight_slab *slab = &weight->slabs[weight->slab_count++];
        TENON_TRY(slab_lay_out(slab, args, part, has_fp8_cores, error));
        if (args->role != TENON_ROLE_NORM)
            TENON_TRY(product_load_kernels(device, slab->format, error));
        if (slab->has_order)
            TENON_TRY(workspace_fit_staged(&device->work, &device->gpu, slab->depth,
                                           args->expert_count != 0, error));
        TENON_TRY(slab_upload(device, slab, args, error));
        part += slab->part_count;
    }
    for (uint32_t i = 0; i < (args->role == TENON_ROLE_GATE_UP ? 1 : args->part_count); i++)
        weight->rows += args->parts[i]->rows;
    return TENON_OK;
}

tenon_status weight_prepare(tenon_device *device, const tenon_weight_args *args,
                            tenon_weight **prepared, tenon_error *error)
{
    TENON_TRY(device_require_shape(device, error));
    TENON_TRY(weight_check(args, error));
    tenon_weight *weight = calloc(1, sizeof *weight + args->part_count * sizeof(weight_slab));
    if (!weight)
        return FAIL_NO_HOST_MEMORY(error);
    weight->role = args->role;
    weight->columns = args->columns;
    weight->expert_count = args->expert_count;
    const tenon_status status = fill(device, weight, args, error);
    if (status != TENON_OK) {
        weight_release(device, weight);
        return status;
    }
    *prepared = weight;
    return TENON_OK;
}

void weight_release(tenon_device *device, tenon_weight *weight)
{
    for (uint32_t i = 0; weight && i < weight->slab_count; i++)
        gpu_free(&device->gpu, weight->slabs[i].data);
    free(weight);
}
