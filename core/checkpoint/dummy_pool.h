/* Random weights for benchmarks: one seeded pool, of which every weight is a stretch. */
#ifndef TENON_CHECKPOINT_DUMMY_POOL_H
#define TENON_CHECKPOINT_DUMMY_POOL_H

#include "base/error.h"
#include "base/random.h"

typedef struct dummy_pool {
    tenon_dtype dtype;
    uint8_t *random, *ones;
    random_stream offsets;
} dummy_pool;

/* The counts are the most elements that one weight will take of each kind. */
tenon_status dummy_pool_create(tenon_dtype dtype, size_t random_count, size_t ones_count,
                               dummy_pool *pool, tenon_error *error);
void dummy_pool_destroy(dummy_pool *pool); /* accepts a zeroed one */

/* Borrowed: another stretch of random_count values at each call, the same ones in every run. */
const uint8_t *dummy_pool_next(dummy_pool *pool);

#endif
