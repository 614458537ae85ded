/* All that `reserve` takes for one shape. It never moves, since graphs record its addresses. */
#ifndef TENON_CUDA_WORKSPACE_H
#define TENON_CUDA_WORKSPACE_H

#include "kernels/product_params.h"
#include "plan.h"
#include "staging.h"

typedef struct attention_kernels {
    CUmodule module;
    CUfunction fill_rotations, write, decode, merge, prefill;
    attention_geometry geometry;
    uint32_t decode_warps; /* in a block */
    uint32_t lane_warps;   /* that serve one lane */
} attention_kernels;

/* On the GPU, as product_params.h describes them. */
typedef struct product_scratch {
    uint16_t *settled; /* rows that several products read */
    void *staged;      /* rows made for one product */
    uint16_t *inner;   /* between an ffn's two products */
    uint64_t settled_bytes, staged_bytes;
    void *larger_staged[8]; /* each that `staged` has moved to; graphs may still use the earlier */
    float *input_scales;
    uint32_t scale_stride;
    uint32_t *partials;

    float *router_logits, *shared_gates, *shares;
    uint32_t *choices, *positions, *tile_count;
    token_tile *tiles;
    uint16_t *expert_results;
} product_scratch;

typedef struct workspace {
    bool is_reserved;
    tenon_shape shape; /* without its pointers */
    tenon_dtype dtype, cache_dtype;
    uint32_t head_size;
    plan_limits limits;
    attention_kernels attention;
    gpu_staging staging;
    uint32_t sample_blocks;

    /* On the GPU, as params.h describes them; all in the allocation that starts with `plan`. */
    uint8_t *plan;
    float *frequencies, *rotations; /* NULL for no rotation */
    float *partials, *partial_sums;
    float *adjusted_logits;
    uint16_t *histories;
    int32_t *last_tokens;
    product_scratch products;
} workspace;

/* The most rows that so many choices take, once sorted by expert. */
static inline uint32_t sorted_rows(uint32_t choices, uint32_t experts)
{
    return choices + experts * (EXPERT_ROW_UNIT - 1);
}

/* How kernels' names spell a type. */
const char *kernel_suffix(tenon_dtype dtype);

/* After a failure too, workspace_release frees what there is. */
tenon_status workspace_reserve(workspace *work, const gpu_context *gpu, const tenon_shape *shape,
                               tenon_error *error);
/* Outside steps: makes room to stage the rows of any step with so many halves each. */
tenon_status workspace_fit_staged(workspace *work, const gpu_context *gpu, uint32_t columns,
                                  bool for_experts, tenon_error *error);
void workspace_release(workspace *work, const gpu_context *gpu);

#endif
