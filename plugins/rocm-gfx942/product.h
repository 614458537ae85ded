/* Launches a product, and before it whatever its input still needs. */
#ifndef TENON_ROCM_PRODUCT_H
#define TENON_ROCM_PRODUCT_H

#include "weight.h"

typedef struct product_input {
    operand_params params;       /* where the rows are, and the arithmetic not yet done on them */
    uint32_t count;              /* of rows; with experts, of choices */
    const route_params *routing; /* with experts */
} product_input;

typedef struct product_output {
    void *values;
    uint32_t stride;
    bool is_float;
} product_output;

tenon_status product_input_from(const tenon_device *device, const tenon_operand *operand,
                                uint32_t width, tenon_rows rows, product_input *input,
                                tenon_error *error);

/* Leaves `input` with its arithmetic done, ready for another weight. */
tenon_status product_run(tenon_device *device, product_input *input, const tenon_weight *weight,
                         product_output output, tenon_error *error);

/* THIN_TOKENS or WIDE_TOKENS, whichever kernel suits so many rows, or choices among experts. */
uint32_t product_tile_tokens(const tenon_device *device, const weight_section *section,
                             uint32_t count);

#endif
