/* Embedding, linear and ffn, with their weights, on the plugin. */
#include "conform/operations.h"

/* ---- Weights ---- */

static void create_expert(trial *t, const test_ffn_spec *spec, uint32_t size, uint32_t expert_count,
                          const test_weight **gate_up, const test_weight **down)
{
    const uint32_t hidden_size = t->shape.hidden_size;
    const bool is_gated = spec->nonlinearity == TENON_NONLINEARITY_SWIGLU;
    *down = test_weight_create(t, (test_weight_spec){.columns = size,
                                                     .part_rows = {hidden_size},
                                                     .expert_count = expert_count,
                                                     .has_bias = spec->has_bias,
                                                     .format = spec->format,
                                                     .split = {SPLIT_FFN_DOWN, NULL}});
    *gate_up = test_weight_create(
        t, (test_weight_spec){.role = is_gated ? TENON_ROLE_GATE_UP : TENON_ROLE_LINEAR,
                              .columns = hidden_size,
                              .part_rows = {size, is_gated ? size : 0},
                              .expert_count = expert_count,
                              .has_bias = spec->has_bias,
                              .format = spec->format,
                              .split = {SPLIT_FFN_UP, (*down)->handle}});
}

static test_weight *create_gate(trial *t, uint32_t rows)
{
    return test_weight_create(
        t, (test_weight_spec){.columns = t->shape.hidden_size, .part_rows = {rows}});
}

void test_product_add_ffn(trial *t, test_product *product, test_ffn_spec spec)
{
    const tenon_shape *shape = &t->shape;
    product->nonlinearity = spec.nonlinearity;
    product->experts_per_row = shape->experts_per_row;
    product->renormalize = spec.renormalize;
    create_expert(t, &spec, shape->expert_count ? shape->expert_ffn_size : shape->ffn_size,
                  shape->expert_count, &product->weight, &product->down);
    if (shape->expert_count)
        product->router = create_gate(t, shape->expert_count);
    if (spec.has_shared_expert) {
        create_expert(t, &spec, shape->ffn_size, 0, &product->shared_gate_up,
                      &product->shared_down);
        product->shared_gate = create_gate(t, 1);
    }
}

void test_product_add_norm(trial *t, test_product *product)
{
    const uint32_t width = t->shape.hidden_size;
    product->centered = trial_has_feature(t, TENON_FEATURE_LAYER_NORM);
    product->norm =
        product->centered ? test_layer_norm_create(t, width) : test_norm_create(t, width);
}

/* ---- The plugin ---- */

void queue_embed(trial *t, const test_embedding *embedding)
{
    const tenon_embed_args args = {
        .size = sizeof args,
        .table = embedding->table->handle,
        .output = embedding->output->handle,
        .positions = test_weight_handle(embedding->positions),
    };
    TRIAL_CALL(t, token, embed, &args);
}

void queue_product(trial *t, const test_product *product)
{
    const tenon_operand given = {
        .size = sizeof given,
        .input = product->input->handle,
        .addend = product->addend ? product->addend->handle : NULL,
        .norm = test_weight_handle(product->norm),
        .norm_epsilon = TEST_NORM_EPSILON,
        .centered = product->centered,
    };
    const tenon_operand *operand = trial_lend(t, &given, 1, sizeof given);
    if (product->down) {
        const tenon_ffn_args args = {
            .size = sizeof args,
            .operand = operand,
            .gate_up = product->weight->handle,
            .down = product->down->handle,
            .output = product->output->handle,
            .consumer = product->consumer,
            .next_weight = test_weight_handle(product->next_weight),
            .router = test_weight_handle(product->router),
            .experts_per_row = product->experts_per_row,
            .renormalize = product->renormalize,
            .shared_gate_up = test_weight_handle(product->shared_gate_up),
            .shared_down = test_weight_handle(product->shared_down),
            .shared_gate = test_weight_handle(product->shared_gate),
            .nonlinearity = product->nonlinearity,
        };
        TRIAL_CALL(t, gemm, ffn, &args);
    } else {
        const tenon_linear_args args = {
            .size = sizeof args,
            .rows = product->rows,
            .operand = operand,
            .weight = product->weight->handle,
            .output = product->output->handle,
            .consumer = product->consumer,
            .next_weight = test_weight_handle(product->next_weight),
        };
        TRIAL_CALL(t, gemm, linear, &args);
    }
    trial_reclaim(t);
}
