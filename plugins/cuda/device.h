/* The objects of the ABI, as the CUDA plugins make them. */
#ifndef TENON_CUDA_DEVICE_H
#define TENON_CUDA_DEVICE_H

#include "blas.h"
#include "marks.h"
#include "workspace.h"

typedef struct product_kernels {
    CUmodule module;
    tenon_dtype dtype; /* that `kernels` are for */
    product_shape shapes[MAX_PRODUCT_SHAPES];
    CUfunction kernels[MAX_PRODUCT_SHAPES];
} product_kernels;

struct tenon_device {
    cuda_gpu gpu;
    cuda_blas blas;
    cuda_marks marks;
    CUmodule common_module;
    struct {
        CUfunction convert_rows, pack_rows, embed, prepare_operand, sample;
        CUfunction choose_experts, sort_choices, combine_experts, copy_blocks, transfer_blocks;
    } kernels;
    product_kernels products[FORMAT_COUNT]; /* loaded with the first weight that needs them */

    workspace work;
    plan_summary step; /* the one last planned; it has no rows before that */
    plan_lists lists;  /* its lists, on the GPU */
};

struct tenon_activation {
    void *data; /* [rows][stride]; the columns from `width` on are zero */
    uint32_t rows, width, stride;
    tenon_dtype dtype;
};

struct tenon_cache {
    uint8_t *pool; /* [layer_count][block_count][block_bytes] */
    uint64_t block_bytes;
    uint32_t layer_count, block_count;
    /* [layer_count][K, V][kv_heads] */
    float *scales;
    uint32_t *maxima;
    unsigned long long *saturations;
};

static inline uint32_t padded_width(uint32_t width)
{
    return round_up(width, VECTOR_HALVES);
}

/* What calls check first: that there is a shape, or a planned step. Both enter the GPU. */
tenon_status device_require_shape(const tenon_device *device, tenon_error *error);
tenon_status device_require_step(const tenon_device *device, tenon_error *error);

#endif
