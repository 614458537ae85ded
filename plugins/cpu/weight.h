/* Weights, packed into panels at their stored width. */
#ifndef TENON_CPU_WEIGHT_H
#define TENON_CPU_WEIGHT_H

#include "device.h"

/* One part of a weight. Its rows are the lanes of its panels, and the last panel ends in zeros. */
typedef struct matrix {
    tenon_dtype dtype;
    uint32_t rows, columns, panel_count;
    uint32_t group_columns; /* columns that share a scale; all of them if not quantized */
    size_t step_bytes, panel_bytes;
    arena_piece panels;     /* [panel_count][columns][PANEL_WIDTH] */
    float *scales;          /* [groups][panel_count * PANEL_WIDTH]; or NULL */
    uint8_t *zeros;         /* as scales; integer types only */
    uint32_t *column_order; /* or NULL */
    float *bias;            /* or NULL */
} matrix;

struct tenon_weight {
    tenon_weight_role role;
    uint32_t rows, columns; /* of one expert; for TENON_ROLE_GATE_UP, the rows of the gate */
    uint32_t part_count, expert_count;
    float *norm, *norm_bias; /* TENON_ROLE_NORM: [columns], in place of any parts */
    matrix parts[];          /* [expert_count, or 1][part_count] */
};

tenon_status weight_prepare(tenon_device *device, const tenon_weight_args *args,
                            tenon_weight **weight, tenon_error *error);
void weight_release(tenon_device *device, tenon_weight *weight);
tenon_status weight_check_norm(const tenon_weight *weight, uint32_t width, tenon_error *error);

static inline bool weight_is_dense_linear(const tenon_weight *weight)
{
    return (weight->role == TENON_ROLE_LINEAR || weight->role == TENON_ROLE_EMBEDDING) &&
           weight->expert_count == 0;
}

#endif
