/* cache.write and attention.run, together as a layer calls them. */
#include "conform/cases.h"

#include "base/dtype.h"
#include "conform/judge.h"
#include "conform/operations.h"
#include "conform/palette.h"

#include <math.h>
#include <string.h>

#define LIST(array) (array), (uint32_t)ARRAY_LENGTH(array)

typedef struct layer_spec {
    uint32_t group;    /* query heads for each KV head; 0 picks a small number */
    uint32_t kv_heads; /* 0 picks a number that keeps the heads few */
    uint32_t window, block_size;
    uint32_t cache_blocks; /* 0: as many as the sequences cover */
    bool head_norm, unrotated, far_apart;
} layer_spec;

static test_attention create_layer(trial *t, layer_spec spec, const test_sequence *sequences,
                                   uint32_t count)
{
    static const uint32_t groups[] = {1, 2, 3, 4, 7, 8};
    const uint32_t group = spec.group ? spec.group : TRIAL_PICK(t, groups);
    const uint32_t kv_heads = spec.kv_heads ? spec.kv_heads : group == 1 ? 3 : group <= 4 ? 2 : 1;
    trial_scene scene = {
        .query_heads = group * kv_heads,
        .kv_heads = kv_heads,
        .window = spec.window,
        .block_size = spec.block_size,
        .rope_scale = trial_one_in(t, 2) ? 1 : 1.14F,
        .unrotated = spec.unrotated,
    };
    test_sequences_fit(&scene, sequences, count);
    const uint32_t layer_count = scene.max_length < 1000 && count < 100 ? 2 : 1;
    test_scene_leave_room(t, &scene);
    trial_reserve(t, scene);

    const uint32_t blocks =
        spec.cache_blocks ? spec.cache_blocks : test_sequences_blocks(t, sequences, count);
    test_attention layer = {.windowed = spec.window != 0};
    layer.cache =
        test_cache_create(t, (test_cache_spec){layer_count, blocks, .far_apart = spec.far_apart});
    layer.layer = random_below(&t->random, layer_count);
    layer.qkv = test_activation_create(t, "qkv", query_width(t) + 2 * kv_width(t));
    layer.output = test_activation_create(t, "attention", query_width(t));
    layer.scale = (1 + random_unit(&t->random) / 4) / sqrtf((float)t->requirements.head_size);
    if (spec.head_norm) {
        layer.query_norm = test_norm_create(t, t->requirements.head_size);
        layer.key_norm = test_norm_create(t, t->requirements.head_size);
    }
    if (spec.window)
        trial_describe(t, "window %u", spec.window);
    return layer;
}

static const float *run_layer(trial *t, const test_attention *layer, test_batch *batch,
                              const expected *qkv)
{
    test_activation_load(t, layer->qkv, qkv, batch->rows);
    test_batch_plan(t, batch);
    queue_write(t, layer);
    queue_attention(t, layer);
    trial_end_step(t);
    test_activation_fetch(t, layer->qkv, batch->plan.padded_rows);
    return test_activation_fetch(t, layer->output, batch->plan.padded_rows);
}

static void judge_layer(trial *t, const test_attention *layer, const test_batch *batch,
                        const expected *qkv, const float *got)
{
    test_cache_fetch(t, layer->cache);
    accept_write(t, layer, batch, qkv);
    test_cache_check_rest(t, layer->cache);
    const expected wanted = expect_attention(t, layer, batch, qkv);
    judge(t, (judgement){"attention", got, batch->rows, &wanted, t->requirements.head_size,
                         .batch = batch});
}

static void check_random_step(trial *t, const test_attention *layer, const test_sequence *sequences,
                              uint32_t count)
{
    test_batch *batch = test_batch_create(t, sequences, count);
    test_cache_seat(t, layer->cache, batch);
    const expected qkv = expected_random(t, batch->rows, layer->qkv->width);
    judge_layer(t, layer, batch, &qkv, run_layer(t, layer, batch, &qkv));
}

static void check(trial *t, layer_spec spec, const test_sequence *sequences, uint32_t count)
{
    const test_attention layer = create_layer(t, spec, sequences, count);
    check_random_step(t, &layer, sequences, count);
}

/* ---- Shapes ---- */

static void check_mixed(trial *t, layer_spec spec)
{
    test_sequence sequences[] = {{1, 17}, {7, 7}, {1, 1}, {19, 70}, {1, 0}, {0, 0}, {2, 33}};
    sequences[4].length = trial_between(t, 100, 200);
    sequences[5].rows = trial_between(t, 3, 18);
    sequences[5].length = sequences[5].rows + trial_between(t, 0, 50);
    check(t, spec, LIST(sequences));
}

