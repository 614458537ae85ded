#include "conform/model.h"

#include "conform/judge.h"

#include <math.h>

static test_weight_format weight_format(trial *t)
{
    static const test_weight_format fp8[] = {
        {TENON_DTYPE_FP8_E4M3FN, TEST_WEIGHT_WHOLE, TEST_WEIGHT_WHOLE,
         .input_scaling = TENON_INPUT_STATIC},
        {TENON_DTYPE_FP8_E4M3FN, 1, TEST_WEIGHT_WHOLE, .input_scaling = TENON_INPUT_PER_ROW},
        {TENON_DTYPE_FP8_E4M3FN, 128, 128, .input_scaling = TENON_INPUT_PER_GROUP},
    };
    if (trial_has_feature(t, TENON_FEATURE_FP8_WEIGHTS))
        return TRIAL_PICK(t, fp8);
    if (trial_has_feature(t, TENON_FEATURE_INTEGER_WEIGHTS))
        return (test_weight_format){TENON_DTYPE_UINT4, 1, 32, .has_zeros = true,
                                    .shuffled = trial_one_in(t, 2)};
    return (test_weight_format){0};
}

static void create_attention(trial *t, test_model *model, uint32_t index, test_weight_format format)
{
    const uint32_t hidden_size = t->shape.hidden_size, head_size = t->requirements.head_size;
    test_layer *layer = &model->layers[index];
    layer->qkv = (test_product){
        .input = model->residual,
        .addend = index ? model->ffn_delta : NULL,
        .output = model->qkv,
        .consumer = TENON_CONSUMER_CACHE_WRITE,
    };
    test_product_add_norm(t, &layer->qkv);
    layer->qkv.weight = test_weight_create(
        t, (test_weight_spec){.columns = hidden_size,
                              .part_rows = {query_width(t), kv_width(t), kv_width(t)},
                              .has_bias = trial_one_in(t, 2),
                              .format = format,
                              .split = {SPLIT_QKV, NULL}});
    layer->out = (test_product){
        .input = model->attended,
        .output = model->delta,
        .consumer = TENON_CONSUMER_ADDEND,
    };
    layer->out.weight = test_weight_create(t, (test_weight_spec){.columns = query_width(t),
                                                                 .part_rows = {hidden_size},
                                                                 .has_bias = trial_one_in(t, 3),
                                                                 .format = format,
                                                                 .split = {SPLIT_ATTENDED, NULL}});
    layer->attention = (test_attention){
        .cache = model->cache,
        .layer = index,
        .qkv = model->qkv,
        .output = model->attended,
        .scale = 1 / sqrtf((float)head_size),
        .windowed = t->shape.window && index == 0,
        .consumer = TENON_CONSUMER_INPUT,
        .next_weight = layer->out.weight,
    };
    if (trial_has_feature(t, TENON_FEATURE_HEAD_NORM)) {
        layer->attention.query_norm = test_norm_create(t, head_size);
        layer->attention.key_norm = test_norm_create(t, head_size);
    }
}

static test_product create_ffn(trial *t, const test_model *model, test_weight_format format)
{
    const bool is_ungated = trial_has_feature(t, TENON_FEATURE_UNGATED_FFN);
    test_product ffn = {
        .input = model->residual,
        .addend = model->delta,
        .output = model->ffn_delta,
        .consumer = TENON_CONSUMER_ADDEND,
    };
    test_product_add_norm(t, &ffn);
    test_product_add_ffn(
        t, &ffn,
        (test_ffn_spec){
            .nonlinearity = is_ungated ? TENON_NONLINEARITY_GELU_TANH : TENON_NONLINEARITY_SWIGLU,
            .has_bias = is_ungated,
            .has_shared_expert = trial_has_feature(t, TENON_FEATURE_SHARED_EXPERT),
            .format = format,
        });
    return ffn;
}

