/* Rounding and saturation on the way into the cache, and moving whole blocks. */
#include "conform/cases.h"

#include "base/dtype.h"
#include "conform/operations.h"

#include <math.h>
#include <string.h>

/* A value on a code of the cache's type, halfway to the next, or just to either side of that.
 * For FP8, 1,024 consecutive indices reach all four for every code. */
static double awkward_value(trial *t, tenon_dtype dtype, uint32_t index)
{
    static const double fractions[] = {0, 0.5, 0.4375, 0.5625};
    const double random = trial_normal(t) * exp2(trial_between(t, 0, 44) - 27.0);
    const uint32_t code = dtype_is_fp8(dtype) ? index / 4 % 256 : dtype_encode(dtype, random);
    const double value = dtype_decode(dtype, code), next = dtype_decode(dtype, code + 1);
    if (!isfinite(value))
        return dtype_is_fp8(dtype) ? dtype_max(dtype) * (trial_one_in(t, 2) ? -1.5 : 2) : random;
    return isfinite(next) ? value + fractions[index % 4] * (next - value) : value;
}

static void fill_awkwardly(trial *t, const test_attention *write, const expected *qkv,
                           cache_side side)
{
    static const double specials[] = {NAN, INFINITY, -INFINITY, 60000, -70000, -0.0};
    const test_cache *cache = write->cache;
    for (uint32_t head = 0; head < cache->kv_heads; head++) {
        const uint32_t first = query_width(t) + side * kv_width(t) + head * cache->head_size;
        const double scale = cache->scales[side][write->layer * cache->kv_heads + head];
        for (uint32_t i = 0; i < qkv->rows * cache->head_size; i++)
            expected_set(t, qkv, i / cache->head_size, first + i % cache->head_size,
                         scale * awkward_value(t, cache->dtype, i));
        /* In one head only, since infinity hides that head's maximum. */
        for (uint32_t i = 0; head == side && i < ARRAY_LENGTH(specials); i++)
            expected_set(t, qkv, qkv->rows - 1, first + 7 * i, specials[i]);
    }
}

/* Nothing here is inexact before it is stored, so only the right code passes. */
static void rounding(trial *t)
{
    const test_sequence prompt = {18, 21};
    trial_scene scene = {.query_heads = 3, .kv_heads = 3, .unrotated = true};
    test_sequences_fit(&scene, &prompt, 1);
    test_scene_leave_room(t, &scene);
    trial_reserve(t, scene);
    const test_attention write = {
        .cache = test_cache_create(
            t, (test_cache_spec){2, test_sequences_blocks(t, &prompt, 1), .binary_scales = true}),
        .layer = trial_between(t, 0, 1),
        .qkv = test_activation_create(t, "qkv", query_width(t) + 2 * kv_width(t)),
    };
    test_batch *batch = test_batch_create(t, &prompt, 1);
    test_cache_seat(t, write.cache, batch);
    const expected qkv = expected_zeros(t, batch->rows, write.qkv->width);
    fill_awkwardly(t, &write, &qkv, SIDE_KEYS);
    fill_awkwardly(t, &write, &qkv, SIDE_VALUES);
    test_activation_load(t, write.qkv, &qkv, batch->rows);

    test_batch_plan(t, batch);
    queue_write(t, &write);
    trial_end_step(t);
    test_cache_fetch(t, write.cache);
    accept_write(t, &write, batch, &qkv);
    test_cache_check_rest(t, write.cache);
}

static void fill_with_noise(trial *t, uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i += sizeof(uint64_t)) {
        const uint64_t noise = random_next(&t->random);
        memcpy(bytes + i, &noise, sizeof noise);
    }
}

static uint8_t *block_image(const test_cache *cache, uint32_t block)
{
    return cache->image + block * cache->block_bytes;
}

static void check_whole(trial *t, test_cache *cache, const char *call, uint32_t count)
{
    (void)snprintf(t->step, sizeof t->step, "after %s of %u blocks", call, count);
    test_cache_fetch(t, cache);
    test_cache_check_rest(t, cache);
}

static void copy_some(trial *t, test_cache *cache, uint32_t count)
{
    const uint32_t *order = trial_permutation(t, cache->block_count);
    uint32_t *sources = trial_lend(t, order, count, sizeof *sources);
    uint32_t *targets = trial_lend(t, order, count, sizeof *targets);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t source = order[trial_between(t, count, cache->block_count - 1)];
        memcpy(block_image(cache, order[i]), block_image(cache, source), cache->block_bytes);
        sources[i] = cache->block_ids[source];
        targets[i] = cache->block_ids[order[i]];
    }
    TRIAL_CALL(t, cache, copy_blocks, cache->handle, sources, targets, count);
    trial_reclaim(t);
    check_whole(t, cache, "cache.copy_blocks", count);
}

/* Out of some blocks and into others, with no wait between, as swapping does. */
static void swap_some(trial *t, test_cache *cache, uint32_t count)
{
    const uint32_t *order = trial_permutation(t, cache->block_count);
    const size_t bytes = count * cache->block_bytes;
    uint8_t *transfer = trial_transfer(t, bytes);
    uint32_t *ids = trial_lend(t, order, 2 * (size_t)count, sizeof *ids);
    for (uint32_t i = 0; i < 2 * count; i++)
        ids[i] = cache->block_ids[order[i]];
    for (uint32_t i = 0; i < count; i++)
        memcpy(block_image(cache, order[count + i]), block_image(cache, order[i]),
               cache->block_bytes);
    TRIAL_CALL(t, cache, export_blocks, cache->handle, ids, count, transfer);
    TRIAL_CALL(t, cache, import_blocks, cache->handle, ids + count, count, transfer);
    trial_reclaim(t);
    check_whole(t, cache, "cache.export_blocks and import_blocks", count);
    trial_check_guards(t, "cache.export_blocks", transfer, bytes);
}

static void move_blocks(trial *t, uint32_t kv_heads, test_cache_spec spec)
{
    trial_reserve(t, (trial_scene){.query_heads = kv_heads, .kv_heads = kv_heads});
    test_cache *cache = test_cache_create(t, spec);
    fill_with_noise(t, cache->image, cache->block_count * cache->block_bytes);
    test_cache_upload(t, cache);
    check_whole(t, cache, "cache.import_blocks", cache->block_count);
    copy_some(t, cache, 1);
    copy_some(t, cache, spec.block_count * 3 / 4);
    swap_some(t, cache, 1);
    swap_some(t, cache, spec.block_count / 2);
}

static void blocks(trial *t)
{
    move_blocks(t, 3, (test_cache_spec){.layer_count = 3, .block_count = 8});
}

static void many_blocks(trial *t)
{
    move_blocks(t, 1, (test_cache_spec){.layer_count = 1, .block_count = t->quick ? 100 : 700});
}

static void far_blocks(trial *t)
{
    move_blocks(t, 2, (test_cache_spec){.layer_count = 2, .block_count = 17, .far_apart = true});
}

const conform_case cache_cases[] = {
    CONFORM_CASE("cache.rounding", rounding, SPREAD_ALL, SPREAD_PAIRS),
    CONFORM_CASE("cache.blocks", blocks, SPREAD_ALL, SPREAD_EACH),
    CONFORM_CASE("cache.many_blocks", many_blocks, SPREAD_DTYPES, SPREAD_ONCE),
    CONFORM_CASE("cache.far_blocks", far_blocks, SPREAD_EACH, SPREAD_ONCE),
    {0},
};
