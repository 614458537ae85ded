/* A paged cache, with a copy on the host of every byte that it should hold. */
#ifndef TENON_CONFORM_CACHE_H
#define TENON_CONFORM_CACHE_H

#include "conform/batch.h"
#include "conform/expected.h"

typedef enum cache_side {
    SIDE_KEYS,
    SIDE_VALUES,
    SIDE_COUNT,
} cache_side;

typedef struct test_cache_spec {
    uint32_t layer_count;
    uint32_t block_count; /* that sequences need; some more stay unused */
    bool binary_scales;   /* powers of two, which divide exactly */
    bool far_apart;       /* spreads the blocks over 8 GiB, or skips the trial */
} test_cache_spec;

/* What a statistic may be, given the tolerance of the values written. */
typedef struct statistic_bounds {
    double lowest_maximum, highest_maximum;
    uint64_t fewest_saturations, most_saturations;
} statistic_bounds;

typedef struct test_cache {
    tenon_cache *handle;
    tenon_dtype dtype;
    uint32_t layer_count, block_count, kv_heads, block_size, head_size;
    uint32_t *block_ids;       /* [block_count]: the plugin's number for each */
    float *scales[SIDE_COUNT]; /* [layer_count][kv_heads] */
    float *key_offsets;        /* [layer_count][kv_heads][head_size], in a case with the feature */
    statistic_bounds *statistics[SIDE_COUNT]; /* [layer_count][kv_heads] */
    double *error_pools;     /* [layer_count][SIDE_COUNT], for judge_pool; or NULL */
    double stored_deviation; /* of stored values whose real size is about 1 */
    const float *decoder;    /* the value of each code; NULL for float32 */

    size_t slot_bytes, block_bytes; /* in the portable layout */
    uint8_t *image;                 /* what the cache should hold */
    uint8_t *fetched;               /* transfer: what it was last seen to hold */
} test_cache;

/* Full of NaN on the host, and not yet uploaded. */
test_cache *test_cache_create(trial *t, test_cache_spec spec);

static inline size_t test_cache_bytes(const test_cache *cache)
{
    return cache->block_count * cache->block_bytes;
}

/* One head's key or value, as stored. */
void test_cache_decode(const test_cache *cache, const uint8_t *slot, float *values);
/* In the image: one head's key or value for a position of a sequence. */
uint8_t *test_cache_token(const test_cache *cache, const uint32_t *blocks, uint32_t layer,
                          cache_side side, uint32_t head, uint32_t position);

/* Gives the batch scattered blocks, with random tokens before its rows and NaN everywhere else,
 * and uploads them. */
void test_cache_seat(trial *t, test_cache *cache, test_batch *batch);
void test_cache_upload(trial *t, test_cache *cache);

/* After a step: fetch, accept each layer that was written, then check the rest. Accepting judges
 * the batch's slots against `wanted`, [rows][kv_heads * head_size], and takes them into the image.
 */
void test_cache_fetch(trial *t, test_cache *cache);
void test_cache_accept(trial *t, test_cache *cache, const test_batch *batch, uint32_t layer,
                       cache_side side, const expected *wanted);
void test_cache_check_rest(trial *t, const test_cache *cache);

/* The FP8 cache as a device with the twin type would hold it, FN for FNUZ and the reverse. It has
 * an image and scales of its own, and is on no device. */
test_cache *test_cache_twin(trial *t, const test_cache *cache);
/* Copies stored values to the twin type. Codes stay, but for NaN, -0 and what is out of range. */
void test_cache_carry(const test_cache *to, const test_cache *from, size_t offset, size_t bytes);

/* Decodes one head of the image. The caller adds the blocks and positions of each query. */
reference_context test_cache_context(trial *t, const test_cache *cache, uint32_t layer,
                                     uint32_t head);

#endif
