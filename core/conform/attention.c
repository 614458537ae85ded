/* Cache writes and attention, on the plugin and in the reference. */
#include "conform/operations.h"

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

void accept_write(trial *t, const test_attention *attention, const test_batch *batch,
                  const expected *qkv)
{
    expected keys = expected_columns(t, qkv, query_width(t), kv_width(t));
    const expected values = expected_columns(t, qkv, query_width(t) + kv_width(t), kv_width(t));
    position_heads(t, batch, attention->key_norm, &keys);
    test_cache_accept(t, attention->cache, batch, attention->layer, SIDE_KEYS, &keys);
    test_cache_accept(t, attention->cache, batch, attention->layer, SIDE_VALUES, &values);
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
            context.blocks = batch->blocks[batch->sequence_of[row]];
            context.positions = (reference_range){end - seen, seen};
            for (size_t head = (size_t)kv_head * group, i = 0; i < group; head++, i++) {
                const size_t first = head * t->requirements.head_size;
                for (track which = 0; which < TRACK_COUNT; which++)
                    reference_attend(track_dtype(t, which), &context, attention->scale,
                                     expected_row(&queries, which, row) + first, scratch,
                                     expected_row(&result, which, row) + first);
            }
        }
    }
    return result;
}
