#ifndef TENON_ROCM_WEIGHT_H
#define TENON_ROCM_WEIGHT_H

#include "device.h"
#include "weight_check.h"

/* What one launch multiplies: all of a weight's parts if they are quantized alike, or else one. */
typedef struct weight_section {
    uint32_t first_part, part_count, expert_count;
    uint32_t first_column, columns; /* of the output */
    weight_format format;
    tenon_input_scaling scaling; /* wide unless the format takes FP8 */
    uint32_t group_columns, group_room;
    bool has_bias, has_order;

    /* In the GPU's memory, within the allocation that starts with the matrix's pieces. */
    packed_matrix matrix;
    uint32_t *order;
    float *static_scales;
} weight_section;

/* A norm has one section, of which only `pieces` and `bias` are set, as plain rows of halves. */
struct tenon_weight {
    tenon_weight_role role;
    uint32_t rows, columns, expert_count; /* a gated weight's rows are those of its gate */
    uint32_t section_count;
    weight_section sections[];
};

static inline const uint16_t *weight_values(const tenon_weight *weight)
{
    return weight->sections[0].matrix.pieces;
}

/* The output column of a part's first row. Up starts after the gate's padding. */
static inline uint32_t part_column(const tenon_weight_args *args, uint32_t part)
{
    uint32_t column = 0;
    for (uint32_t i = 0; i < part; i++)
        column += args->parts[i]->rows;
    return args->role == TENON_ROLE_GATE_UP ? padded_width(column) : column;
}

tenon_status weight_prepare(tenon_device *device, const tenon_weight_args *args,
                            tenon_weight **weight, tenon_error *error);
void weight_release(tenon_device *device, tenon_weight *weight);

#endif
