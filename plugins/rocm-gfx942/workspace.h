/* What `reserve` takes for one shape: the kernels that fit it, and all the memory of a step. */
#ifndef TENON_ROCM_WORKSPACE_H
#define TENON_ROCM_WORKSPACE_H

#include "kernels/params.h"
#include "plan.h"
#include "staging.h"

typedef struct workspace {
    bool is_reserved;
    tenon_shape shape; /* its pointers are NULL */
    uint32_t head_size;
    tenon_dtype dtype, cache_dtype;
    plan_limits limits;
    gpu_staging staging;

    struct {
        gpu_kernel write, decode, merge, prefill;
        uint32_t lane_waves; /* that serve one lane of the plan */
    } attention;
    struct {
        gpu_kernel thin, wide;
    } products[FORMAT_COUNT];
    uint32_t sample_blocks;
    uint32_t widest_input; /* of a dense product */

    /* The rest is in the GPU's memory, within `arena`. The params headers give the shapes. */
    uint8_t *arena, *plan;
    uint16_t *queries, *histories;
    float *frequencies, *partials, *partial_sums, *adjusted_logits;
    int32_t *last_tokens;

    uint16_t *normed, *inner, *expert_results;
    uint8_t *staged;
    float *input_scales, *router_logits, *shared_gates, *shares;
    uint32_t *choices, *places;
    token_tile *token_tiles;
} workspace;

/* The most places that a weight's columns may take, once groups are padded to whole runs. */
static inline uint32_t deepest(uint32_t columns)
{
    return round_up(2 * columns + RUN_COLUMNS, STEP_COLUMNS);
}

/* After a failure too, workspace_release frees what there is. */
tenon_status workspace_reserve(workspace *work, const gpu_context *gpu, const tenon_shape *shape,
                               tenon_error *error);
void workspace_release(workspace *work, const gpu_context *gpu);

#endif
