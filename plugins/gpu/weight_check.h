#ifndef TENON_GPU_WEIGHT_CHECK_H
#define TENON_GPU_WEIGHT_CHECK_H

#include <tenon/backend.h>

static inline bool is_float(tenon_dtype dtype)
{
    return dtype == TENON_DTYPE_FLOAT32 || dtype == TENON_DTYPE_FLOAT16 ||
           dtype == TENON_DTYPE_BFLOAT16;
}

/* Whether the arguments of gemm.prepare are well formed. */
tenon_status weight_check(const tenon_weight_args *args, tenon_error *error);

/* The values of a norm of this width, or NULL for no weight. */
tenon_status weight_as_gains(const tenon_weight *weight, uint32_t width, const uint16_t **gains,
                             tenon_error *error);

#endif
