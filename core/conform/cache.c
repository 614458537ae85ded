#include "conform/cache.h"

#include "base/dtype.h"
#include "conform/palette.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define FAR_BYTES (UINT64_C(8) << 30)

enum {
    SPARE_BLOCKS = 3,
    FAR_GROUPS = 5,
};

static size_t offset_of(const test_cache *cache, uint32_t block, uint32_t layer, cache_side side,
                        uint32_t head, uint32_t slot)
{
    const size_t plane = ((size_t)layer * SIDE_COUNT + side) * cache->kv_heads + head;
    return block * cache->block_bytes + (plane * cache->block_size + slot) * cache->slot_bytes;
}

uint8_t *test_cache_token(const test_cache *cache, const uint32_t *blocks, uint32_t layer,
                          cache_side side, uint32_t head, uint32_t position)
{
    return cache->image + offset_of(cache, blocks[position / cache->block_size], layer, side, head,
                                    position % cache->block_size);
}

/* Decoding dominates the cost of a long sequence, so narrow types go through a table. */
static float *create_decoder(trial *t, tenon_dtype dtype)
{
    if (dtype == TENON_DTYPE_FLOAT32)
        return NULL;
    const uint32_t count = UINT32_C(1) << (8 * dtype_bytes(dtype));
    float *decoder = trial_alloc(t, count, sizeof *decoder);
    for (uint32_t code = 0; code < count; code++)
        decoder[code] = (float)dtype_decode(dtype, code);
    return decoder;
}

void test_cache_decode(const test_cache *cache, const uint8_t *slot, float *values)
{
    if (!cache->decoder) {
        memcpy(values, slot, cache->slot_bytes);
        return;
    }
    const bool is_byte = dtype_is_fp8(cache->dtype);
    for (size_t i = 0; i < cache->head_size; i++)
        values[i] = cache->decoder[is_byte ? slot[i] : slot[2 * i] | slot[2 * i + 1] << 8];
}

/* ---- Making and filling ---- */

/* Every bit set is NaN in all but the FNUZ types, whose NaN is one byte too. */
static void fill_with_nan(test_cache *cache)
{
    const int byte = dtype_is_fp8(cache->dtype) ? (int)dtype_encode(cache->dtype, NAN) : 0xFF;
    memset(cache->image, byte, test_cache_bytes(cache));
}

/* Far blocks come in groups 2 GiB apart, so that offsets cut to 32 bits land on one another. */
static uint32_t number_blocks(trial *t, test_cache *cache, bool far_apart)
{
    uint64_t block_bytes = 0;
    TRIAL_CALL(t, cache, block_bytes, cache->layer_count, &block_bytes);
    if (block_bytes * larger(t->rank_count, 1) < cache->block_bytes)
        trial_fail(t, "cache.block_bytes gives %" PRIu64 " for a block of %zu bytes", block_bytes,
                   cache->block_bytes);

    const uint32_t stride = (uint32_t)(FAR_BYTES / (FAR_GROUPS - 1) / block_bytes);
    uint32_t highest = 0;
    cache->block_ids = trial_permutation(t, cache->block_count);
    for (uint32_t i = 0; i < cache->block_count; i++) {
        const uint32_t near = cache->block_ids[i];
        cache->block_ids[i] = far_apart ? near % FAR_GROUPS * stride + near / FAR_GROUPS : near;
        highest = larger(highest, cache->block_ids[i]);
    }
    return highest + 1;
}

static void require_far_memory(trial *t)
{
    if (t->target->info.is_host)
        trial_skip(t, "8 GiB of cache is not asked of the host");
    if (t->quick)
        trial_skip(t, "not in a quick run");
    tenon_memory memory = {.size = sizeof memory};
    TRIAL_CALL(t, device, memory, &memory);
    if (memory.free_bytes < FAR_BYTES + FAR_BYTES / 8)
        trial_skip(t, "needs 9 GiB of free device memory");
}

/* As large as the keys, so that one in the wrong place shows in every type. */
static float *create_key_offsets(trial *t, size_t count)
{
    if (!trial_has_feature(t, TENON_FEATURE_KEY_OFFSETS))
        return NULL;
    float *offsets = trial_alloc(t, count, sizeof *offsets);
    for (size_t i = 0; i < count; i++)
        offsets[i] = (float)trial_normal(t);
    return offsets;
}