static void mixed(trial *t)
{
    check_mixed(t, (layer_spec){0});
}

static void decode(trial *t)
{
    static const test_sequence edges[] = {
        {1, 65}, {1, 1},  {1, 2},   {1, 15},  {1, 16},  {1, 17},  {1, 31},  {1, 32},  {1, 33},
        {1, 63}, {1, 64}, {1, 127}, {1, 128}, {1, 129}, {1, 255}, {1, 256}, {1, 257}, {1, 513},
    };
    check(t, (layer_spec){0}, edges, t->quick ? 14 : ARRAY_LENGTH(edges));
}

static void prefill(trial *t)
{
    test_sequence prompts[] = {{129, 129}, {2, 2}, {65, 200}, {64, 64}, {0, 0}};
    prompts[4].rows = trial_between(t, 127, 270);
    prompts[4].length = prompts[4].rows + trial_between(t, 0, 140);
    const uint32_t group = trial_between(t, 1, 4);
    check(t, (layer_spec){.group = group, .kv_heads = group == 1 ? 2 : 1}, prompts,
          t->quick ? 3 : ARRAY_LENGTH(prompts));
}

static void groups(trial *t)
{
    static const uint32_t sizes[] = {1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 20, 32, 71};
    static const test_sequence decodes[] = {{1, 40}, {1, 3}, {1, 290}, {1, 64}};
    static const test_sequence chunks[] = {{1, 21}, {3, 35}, {9, 20}};
    const bool all = !t->quick && !t->target->info.is_host;
    const uint32_t stride = all ? 1 : 4;
    for (uint32_t i = random_below(&t->random, stride); i < ARRAY_LENGTH(sizes); i += stride) {
        const layer_spec spec = {.group = sizes[i], .kv_heads = sizes[i] < 3 ? 5 : 2};
        check(t, spec, LIST(decodes));
        check(t, spec, LIST(chunks));
    }
}

static void long_decode(trial *t)
{
    const uint32_t longest = t->quick ? 1500 : 5000;
    const test_sequence alone[] = {{1, trial_between(t, longest * 2 / 3, longest)}};
    const test_sequence uneven[] = {{1, 513}, {1, 1}, {1, t->quick ? 1025 : 2049}, {1, 40}};
    check(t, (layer_spec){.group = 8}, LIST(alone));
    check(t, (layer_spec){.group = trial_between(t, 3, 4)}, LIST(uneven));
}

static void long_prefill(trial *t)
{
    const uint32_t length = t->quick ? 1025 : 3000;
    const test_sequence chunks[] = {{3, 1100}, {1, length}, {33, trial_between(t, 700, length)}};
    check(t, (layer_spec){.group = 4, .kv_heads = 1}, LIST(chunks));
}

static void many_sequences(trial *t)
{
    test_sequence sequences[300];
    const uint32_t count = t->quick ? 140 : ARRAY_LENGTH(sequences);
    const bool has_prompts = trial_one_in(t, 2);
    for (uint32_t s = 0; s < count; s++) {
        sequences[s].rows = has_prompts && trial_one_in(t, 8) ? trial_between(t, 2, 5) : 1;
        sequences[s].length = sequences[s].rows + trial_between(t, 0, 35);
    }
    check(t, (layer_spec){.group = 2, .kv_heads = 1}, sequences, count);
}

/* More chunks than an accelerator has processors, so that each takes several in a row. The scores
 * are spread widely enough for a late key to outweigh all before it many times over. */
static void many_prompts(trial *t)
{
    test_sequence sequences[170];
    const uint32_t count = trial_stays_small(t) ? 6 : ARRAY_LENGTH(sequences);
    for (uint32_t s = 0; s < count; s++) {
        sequences[s].rows = s % 40 == 5 ? trial_between(t, 60, 70) : trial_between(t, 2, 4);
        sequences[s].length = sequences[s].rows + trial_between(t, 0, s % 5 == 0 ? 300 : 20);
    }
    test_attention layer =
        create_layer(t, (layer_spec){.group = 2, .kv_heads = 4}, sequences, count);
    layer.scale *= 8;
    check_random_step(t, &layer, sequences, count);
}

static void block_sizes(trial *t)
{
    static const uint32_t sizes[] = {1, 8, 16, 24, 32, 64, 128, 256};
    tenon_requirements requirements = t->requirements;
    bool any = false;
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++) {
        const uint32_t size = requirements.block_size = sizes[i];
        if (trial_ask(t, &requirements).support == TENON_SUPPORT_UNSUPPORTED)
            continue;
        const test_sequence sequences[] = {
            {1, size}, {1, size + 1}, {18, size + 25}, {1, 2 * size + 70}, {3, 2 * size + 2},
        };
        check(t, (layer_spec){.group = 3, .block_size = size}, LIST(sequences));
        any = true;
    }
    if (!any)
        trial_skip(t, "the plugin takes none of the usual block sizes");
}

