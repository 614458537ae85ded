/* An open device, as the CUDA plugins make it. */
#ifndef TENON_CUDA_DEVICE_H
#define TENON_CUDA_DEVICE_H

#include "blas.h"
#include "marks.h"
#include "objects.h"
#include "ranks.h"
#include "workspace.h"

typedef struct product_kernels {
    CUmodule module;
    tenon_dtype dtype; /* that `kernels` are for */
    product_shape shapes[MAX_PRODUCT_SHAPES];
    CUfunction kernels[MAX_PRODUCT_SHAPES];
} product_kernels;

struct tenon_device {
    gpu_context gpu;
    cuda_blas blas;
    gpu_marks marks;
    gpu_ranks ranks;
    CUmodule common_module;
    struct {
        CUfunction convert_rows, pack_rows, embed, prepare_operand, prepare_plain_operand, sample;
        CUfunction choose_experts, sort_choices, combine_experts, copy_blocks, transfer_blocks;
    } kernels;
    product_kernels products[FORMAT_COUNT]; /* loaded with the first weight that needs them */

    workspace work;
    plan_summary step; /* the one last planned; it has no rows before that */
    plan_lists lists;  /* its lists, on the GPU */
    deferred_work *deferred;
    layer_params layer; /* from the last cache.write on */
};

#endif
