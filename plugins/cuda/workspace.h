/* All that `reserve` takes for one shape. It never moves, since graphs record its addresses. */
#ifndef TENON_CUDA_WORKSPACE_H
#define TENON_CUDA_WORKSPACE_H

#include "plan.h"
#include "staging.h"

typedef struct attention_kernels {
    CUmodule module;
    CUfunction write, decode, merge, prefill;
    attention_geometry geometry;
    uint32_t decode_warps; /* in a block */
    uint32_t lane_warps;   /* that serve one lane */
} attention_kernels;

typedef struct workspace {
    bool is_reserved;
    tenon_shape shape; /* without its pointers */
    tenon_dtype dtype, cache_dtype;
    uint32_t head_size;
    plan_limits limits;
    attention_kernels attention;
    cuda_staging staging;
    uint32_t sample_blocks;

    /* On the GPU, as params.h describes them. */
    uint8_t *plan;
    float *frequencies; /* NULL for no rotation */
    uint16_t *queries;
    float *partials, *partial_sums;
    uint16_t *normed, *gate_up, *gated; /* [max_rows] of each */
    uint32_t normed_stride;
    float *adjusted_logits;
    uint16_t *histories;
    int32_t *last_tokens;
} workspace;

/* After a failure too, workspace_release frees what there is. */
tenon_status workspace_reserve(workspace *work, const cuda_gpu *gpu, const tenon_shape *shape,
                               tenon_error *error);
void workspace_release(workspace *work, const cuda_gpu *gpu);

#endif