static void far_blocks(trial *t)
{
    check_mixed(t, (layer_spec){.group = 4, .far_apart = true});
}

static void head_norm(trial *t)
{
    static const test_sequence decodes[] = {{1, 40}, {1, 1}, {1, 64}};
    check_mixed(t, (layer_spec){.head_norm = true});
    check(t, (layer_spec){.head_norm = true}, LIST(decodes));
}

/* A step of decodes alone, or keys that are not rotated, may take another way into the cache. */
static void key_offsets(trial *t)
{
    static const test_sequence decodes[] = {{1, 40}, {1, 1}, {1, 290}, {1, 64}};
    check_mixed(t, (layer_spec){0});
    check(t, (layer_spec){.group = 4}, LIST(decodes));
    check_mixed(t, (layer_spec){.group = 1, .unrotated = true});
}

static void window(trial *t)
{
    static const uint32_t narrow[] = {1, 2, 5, 16, 33}, wide[] = {64, 100, 129};
    check_mixed(t, (layer_spec){.group = 3, .window = TRIAL_PICK(t, narrow)});

    const uint32_t size = TRIAL_PICK(t, wide);
    const test_sequence around[] = {
        {1, size - 1}, {1, size}, {1, size + 1}, {70, size + 30}, {1, 1200}, {20, 400},
    };
    check(t, (layer_spec){.group = 2, .kv_heads = 1, .window = size}, LIST(around));
}

/* A window wide enough to be split, far into a sequence. */
static void long_window(trial *t)
{
    const test_sequence decodes[] = {{1, t->quick ? 1500 : 4000}, {1, 900}};
    check(t, (layer_spec){.group = 8, .window = trial_between(t, 1000, 1100)}, LIST(decodes));
}

/* ---- Values ---- */

/* Scores of a hundred and more, which overflow unless the largest is subtracted first. */
static void large_scores(trial *t)
{
    static const test_sequence sequences[] = {{1, 700}, {70, 150}, {1, 30}, {1, 1}};
    test_attention layer = create_layer(t, (layer_spec){.group = 4}, LIST(sequences));
    layer.scale *= 40;
    check_random_step(t, &layer, LIST(sequences));
}

/* One prompt, fed in chunks of each size, must give what the reference gives for the whole. */
static void chunks(trial *t)
{
    const test_sequence prompt = {t->quick ? 18 : 37, t->quick ? 18 : 37};
    const uint32_t sizes[] = {1, 7, prompt.rows};
    const test_attention layer = create_layer(t, (layer_spec){0}, &prompt, 1);
    const expected qkv = expected_random(t, prompt.rows, layer.qkv->width);
    const size_t width = layer.output->width;
    float *got = trial_alloc(t, prompt.rows * width, sizeof *got);
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++) {
        test_batch *whole = test_batch_create(t, &prompt, 1);
        test_cache_seat(t, layer.cache, whole);
        for (uint32_t done = 0; done < prompt.rows; done += sizes[i]) {
            const uint32_t rows = smaller(sizes[i], prompt.rows - done);
            test_batch *chunk = test_batch_create(t, &(test_sequence){rows, done + rows}, 1);
            chunk->blocks = whole->blocks;
            chunk->block_ids = whole->block_ids;
            const expected input = expected_rows(&qkv, done, rows);
            test_activation_poison(t, layer.output);
            memcpy(got + done * width, run_layer(t, &layer, chunk, &input),
                   rows * width * sizeof *got);
        }
        (void)snprintf(t->step, sizeof t->step, "%u tokens in chunks of %u", prompt.rows, sizes[i]);
        judge_layer(t, &layer, whole, &qkv, got);
    }
}

/* Sequence s has one earlier token, with code s in one column of its key and in all of its value.
 * The new token is zero, and the query brings the earlier one's score close to 1. */
