/* Rows on their way into a product. What is still to be done to them is put off until the weight is
 * known, so that one kernel can do it together with whatever that weight needs. */
#ifndef TENON_CUDA_OPERAND_H
#define TENON_CUDA_OPERAND_H

#include "product.h"
#include "weight.h"

typedef struct operand {
    operand_params pending;              /* its source half */
    uint32_t rows;                       /* with experts, choices */
    uint32_t tile_tokens, readable_rows; /* as in product_input */
    bool is_rounded; /* `pending.input` already holds the FP8 codes that the weight wants */
} operand;

/* The static scales of a weight whose input its producer can round to FP8; else NULL. */
const float *operand_static_scales(const tenon_weight *weight);

tenon_status operand_from_args(const tenon_device *device, const tenon_operand *args,
                               uint32_t width, tenon_rows which, operand *result,
                               tenon_error *error);

/* Does what is pending, so that several products can read the rows. One at a time can be settled.
 */
tenon_status operand_settle(tenon_device *device, operand *rows, tenon_error *error);

tenon_status operand_multiply(tenon_device *device, operand rows, const tenon_weight *weight,
                              const product_output *output, tenon_error *error);

#endif
