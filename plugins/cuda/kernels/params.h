/* What the host tells the CUDA kernels, beyond gpu/params.h. A tile of the cache is stored in the
 * order in which tensor cores read it: [token / 8][16-byte piece of the row][token % 8]. */
#ifndef TENON_CUDA_PARAMS_H
#define TENON_CUDA_PARAMS_H

#include "gpu/params.h"

enum {
    WARP_SIZE = 32,
    WRITE_THREADS = 256,
    MERGE_SLICES = 8,
    DECODE_MAX_THREADS = 256,
    DECODE_HEADS = 16, /* query heads that share a warp */
};

/* A layer's cache.write and attention.run, whose kernels share out the work between them: queries
 * are normed and rotated by whichever kernel attends with them. */
typedef struct layer_params {
    write_params write;
    attention_params attention;
    const float *rotations;    /* [position][head_size / 2][cosine, sine]; or NULL */
    const float *output_scale; /* makes the output FP8, in units of this; or NULL */
    uint32_t row_count;
    uint32_t merge_sharers; /* a divisor of MERGE_SLICES */
    bool decodes_write; /* no write kernel ran, and nothing else changes the cache in this step */
} layer_params;

typedef struct rotation_params {
    const float *frequencies;
    float *rotations;
    float scale;
} rotation_params;

/* Each attention module exports one for each cache type, so that the host repeats no constant. */
typedef struct attention_geometry {
    uint32_t write_warp_rows;
    uint32_t decode_warp_bytes; /* shared memory */
    uint32_t prefill_threads, prefill_bytes, prefill_queries;
    bool prefill_is_persistent; /* it wants no more blocks than processors */
} attention_geometry;

#endif
