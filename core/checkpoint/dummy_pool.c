#include "checkpoint/dummy_pool.h"

#include "base/dtype.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* The pool repeats after this many values. A prime, so that no two rows of a weight agree. */
    PERIOD = 1048573,
    OFFSET_STEP = 64, /* elements; keeps every stretch aligned for fast copies */
    VALUE_SEED = 1,
    OFFSET_SEED = 2,
};

/* Bell-shaped with a deviation of 0.02, the size of trained weights. It matters for speed too: a
 * GPU draws less power on zeros or constants, and then runs at a higher clock. */
static double random_weight(random_stream *stream)
{
    const float sum = random_unit(stream) + random_unit(stream) + random_unit(stream);
    return (sum - 1.5) * 2 * 0.02;
}

tenon_status dummy_pool_create(tenon_dtype dtype, size_t random_count, size_t ones_count,
                               dummy_pool *pool, tenon_error *error)
{
    const size_t period_bytes = PERIOD * dtype_bytes(dtype);
    const size_t periods = random_count / PERIOD + 2;
    *pool = (dummy_pool){
        .dtype = dtype,
        .random = malloc(periods * period_bytes),
        .ones = malloc(ones_count * dtype_bytes(dtype)),
        .offsets = {.seed = OFFSET_SEED},
    };
    if (!pool->random || !pool->ones) {
        dummy_pool_destroy(pool);
        return FAIL_NO_MEMORY(error, "dummy weights");
    }

    random_stream values = {.seed = VALUE_SEED};
    for (size_t i = 0; i < PERIOD; i++)
        dtype_store(dtype, pool->random, i, random_weight(&values));
    for (size_t i = 1; i < periods; i++)
        memcpy(pool->random + i * period_bytes, pool->random, period_bytes);
    for (size_t i = 0; i < ones_count; i++)
        dtype_store(dtype, pool->ones, i, 1);
    return TENON_OK;
}

void dummy_pool_destroy(dummy_pool *pool)
{
    free(pool->random);
    free(pool->ones);
    *pool = (dummy_pool){0};
}

const uint8_t *dummy_pool_next(dummy_pool *pool)
{
    const size_t steps = random_below(&pool->offsets, PERIOD / OFFSET_STEP);
    return pool->random + steps * OFFSET_STEP * dtype_bytes(pool->dtype);
}