test_cache *test_cache_create(trial *t, test_cache_spec spec)
{
    if (spec.far_apart)
        require_far_memory(t);
    test_cache *cache = trial_alloc(t, 1, sizeof *cache);
    *cache = (test_cache){
        .dtype = t->requirements.cache_dtype,
        .layer_count = spec.layer_count,
        .block_count = spec.block_count + SPARE_BLOCKS,
        .kv_heads = t->shape.kv_heads,
        .block_size = t->requirements.block_size,
        .head_size = t->requirements.head_size,
        .decoder = create_decoder(t, t->requirements.cache_dtype),
    };
    const size_t heads = (size_t)cache->layer_count * cache->kv_heads;
    cache->slot_bytes = cache->head_size * dtype_bytes(cache->dtype);
    cache->block_bytes = heads * SIDE_COUNT * cache->block_size * cache->slot_bytes;
    cache->image = trial_alloc(t, test_cache_bytes(cache), 1);
    cache->fetched = trial_transfer(t, test_cache_bytes(cache));
    fill_with_nan(cache);

    const bool scaled = dtype_is_fp8(cache->dtype) && !trial_one_in(t, 8);
    cache->stored_deviation = scaled ? 16 : 1;
    for (cache_side side = 0; side < SIDE_COUNT; side++) {
        cache->statistics[side] = trial_alloc(t, heads, sizeof(statistic_bounds));
        cache->scales[side] = trial_alloc(t, heads, sizeof(float));
        for (size_t i = 0; i < heads; i++) {
            const double exponent = 2 * random_unit(&t->random) - 1;
            const double spread = exp2(spec.binary_scales ? rint(exponent) : exponent);
            cache->scales[side][i] = scaled ? (float)(spread / cache->stored_deviation) : 1;
        }
    }

    cache->key_offsets = create_key_offsets(t, heads * cache->head_size);

    const tenon_cache_args args = {
        .size = sizeof args,
        .layer_count = cache->layer_count,
        .block_count = number_blocks(t, cache, spec.far_apart),
        .key_scales = scaled ? trial_lend(t, cache->scales[SIDE_KEYS], heads, sizeof(float)) : NULL,
        .value_scales =
            scaled ? trial_lend(t, cache->scales[SIDE_VALUES], heads, sizeof(float)) : NULL,
        .key_offsets = trial_lend(t, cache->key_offsets, heads * cache->head_size, sizeof(float)),
    };
    trial_describe(t, "%u query heads, %u KV heads, %u blocks of %u%s", t->shape.query_heads,
                   cache->kv_heads, args.block_count, cache->block_size, scaled ? ", scaled" : "");
    TRIAL_CALL(t, cache, create, &args, &cache->handle);
    trial_hold(t, TRIAL_CACHE, cache->handle);
    trial_reclaim(t);
    return cache;
}

void test_cache_upload(trial *t, test_cache *cache)
{
    memcpy(cache->fetched, cache->image, test_cache_bytes(cache));
    TRIAL_CALL(t, cache, import_blocks, cache->handle, cache->block_ids, cache->block_count,
               cache->fetched);
    trial_wait(t);
}

static void fill_history(trial *t, test_cache *cache, const palette *colours,
                         const uint32_t *blocks, uint32_t length)
{
    for (uint32_t position = 0; position < length; position += cache->block_size) {
        const size_t count =
            (size_t)smaller(cache->block_size, length - position) * cache->head_size;
        for (uint32_t layer = 0; layer < cache->layer_count; layer++)
            for (cache_side side = 0; side < SIDE_COUNT; side++)
                for (uint32_t head = 0; head < cache->kv_heads; head++)
                    palette_fill(t, colours,
                                 test_cache_token(cache, blocks, layer, side, head, position),
                                 count);
    }
}

