/* Chooses how a product is cut into tiles. Plain arithmetic: it needs no GPU. */
#ifndef TENON_CUDA_TILING_H
#define TENON_CUDA_TILING_H

#include "slab.h"

typedef struct tiling_problem {
    const weight_slab *slab;
    const product_shape *shapes;
    uint32_t processor_count, shared_bytes;
    bool is_hopper;
    uint32_t rows;   /* over all experts */
    uint32_t tokens; /* the only product_shape.tokens allowed; or 0 */
    bool can_flip;   /* the product is dense, and its results can be stored in whole vectors */
} tiling_problem;

typedef struct tiling {
    uint32_t shape_index, blocks;
    block_pairing pairing;
    uint32_t stages, stages_in_flight, stage_bytes, shared_bytes, max_sharers;
} tiling;

/* Whether cuBLASLt multiplies, so that there is nothing to choose. */
bool tiling_prefers_blas(const weight_slab *slab, uint32_t rows, bool is_hopper);

tiling tiling_choose(const tiling_problem *problem);

#endif
