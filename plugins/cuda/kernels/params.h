/* What the host tells the CUDA kernels, beyond gpu/params.h. A tile of the cache is stored in the
 * order in which tensor cores read it: [token / 8][16-byte piece of the row][token % 8]. */
#ifndef TENON_CUDA_PARAMS_H
#define TENON_CUDA_PARAMS_H

#include "gpu/params.h"

enum {
    WARP_SIZE = 32,
    MERGE_MAX_SLICES = 8,
    DECODE_MAX_WARPS = 8,
    DECODE_HEADS = 16, /* query heads that share a warp */
};

/* Each attention module exports one for each cache type, so that the host repeats no constant. */
typedef struct attention_geometry {
    uint32_t decode_warp_bytes; /* shared memory */
    uint32_t prefill_threads, prefill_bytes, prefill_queries;
    bool prefill_is_persistent; /* it wants no more blocks than processors */
} attention_geometry;

#endif