void test_cache_seat(trial *t, test_cache *cache, test_batch *batch)
{
    const palette *colours = palette_create(t, cache->dtype, 0, cache->stored_deviation);
    const uint32_t *free_blocks = trial_permutation(t, cache->block_count);
    const uint32_t *prefix = NULL; /* a full first block, which later sequences may share */
    fill_with_nan(cache);
    for (uint32_t s = 0; s < batch->sequence_count; s++) {
        uint32_t *blocks = batch->blocks[s];
        const uint32_t history = batch->lengths[s] - batch->row_counts[s];
        for (uint32_t i = 0; i < divide_up(batch->lengths[s], cache->block_size); i++)
            blocks[i] = *free_blocks++;
        if (history >= cache->block_size) {
            if (prefix && trial_one_in(t, 3))
                blocks[0] = *prefix;
            prefix = blocks;
        }
        fill_history(t, cache, colours, blocks, history);
    }
    batch->block_ids = cache->block_ids;
    test_cache_upload(t, cache);
}

/* ---- Other devices' types ---- */

test_cache *test_cache_twin(trial *t, const test_cache *cache)
{
    static const tenon_dtype twins[] = {
        [TENON_DTYPE_FP8_E4M3FN] = TENON_DTYPE_FP8_E4M3FNUZ,
        [TENON_DTYPE_FP8_E4M3FNUZ] = TENON_DTYPE_FP8_E4M3FN,
        [TENON_DTYPE_FP8_E5M2] = TENON_DTYPE_FP8_E5M2FNUZ,
        [TENON_DTYPE_FP8_E5M2FNUZ] = TENON_DTYPE_FP8_E5M2,
    };
    test_cache *twin = memcpy(trial_alloc(t, 1, sizeof *twin), cache, sizeof *twin);
    twin->handle = NULL;
    twin->dtype = twins[cache->dtype];
    twin->decoder = create_decoder(t, twin->dtype);
    twin->image = trial_alloc(t, test_cache_bytes(twin), 1);
    const float worth = twin->decoder[1] / cache->decoder[1];
    twin->stored_deviation *= worth;
    const size_t heads = (size_t)cache->layer_count * cache->kv_heads;
    for (cache_side side = 0; side < SIDE_COUNT; side++) {
        twin->scales[side] = trial_alloc(t, heads, sizeof(float));
        for (size_t i = 0; i < heads; i++)
            twin->scales[side][i] = cache->scales[side][i] / worth;
    }
    test_cache_carry(twin, cache, 0, test_cache_bytes(cache));
    return twin;
}

void test_cache_carry(const test_cache *to, const test_cache *from, size_t offset, size_t bytes)
{
    for (size_t i = offset; i < offset + bytes; i++) {
        uint8_t code = from->image[i];
        const bool is_nan = isnan(from->decoder[code]);
        if (from->decoder[code] == 0)
            code = 0;
        while (!is_nan && !isfinite(to->decoder[code]))
            code--;
        to->image[i] = is_nan ? (uint8_t)dtype_encode(to->dtype, NAN) : code;
    }
}

/* ---- Reading ---- */

reference_context test_cache_context(trial *t, const test_cache *cache, uint32_t layer,
                                     uint32_t head)
{
    const uint32_t slots = cache->block_count * cache->block_size, head_size = cache->head_size;
    const reference_context context = {
        .keys = {slots, head_size,
                 trial_alloc(t, reference_matrix_floats(slots, head_size), sizeof(float))},
        .values = {head_size, slots,
                   trial_alloc(t, reference_matrix_floats(head_size, slots), sizeof(float))},
        .key_scale = cache->scales[SIDE_KEYS][layer * cache->kv_heads + head],
        .value_scale = cache->scales[SIDE_VALUES][layer * cache->kv_heads + head],
        .cache_dtype = cache->dtype,
        .block_size = cache->block_size,
    };
    for (uint32_t slot = 0; slot < slots; slot++) {
        const uint32_t block = slot / cache->block_size, within = slot % cache->block_size;
        float key[TRIAL_MAX_HEAD_SIZE], value[TRIAL_MAX_HEAD_SIZE];
        test_cache_decode(
            cache, cache->image + offset_of(cache, block, layer, SIDE_KEYS, head, within), key);
        test_cache_decode(
            cache, cache->image + offset_of(cache, block, layer, SIDE_VALUES, head, within), value);
        for (uint32_t i = 0; i < head_size; i++) {
            *reference_at(&context.keys, slot, i) = key[i];
            *reference_at(&context.values, i, slot) = value[i];
        }
    }
    return context;
}