test_model *test_model_create(trial *t, uint32_t block_count)
{
    const uint32_t hidden_size = t->shape.hidden_size;
    const test_weight_format format = weight_format(t);
    trial_describe(t, "hidden %u, ffn %u, vocabulary %u", hidden_size, t->shape.ffn_size,
                   t->shape.vocab_size);
    test_weight_describe(t, &format);

    test_model *model = trial_alloc(t, 1, sizeof *model);
    model->cache = test_cache_create(
        t, (test_cache_spec){.layer_count = TEST_MODEL_LAYERS, .block_count = block_count});
    /* One input that FP8 rounds the other way moves a whole row. So the reference's error shows
     * only over many rows, which takes more than one step. */
    if (trial_has_feature(t, TENON_FEATURE_FP8_WEIGHTS)) {
        model->cache->error_pools =
            trial_alloc(t, (size_t)TEST_MODEL_LAYERS * SIDE_COUNT, sizeof(double));
        model->logit_error_pool = trial_alloc(t, 1, sizeof(double));
    }
    model->residual = test_activation_create(t, "residual", hidden_size);
    model->delta = test_activation_create(t, "attention's addend", hidden_size);
    model->ffn_delta = test_activation_create(t, "ffn's addend", hidden_size);
    model->qkv = test_activation_split(t, "qkv", query_width(t) + 2 * kv_width(t), SPLIT_QKV);
    model->attended = test_activation_split(t, "attention", query_width(t), SPLIT_ATTENDED);
    model->logits = test_logits_create(t);

    model->embedding.table = test_embedding_create(t);
    if (trial_has_feature(t, TENON_FEATURE_LEARNED_POSITIONS))
        model->embedding.positions = test_positions_create(t);
    model->embedding.output = model->residual;
    model->head = (test_product){
        .input = model->residual,
        .addend = model->ffn_delta,
        .output = model->logits,
        .weight = model->embedding.table,
        .rows = TENON_ROWS_OUTPUTS,
    };
    test_product_add_norm(t, &model->head);

    const test_weight *next_weight = model->head.weight;
    for (uint32_t index = TEST_MODEL_LAYERS; index-- > 0;) {
        test_layer *layer = &model->layers[index];
        create_attention(t, model, index, format);
        layer->ffn = create_ffn(t, model, format);
        layer->qkv.next_weight = layer->out.weight;
        layer->out.next_weight = layer->ffn.weight;
        layer->ffn.next_weight = next_weight;
        next_weight = layer->qkv.weight;
    }
    return model;
}

void test_model_prepare(trial *t, const test_model *model, test_batch *batch)
{
    test_activation *const all[] = {model->residual, model->delta,    model->ffn_delta,
                                    model->qkv,      model->attended, model->logits};
    for (size_t i = 0; i < ARRAY_LENGTH(all); i++)
        test_activation_poison(t, all[i]);
    test_cache_seat(t, model->cache, batch);
    test_batch_plan(t, batch);
}

void test_model_queue(trial *t, const test_model *model)
{
    queue_embed(t, &model->embedding);
    for (uint32_t index = 0; index < TEST_MODEL_LAYERS; index++) {
        const test_layer *layer = &model->layers[index];
        queue_product(t, &layer->qkv);
        queue_write(t, &layer->attention);
        queue_attention(t, &layer->attention);
        queue_product(t, &layer->out);
        queue_product(t, &layer->ffn);
    }
    queue_product(t, &model->head);
    trial_end_step(t);
}

/* The hints let a plugin keep everything between on chip, so only the cache and the logits show. */
void test_model_check(trial *t, const test_model *model, const test_batch *batch)
{
    test_cache_fetch(t, model->cache);
    expected residual = expect_embed(t, &model->embedding, batch);
    for (uint32_t index = 0; index < TEST_MODEL_LAYERS; index++) {
        const test_layer *layer = &model->layers[index];
        const expected qkv = expect_product(t, &layer->qkv, &residual);
        accept_write(t, &layer->attention, batch, &qkv);
        const expected attended = expect_attention(t, &layer->attention, batch, &qkv);
        expected delta = expect_product(t, &layer->out, &attended);
        residual = expect_sum(t, &residual, &delta);
        delta = expect_product(t, &layer->ffn, &residual);
        residual = expect_sum(t, &residual, &delta);
    }
    test_cache_check_rest(t, model->cache);

    const expected outputs = expected_gather(t, &residual, batch->output_rows, batch->output_count);
    expected logits = expect_product(t, &model->head, &outputs);
    if (model->logit_error_pool)
        judge_pool(&logits, 0, model->logit_error_pool);
    test_activation_check(t, model->logits, &logits, logits.rows, batch->plan.padded_outputs);
    test_activation *const others[] = {model->residual, model->delta, model->ffn_delta, model->qkv,
                                       model->attended};
    for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
        test_activation_fetch(t, others[i], batch->plan.padded_rows);
}
