/* Judges what a step left in the cache: the slots that it wrote, all others, and the statistics. */
#include "conform/cache.h"

#include "base/dtype.h"
#include "conform/judge.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char *const side_names[SIDE_COUNT] = {"keys", "values"};

void test_cache_fetch(trial *t, test_cache *cache)
{
    memset(cache->fetched, 0x5A, test_cache_bytes(cache));
    TRIAL_CALL(t, cache, export_blocks, cache->handle, cache->block_ids, cache->block_count,
               cache->fetched);
    trial_wait(t);
    trial_check_guards(t, "cache.export_blocks", cache->fetched, test_cache_bytes(cache));
}

static void tally(statistic_bounds *bounds, const double *head, uint32_t head_size,
                  double tolerance, double limit)
{
    const double typical = judge_typical(head, head_size);
    for (uint32_t i = 0; i < head_size; i++) {
        const double magnitude = fabs(head[i]);
        if (isnan(magnitude))
            continue;
        const double slack = isinf(magnitude) ? 0 : tolerance * (magnitude + typical);
        if (magnitude - slack > bounds->lowest_maximum)
            bounds->lowest_maximum = magnitude - slack;
        if (magnitude + slack > bounds->highest_maximum)
            bounds->highest_maximum = magnitude + slack;
        bounds->fewest_saturations += magnitude - slack > limit;
        bounds->most_saturations += magnitude + slack > limit;
    }
}

/* Divides a head by its scale, as float32 would by way of the reciprocal. */
static void unscale(expected *e, uint32_t row, uint32_t first, uint32_t count, float scale)
{
    double *exact = expected_row(e, TRACK_EXACT, row) + first;
    double *rounded = expected_row(e, TRACK_ROUNDED, row) + first;
    for (uint32_t i = 0; i < count; i++) {
        exact[i] /= scale;
        rounded[i] = (float)rounded[i] * (1 / scale);
    }
}

void test_cache_accept(trial *t, test_cache *cache, const test_batch *batch, uint32_t layer,
                       cache_side side, const expected *wanted)
{
    const uint32_t head_size = cache->head_size;
    expected stored = expected_columns(t, wanted, 0, wanted->width);
    if (cache->error_pools)
        judge_pool(&stored, head_size, &cache->error_pools[layer * SIDE_COUNT + side]);
    const double tolerance = judge_tolerance(&stored, head_size), limit = dtype_max(cache->dtype);
    float *got = trial_alloc(t, (size_t)batch->rows * wanted->width, sizeof *got);
    for (uint32_t row = 0; row < batch->rows; row++) {
        for (uint32_t head = 0; head < cache->kv_heads; head++) {
            const uint32_t index = layer * cache->kv_heads + head, first = head * head_size;
            const float scale = cache->scales[side][index];
            tally(&cache->statistics[side][index], expected_row(wanted, TRACK_EXACT, row) + first,
                  head_size, tolerance, limit * scale);
            unscale(&stored, row, first, head_size, scale);

            uint8_t *token = test_cache_token(cache, batch->blocks[batch->sequence_of[row]], layer,
                                              side, head, batch->position_of[row]);
            memcpy(token, cache->fetched + (token - cache->image), cache->slot_bytes);
            test_cache_decode(cache, token, got + (size_t)row * wanted->width + first);
        }
    }

    char what[64];
    (void)snprintf(what, sizeof what, "stored %s of layer %u", side_names[side], layer);
    judge(t, (judgement){what, got, batch->rows, &stored, head_size, cache->dtype, batch});
}

static void check_untouched(trial *t, const test_cache *cache)
{
    if (memcmp(cache->image, cache->fetched, test_cache_bytes(cache)) == 0)
        return;
    size_t first = 0, count = 0;
    for (size_t i = 0; i < test_cache_bytes(cache); i++)
        if (cache->image[i] != cache->fetched[i] && count++ == 0)
            first = i;

    const size_t element = first / dtype_bytes(cache->dtype), slot = element / cache->head_size;
    const size_t head = slot / cache->block_size, side = head / cache->kv_heads;
    trial_fail(t,
               "cache: %zu bytes differ where no row was written; first block %u layer %zu %s "
               "head %zu slot %zu column %zu got %g wanted %g",
               count, cache->block_ids[first / cache->block_bytes],
               side / SIDE_COUNT % cache->layer_count, side_names[side % SIDE_COUNT],
               head % cache->kv_heads, slot % cache->block_size, element % cache->head_size,
               dtype_load(cache->dtype, cache->fetched, element),
               dtype_load(cache->dtype, cache->image, element));
}

static void check_statistics(trial *t, const test_cache *cache)
{
    const uint32_t heads = cache->layer_count * cache->kv_heads;
    float *maxima[SIDE_COUNT];
    uint64_t *saturations[SIDE_COUNT];
    for (cache_side side = 0; side < SIDE_COUNT; side++) {
        maxima[side] = memset(trial_alloc(t, heads, sizeof(float)), 0xFF, heads * sizeof(float));
        saturations[side] =
            memset(trial_alloc(t, heads, sizeof(uint64_t)), 0xFF, heads * sizeof(uint64_t));
    }
    const tenon_cache_statistics args = {
        .size = sizeof args,
        .key_maxima = maxima[SIDE_KEYS],
        .value_maxima = maxima[SIDE_VALUES],
        .key_saturations = saturations[SIDE_KEYS],
        .value_saturations = saturations[SIDE_VALUES],
    };
    TRIAL_CALL(t, cache, statistics, cache->handle, &args);

    for (cache_side side = 0; side < SIDE_COUNT; side++) {
        for (uint32_t i = 0; i < heads; i++) {
            const statistic_bounds *b = &cache->statistics[side][i];
            const double maximum = maxima[side][i];
            const uint64_t count = saturations[side][i];
            if (!(maximum >= b->lowest_maximum && maximum <= b->highest_maximum) ||
                count < b->fewest_saturations || count > b->most_saturations)
                trial_fail(t,
                           "statistics of layer %u head %u %s: maximum %.9g and %" PRIu64
                           " saturations, wanted %.9g to %.9g and %" PRIu64 " to %" PRIu64,
                           i / cache->kv_heads, i % cache->kv_heads, side_names[side], maximum,
                           count, b->lowest_maximum, b->highest_maximum, b->fewest_saturations,
                           b->most_saturations);
        }
    }
}

void test_cache_check_rest(trial *t, const test_cache *cache)
{
    check_untouched(t, cache);
    check_statistics(t, cache);
}
