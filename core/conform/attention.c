/* Cache writes and attention, on the plugin and in the reference. */
#include "conform/operations.h"

#include <string.h>

uint32_t query_width(const trial *t)
{
    return t->shape.query_heads * t->requirements.head_size;
}

uint32_t kv_width(const trial *t)
{
    return t->shape.kv_heads * t->requirements.head_size;
}

void queue_write(trial *t, const test_attention *attention)
{
    const tenon_write_args args = {
        .size = sizeof args,
        .layer = attention->layer,
        .cache = attention->cache->handle,
        .qkv = attention->qkv->handle,
        .query_norm = test_weight_handle(attention->query_norm),
        .key_norm = test_weight_handle(attention->key_norm),
        .norm_epsilon = TEST_NORM_EPSILON,
    };
    TRIAL_CALL(t, cache, write, &args);
}

void queue_attention(trial *t, const test_attention *attention)
{
    const tenon_attention_args args = {
        .size = sizeof args,
        .layer = attention->layer,
        .cache = attention->cache->handle,
        .qkv = attention->qkv->handle,
        .output = attention->output->handle,
        .scale = attention->scale,
        .windowed = attention->windowed,
        .consumer = attention->consumer,
        .next_weight = test_weight_handle(attention->next_weight),
    };
    TRIAL_CALL(t, attention, run, &args);
}

/* Normalises and rotates queries or keys, in place. */
static void position_heads(trial *t, const test_batch *batch, const test_weight *norm,
                           expected *heads)
{
    const uint32_t head_size = t->requirements.head_size;
    if (norm || t->shape.rope_frequencies)
        expected_note_rounding(heads, t->requirements.model_dtype);
    for (track which = 0; which < TRACK_COUNT; which++) {
        const tenon_dtype dtype = track_dtype(t, which);
        for (uint32_t row = 0; row < heads->rows; row++) {
            double *values = expected_row(heads, which, row);
            for (uint32_t first = 0; norm && first < heads->width; first += head_size)
                reference_norm(dtype, &norm->experts->real[which], TEST_NORM_EPSILON,
                               values + first);
            if (t->shape.rope_frequencies)
                reference_rotate(dtype, &t->shape, batch->position_of[row],
                                 heads->width / head_size, values);
        }
    }
}

static void subtract_offsets(const test_attention *attention, const expected *keys)
{
    if (!attention->cache->key_offsets)
        return;
    const float *offsets = attention->cache->key_offsets + (size_t)attention->layer * keys->width;
    for (uint32_t row = 0; row < keys->rows; row++) {
        double *exact = expected_row(keys, TRACK_EXACT, row);
        double *rounded = expected_row(keys, TRACK_ROUNDED, row);
        for (uint32_t i = 0; i < keys->width; i++) {
            exact[i] -= offsets[i];
            rounded[i] = (float)rounded[i] - offsets[i];
        }
    }
}

void accept_write(trial *t, const test_attention *attention, const test_batch *batch,
                  const expected *qkv)
{
    expected keys = expected_columns(t, qkv, query_width(t), kv_width(t));
    const expected values = expected_columns(t, qkv, query_width(t) + kv_width(t), kv_width(t));
    position_heads(t, batch, attention->key_norm, &keys);
    subtract_offsets(attention, &keys);
    test_cache_accept(t, attention->cache, batch, attention->layer, SIDE_KEYS, &keys);
    test_cache_accept(t, attention->cache, batch, attention->layer, SIDE_VALUES, &values);
}

static double distance(const double *a, const double *b, uint32_t count)
{
    double squares = 0;
    for (uint32_t i = 0; i < count; i++)
        squares += (a[i] - b[i]) * (a[i] - b[i]);
    return squares;
}

/* Where the cache's type is coarser than the model's, rounding the query is nearly all the error,
 * and a whole head shares the luck of it. A few heads are then too few to measure it by. So they
 * try several of the factors that a kernel might fold into the query, and keep the worst. */
static uint32_t fold_count(const trial *t, uint32_t rows, uint32_t context_length)
{
    const tenon_dtype narrow = reference_attention_dtype(t->requirements.cache_dtype);
    if (reference_roundoff(narrow) <= reference_roundoff(t->requirements.model_dtype) ||
        context_length > 8192)
        return 1;
    return smaller(divide_up(4096, rows * t->shape.query_heads), 8);
}

/* Works out the head that starts at `column`, on both tracks. */
static void attend(const trial *t, reference_context context, double scale, const expected *queries,
                   const expected *result, uint32_t row, uint32_t column, double *scratch)
{
    const uint32_t size = t->requirements.head_size;
    double *exact = expected_row(result, TRACK_EXACT, row) + column;
    reference_attend(REFERENCE_EXACT, &context, scale,
                     expected_row(queries, TRACK_EXACT, row) + column, scratch, exact);

    const double key_scale = context.key_scale;
    const uint32_t folds = fold_count(t, queries->rows, context.positions.count);
    double worst = -1;
    for (uint32_t i = 0; i < folds; i++) {
        const double fold = 1 + 0.11 * i;
        double rounded[TRIAL_MAX_HEAD_SIZE];
        context.key_scale = key_scale / fold;
        reference_attend(t->requirements.model_dtype, &context, scale * fold,
                         expected_row(queries, TRACK_ROUNDED, row) + column, scratch, rounded);
        const double error = distance(rounded, exact, size);
        if (error > worst) {
            worst = error;
            memcpy(expected_row(result, TRACK_ROUNDED, row) + column, rounded,
                   size * sizeof *rounded);
        }
    }
}

expected expect_attention(trial *t, const test_attention *attention, const test_batch *batch,
                          const expected *qkv)
{
    expected queries = expected_columns(t, qkv, 0, query_width(t));
    position_heads(t, batch, attention->query_norm, &queries);
    expected result = expected_result(t, &queries, queries.width);
    expected_note_rounding(&result, reference_attention_dtype(attention->cache->dtype));

    const uint32_t group = t->shape.query_heads / t->shape.kv_heads;
    double *scratch = trial_alloc(t, t->shape.max_length, sizeof *scratch);
    for (uint32_t kv_head = 0; kv_head < t->shape.kv_heads; kv_head++) {
        reference_context context =
            test_cache_context(t, attention->cache, attention->layer, kv_head);
        for (uint32_t row = 0; row < batch->rows; row++) {
            const uint32_t end = batch->position_of[row] + 1;
            const uint32_t seen = attention->windowed ? smaller(end, t->shape.window) : end;
            expected_note_sum(&result, t->requirements.head_size + seen);
            context.blocks = batch->blocks[batch->sequence_of[row]];
            context.positions = (reference_range){end - seen, seen};
            for (uint32_t head = kv_head * group; head < (kv_head + 1) * group; head++)
                attend(t, context, attention->scale, &queries, &result, row,
                       head * t->requirements.head_size, scratch);
        }
    }
    return result;
}