static void fp8_codes(trial *t)
{
    test_sequence sequences[256];
    for (size_t s = 0; s < ARRAY_LENGTH(sequences); s++)
        sequences[s] = (test_sequence){1, 2};
    const layer_spec spec = {.group = 1, .kv_heads = 1, .unrotated = true};
    test_attention layer = create_layer(t, spec, LIST(sequences));
    const test_cache *cache = layer.cache;
    layer.scale = 0.9F;
    test_batch *batch = test_batch_create(t, LIST(sequences));
    test_cache_seat(t, layer.cache, batch);

    const expected qkv = expected_zeros(t, batch->rows, layer.qkv->width);
    for (uint32_t s = 0; s < batch->sequence_count; s++) {
        const uint8_t code = isfinite(cache->decoder[s]) ? (uint8_t)s : 0;
        uint8_t *key = test_cache_token(cache, batch->blocks[s], layer.layer, SIDE_KEYS, 0, 0);
        uint8_t *value = test_cache_token(cache, batch->blocks[s], layer.layer, SIDE_VALUES, 0, 0);
        memset(key, 0, cache->slot_bytes);
        memset(value, code, cache->slot_bytes);
        key[s % cache->head_size] = code;
        const double real = (double)cache->decoder[code] * cache->scales[SIDE_KEYS][layer.layer];
        const double size = fmin(fmax(fabs(real), 0x1p-6), 0x1p8);
        expected_set(t, &qkv, s, s % cache->head_size, copysign(1 / size, real));
    }
    test_cache_upload(t, layer.cache);
    judge_layer(t, &layer, batch, &qkv, run_layer(t, &layer, batch, &qkv));
}

/* Decoding continues from blocks that were filled in the twin FP8 type, and is judged by what their
 * bytes meant there. */
static void foreign_blocks(trial *t)
{
    static const test_sequence sequences[] = {{1, 70}, {1, 17}, {1, 2}, {4, 41}};
    test_attention layer = create_layer(t, (layer_spec){0}, LIST(sequences));
    test_cache *own = layer.cache;
    test_batch *batch = test_batch_create(t, LIST(sequences));
    test_cache_seat(t, own, batch);

    test_cache *foreign = test_cache_twin(t, own);
    const size_t bytes = test_cache_bytes(own);
    const palette *colours = palette_create(t, foreign->dtype, 0, foreign->stored_deviation);
    for (size_t at = 0; at < bytes; at += own->slot_bytes) {
        if (isnan(foreign->decoder[foreign->image[at]]))
            continue;
        palette_fill(t, colours, foreign->image + at, own->head_size);
        dtype_store(foreign->dtype, foreign->image + at, 0, -0.0); /* the other type's NaN */
    }
    test_cache_carry(own, foreign, 0, bytes);
    test_cache_upload(t, own);

    const expected qkv = expected_random(t, batch->rows, layer.qkv->width);
    const float *got = run_layer(t, &layer, batch, &qkv);
    test_cache_fetch(t, own);
    accept_write(t, &layer, batch, &qkv);
    test_cache_check_rest(t, own);
    for (size_t at = 0; at < bytes; at += own->slot_bytes)
        if (isnan(foreign->decoder[foreign->image[at]]))
            test_cache_carry(foreign, own, at, own->slot_bytes);
    layer.cache = foreign;
    const expected wanted = expect_attention(t, &layer, batch, &qkv);
    judge(t, (judgement){"attention", got, batch->rows, &wanted, own->head_size, .batch = batch});
}

/* A key that `query` scores at `score`, with a value unlike the background's. */
static void plant(trial *t, const test_attention *layer, const uint32_t *blocks, uint32_t position,
                  const double *query, double score)
{
    const test_cache *cache = layer->cache;
    double reach = 0;
    for (uint32_t i = 0; i < cache->head_size; i++)
        reach += fabs(query[i]) * layer->scale * cache->scales[SIDE_KEYS][layer->layer];
    uint8_t *key = test_cache_token(cache, blocks, layer->layer, SIDE_KEYS, 0, position);
    uint8_t *value = test_cache_token(cache, blocks, layer->layer, SIDE_VALUES, 0, position);
    for (uint32_t i = 0; i < cache->head_size; i++) {
        dtype_store(cache->dtype, key, i, copysign(score / reach, query[i]));
        dtype_store(cache->dtype, value, i, cache->stored_deviation * trial_normal(t));
    }
}

/* Each query head has one key, at its own depth, that outweighs all the others together. Their
 * values share a mean, so an accumulator that drops small terms shows. The background repeats a
 * few blocks, which keeps the cache small. */
