/* A slab is as many of a weight's parts as one launch can multiply: neighbours that share a format
 * and want their input prepared in the same way. */
#ifndef TENON_CUDA_SLAB_H
#define TENON_CUDA_SLAB_H

#include "kernels/product_params.h"
#include "weight_check.h"

typedef struct weight_slab {
    uint32_t first_part, part_count;
    weight_format format;
    tenon_input_scaling scaling; /* TENON_INPUT_WIDE unless the format takes FP8 inputs */
    bool is_whole;               /* all of a dense weight */
    bool has_bias, has_order;

    /* The gate and up alternate every VECTOR_HALVES rows, so that whoever holds a result of one
     * also holds the other's. As two slabs, their results are interleaved as they are stored. */
    bool is_interleaved;
    uint32_t first_column, period, columns; /* of the results; see product_params */

    uint32_t expert_count; /* at least 1 */
    uint32_t width, depth; /* stored rows of an expert, and stored columns; padded with zeros */
    uint32_t steps, row_bytes, tile_bytes, set_shift;
    uint32_t group_columns, padded_group_columns;

    /* On the GPU, all in the allocation that starts with `data`. NULL where there is none. */
    uint8_t *data;
    uint64_t data_bytes;
    float *row_scales, *block_scales, *bias, *static_scales;
    uint16_t *half_bias;
    uint32_t *order;
} weight_slab;

static inline bool is_packed(weight_format format)
{
    return format >= FORMAT_FP8_WIDE;
}

/* Part `index` of the slab, in one expert. */
static inline const tenon_weight_part *
slab_part(const weight_slab *slab, const tenon_weight_args *args, uint32_t expert, uint32_t index)
{
    return args->parts[expert * args->part_count + slab->first_part + index];
}

/* Sets all but the pointers, for the longest slab that starts at `first_part`. */
tenon_status slab_lay_out(weight_slab *slab, const tenon_weight_args *args, uint32_t first_part,
                          bool has_fp8_cores, tenon_error *error);

#endif
