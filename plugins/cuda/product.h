/* Launches the product of one slab with an input that is ready for it. */
#ifndef TENON_CUDA_PRODUCT_H
#define TENON_CUDA_PRODUCT_H

#include "device.h"
#include "slab.h"
#include "variant.h"

typedef struct product_input {
    const void *values;
    uint32_t row_bytes;
    uint32_t rows;          /* with experts, how many choices there are at most */
    uint32_t tile_tokens;   /* with experts, what the sort made tiles of; else 0 */
    uint32_t readable_rows; /* that `values` has at least, whatever they hold */
} product_input;

typedef struct product_output {
    void *values;
    tenon_dtype dtype;
    uint32_t stride;
    bool applies_gate;
    const float *scales; /* as product_params.output_scales */
} product_output;

/* Once for each format, outside steps. */
tenon_status product_load_kernels(tenon_device *device, weight_format format, tenon_error *error);

/* How many of an expert's rows a tile should take. */
uint32_t product_tile_tokens(const tenon_device *device, const weight_slab *slab, uint32_t rows);
/* Whether product_run would honour applies_gate. */
bool product_can_gate(const tenon_device *device, const weight_slab *slab, uint32_t rows);

tenon_status product_run(tenon_device *device, const weight_slab *slab, const product_input *input,
                         const product_output *output, tenon_error *error);

#endif
