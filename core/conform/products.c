/* Embedding, linear and ffn, on the plugin and in the reference. */
#include "conform/operations.h"

#include "base/dtype.h"

#include <math.h>

void queue_embed(trial *t, const test_weight *table, test_activation *output)
{
    const tenon_embed_args args = {
        .size = sizeof args, .table = table->handle, .output = output->handle};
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

expected expect_embed(trial *t, const test_weight *table, const int32_t *tokens, uint32_t rows)
{
    const reference_matrix *real = &table->experts->real[TRACK_EXACT];
    const expected result = expected_zeros(t, rows, real->columns);
    for (uint32_t row = 0; row < rows; row++)
        for (uint32_t i = 0; i < real->columns; i++)
            expected_set(t, &result, row, i, *reference_at(real, (uint32_t)tokens[row], i));
    return result;
}

expected expect_sum(trial *t, const expected *a, const expected *b)
{
    expected sum = expected_result(t, a, a->width);
    expected_note_rounding(&sum, b->coarsest);
    for (track which = 0; which < TRACK_COUNT; which++)
        for (size_t i = 0; i < (size_t)a->rows * a->width; i++)
            sum.values[which][i] =
                reference_round(track_dtype(t, which), a->values[which][i] + b->values[which][i]);
    return sum;
}

static expected expect_norm(trial *t, const test_weight *norm, const expected *input)
{
    expected result = expected_columns(t, input, 0, input->width);
    expected_note_rounding(&result, t->requirements.model_dtype);
    for (track which = 0; which < TRACK_COUNT; which++)
        for (uint32_t row = 0; row < input->rows; row++)
            reference_norm(track_dtype(t, which), &norm->experts->real[which], TEST_NORM_EPSILON,
                           expected_row(&result, which, row));
    return result;
}

static void round_group_to_fp8(tenon_input_scaling scaling, double *values, uint32_t count)
{
    const tenon_dtype fp8 = TENON_DTYPE_FP8_E4M3FN;
    double largest = 0;
    for (uint32_t i = 0; i < count; i++)
        largest = fmax(largest, fabs(values[i]));
    const double scale =
        scaling == TENON_INPUT_STATIC ? TEST_WEIGHT_INPUT_SCALE : largest / dtype_max(fp8);
    for (uint32_t i = 0; i < count && largest > 0; i++)
        values[i] = (float)(reference_store(fp8, values[i] / scale) * scale);
}

/* Only the rounded track: a plugin may as well leave the input wide. */
static expected round_input_to_fp8(trial *t, const test_weight_format *format,
                                   const expected *input)
{
    const expected result = expected_columns(t, input, 0, input->width);
    const uint32_t width = input->width;
    const uint32_t group = format->input_scaling == TENON_INPUT_PER_GROUP
                               ? smaller(format->scale_columns, width)
                               : width;
    for (uint32_t row = 0; row < input->rows; row++)
        for (uint32_t first = 0; first < width; first += group)
            round_group_to_fp8(format->input_scaling,
                               expected_row(&result, TRACK_ROUNDED, row) + first,
                               smaller(group, width - first));
    return result;
}

static expected expect_linear(trial *t, const test_weight *weight, uint32_t expert,
                              const expected *input)
{
    const test_matrix *matrix = &weight->experts[expert];
    const expected operand = weight->format.input_scaling == TENON_INPUT_WIDE
                                 ? *input
                                 : round_input_to_fp8(t, &weight->format, input);
    const expected result = expected_result(t, input, matrix->real[TRACK_EXACT].rows);
    for (track which = 0; which < TRACK_COUNT; which++)
        for (uint32_t row = 0; row < input->rows; row++)
            reference_linear(track_dtype(t, which), &matrix->real[which], matrix->bias,
                             expected_row(&operand, which, row), expected_row(&result, which, row));
    return result;
}

static expected expect_expert(trial *t, const test_product *product, uint32_t expert,
                              const expected *input)
{
    const expected gate_up = expect_linear(t, product->weight, expert, input);
    const expected gated = expected_result(t, &gate_up, gate_up.width / 2);
    for (track which = 0; which < TRACK_COUNT; which++) {
        for (uint32_t row = 0; row < input->rows; row++) {
            const double *gate = expected_row(&gate_up, which, row), *up = gate + gated.width;
            for (uint32_t i = 0; i < gated.width; i++)
                expected_row(&gated, which, row)[i] =
                    reference_swiglu(track_dtype(t, which), gate[i], up[i]);
        }
    }
    return expect_linear(t, product->down, expert, &gated);
}

/* Each expert's share of each row: zero unless it is among the likeliest. */
static expected expect_routing(trial *t, const test_product *product, const expected *input)
{
    const expected likelihoods = expect_linear(t, product->router, 0, input);
    const expected shares = expected_result(t, &likelihoods, likelihoods.width);
    for (track which = 0; which < TRACK_COUNT; which++) {
        const tenon_dtype dtype = track_dtype(t, which);
        for (uint32_t row = 0; row < input->rows; row++) {
            double *likelihood = expected_row(&likelihoods, which, row);
            double *share = expected_row(&shares, which, row), total = 0;
            reference_softmax(dtype, shares.width, likelihood);
            for (uint32_t expert = 0; expert < shares.width; expert++) {
                uint32_t likelier = 0;
                for (uint32_t other = 0; other < shares.width; other++)
                    likelier += likelihood[other] > likelihood[expert];
                share[expert] = likelier < product->experts_per_row ? likelihood[expert] : 0;
                total += share[expert];
            }
            for (uint32_t expert = 0; expert < shares.width; expert++)
                share[expert] =
                    reference_round(dtype, share[expert] / (product->renormalize ? total : 1));
        }
    }
    return shares;
}

static expected expect_routed(trial *t, const test_product *product, const expected *input)
{
    const expected shares = expect_routing(t, product, input);
    const expected result = expected_result(t, input, input->width);
    for (uint32_t row = 0; row < input->rows; row++) {
        const expected token = expected_rows(input, row, 1);
        for (uint32_t expert = 0; expert < shares.width; expert++) {
            if (expected_row(&shares, TRACK_EXACT, row)[expert] == 0)
                continue;
            const expected part = expect_expert(t, product, expert, &token);
            for (track which = 0; which < TRACK_COUNT; which++) {
                const tenon_dtype dtype = track_dtype(t, which);
                const double share = expected_row(&shares, which, row)[expert];
                double *sum = expected_row(&result, which, row);
                for (uint32_t i = 0; i < result.width; i++)
                    sum[i] = reference_round(
                        dtype, sum[i] + reference_round(dtype, share * part.values[which][i]));
            }
        }
    }
    return result;
}

expected expect_product(trial *t, const test_product *product, const expected *input)
{
    const expected operand = product->norm ? expect_norm(t, product->norm, input) : *input;
    if (product->router)
        return expect_routed(t, product, &operand);
    if (product->down)
        return expect_expert(t, product, 0, &operand);
    return expect_linear(t, product->weight, 0, &operand);
}
