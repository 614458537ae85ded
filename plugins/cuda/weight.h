#ifndef TENON_CUDA_WEIGHT_H
#define TENON_CUDA_WEIGHT_H

#include "device.h"
#include "slab.h"

struct tenon_weight {
    tenon_weight_role role;
    uint32_t rows, columns; /* as given; of the gate alone for TENON_ROLE_GATE_UP */
    uint32_t expert_count;  /* 0 for a dense weight */
    uint32_t slab_count;    /* 1, unless the parts differ in format */
    weight_slab slabs[];
};

tenon_status weight_prepare(tenon_device *device, const tenon_weight_args *args,
                            tenon_weight **prepared, tenon_error *error);
void weight_release(tenon_device *device, tenon_weight *weight);

/* Of a norm or an embedding. */
static inline const uint16_t *weight_values(const tenon_weight *weight)
{
    return (const uint16_t *)weight->slabs[0].data;
}

#endif