static void planted_key(trial *t)
{
    enum {
        HEADS = 8,
        BACKGROUND = 64,
        BLOCKS = HEADS + BACKGROUND + 1,
    };
    const uint32_t block_size = larger(trial_ask(t, &t->requirements).block_size, 1);
    const uint32_t table_size = divide_up(t->quick ? 8192 : 131072, block_size);
    const test_sequence haystack = {1, table_size * block_size}, stock = {1, BLOCKS * block_size};
    const layer_spec spec = {HEADS, 1, .cache_blocks = BLOCKS, .unrotated = true};
    const test_attention layer = create_layer(t, spec, &haystack, 1);
    const test_cache *cache = layer.cache;
    test_batch *source = test_batch_create(t, &stock, 1);
    test_cache_seat(t, layer.cache, source);

    const uint32_t *blocks = source->blocks[0];
    const double size = cache->stored_deviation;
    const palette *colours = palette_create(t, cache->dtype, size, size);
    for (uint32_t i = 0; i < stock.length - 1; i++)
        palette_fill(t, colours, test_cache_token(cache, blocks, layer.layer, SIDE_VALUES, 0, i),
                     cache->head_size);

    test_batch *batch = test_batch_create(t, &haystack, 1);
    batch->block_ids = source->block_ids;
    for (uint32_t i = 0; i < table_size; i++)
        batch->blocks[0][i] = blocks[HEADS + random_below(&t->random, BACKGROUND)];
    batch->blocks[0][table_size - 1] = blocks[BLOCKS - 1];
    const expected qkv = expected_random(t, 1, layer.qkv->width);
    for (uint32_t head = 0; head < HEADS; head++) {
        const uint32_t index = head * (table_size - 2) / (HEADS - 1);
        batch->blocks[0][index] = blocks[head];
        plant(t, &layer, batch->blocks[0], index * block_size + head % block_size,
              qkv.values[TRACK_EXACT] + (size_t)head * cache->head_size, log(haystack.length) + 2);
    }
    test_cache_upload(t, layer.cache);
    judge_layer(t, &layer, batch, &qkv, run_layer(t, &layer, batch, &qkv));
}

const conform_case attention_cases[] = {
    CONFORM_CASE("attention.decode", decode, SPREAD_ALL, SPREAD_EACH),
    CONFORM_CASE("attention.prefill", prefill, SPREAD_ALL, SPREAD_EACH),
    CONFORM_CASE("attention.mixed", mixed, SPREAD_ALL, SPREAD_ALL),
    CONFORM_CASE("attention.groups", groups, SPREAD_PAIRS, SPREAD_EACH),
    CONFORM_CASE("attention.long_decode", long_decode, SPREAD_ALL, SPREAD_EACH),
    CONFORM_CASE("attention.long_prefill", long_prefill, SPREAD_PAIRS, SPREAD_DTYPES),
    CONFORM_CASE("attention.many_sequences", many_sequences, SPREAD_PAIRS, SPREAD_DTYPES),
    CONFORM_CASE("attention.many_prompts", many_prompts, SPREAD_EACH, SPREAD_ONCE),
    CONFORM_CASE("attention.block_sizes", block_sizes, SPREAD_PAIRS, SPREAD_EACH),
    CONFORM_CASE("attention.far_blocks", far_blocks, SPREAD_PAIRS, SPREAD_ONCE),
    CONFORM_CASE("attention.large_scores", large_scores, SPREAD_PAIRS, SPREAD_DTYPES),
    CONFORM_CASE("attention.chunks", chunks, SPREAD_PAIRS, SPREAD_EACH),
    CONFORM_CASE("attention.fp8_codes", fp8_codes, SPREAD_PAIRS, SPREAD_EACH,
                 .fp8_caches_only = true),
    CONFORM_CASE("attention.foreign_blocks", foreign_blocks, SPREAD_EACH, SPREAD_EACH,
                 .fp8_caches_only = true),
    CONFORM_CASE("attention.planted_key", planted_key, SPREAD_PAIRS, SPREAD_ONCE),
    CONFORM_CASE("attention.head_norm", head_norm, SPREAD_ALL, SPREAD_EACH,
                 .features = TENON_FEATURE_HEAD_NORM),
    CONFORM_CASE("attention.window", window, SPREAD_ALL, SPREAD_EACH,
                 .features = TENON_FEATURE_SLIDING_WINDOW),
    CONFORM_CASE("attention.long_window", long_window, SPREAD_PAIRS, SPREAD_DTYPES,
                 .features = TENON_FEATURE_SLIDING_WINDOW),
    CONFORM_CASE("attention.key_offsets", key_offsets, SPREAD_ALL, SPREAD_EACH,
                 .features = TENON_FEATURE_KEY_OFFSETS),
    CONFORM_CASE("attention.key_offsets_and_head_norm", head_norm, SPREAD_EACH, SPREAD_ONCE,
                 .features = TENON_FEATURE_KEY_OFFSETS | TENON_FEATURE_HEAD_NORM),
    {0},
};
