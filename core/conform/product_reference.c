/* What embedding, linear and ffn should give. */
#include "conform/operations.h"

#include "base/dtype.h"

#include <math.h>

static expected look_up(trial *t, const test_weight *table, const uint32_t *indices, uint32_t rows)
{
    const reference_matrix *real = &table->experts->real[TRACK_EXACT];
    const expected result = expected_zeros(t, rows, real->columns);
    for (uint32_t row = 0; row < rows; row++)
        for (uint32_t i = 0; i < real->columns; i++)
            expected_set(t, &result, row, i, *reference_at(real, indices[row], i));
    return result;
}

expected expect_embed(trial *t, const test_embedding *embedding, const test_batch *batch)
{
    const expected tokens =
        look_up(t, embedding->table, (const uint32_t *)batch->tokens, batch->rows);
    if (!embedding->positions)
        return tokens;
    const expected positions = look_up(t, embedding->positions, batch->position_of, batch->rows);
    return expect_sum(t, &tokens, &positions);
}

expected expect_sum(trial *t, const expected *a, const expected *b)
{
    expected sum = expected_result(t, a, a->width);
    sum.least_error = fmax(sum.least_error, b->least_error);
    for (track which = 0; which < TRACK_COUNT; which++)
        for (size_t i = 0; i < (size_t)a->rows * a->width; i++)
            sum.values[which][i] =
                reference_round(track_dtype(t, which), a->values[which][i] + b->values[which][i]);
    return sum;
}

void expect_operand_row(const trial *t, const test_product *product, track which, double *row)
{
    if (!product->norm)
        return;
    const test_matrix *norm = product->norm->experts;
    const tenon_dtype dtype = track_dtype(t, which);
    if (product->centered)
        reference_layer_norm(dtype, &norm->real[which], norm->bias, TEST_NORM_EPSILON, row);
    else
        reference_norm(dtype, &norm->real[which], TEST_NORM_EPSILON, row);
}

static expected expect_operand(trial *t, const test_product *product, const expected *input)
{
    const expected result = expected_columns(t, input, 0, input->width);
    for (track which = 0; which < TRACK_COUNT; which++)
        for (uint32_t row = 0; row < input->rows; row++)
            expect_operand_row(t, product, which, expected_row(&result, which, row));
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

static expected expect_matrix(trial *t, const test_weight *weight, const test_matrix *matrix,
                              const expected *input)
{
    const expected operand = weight->format.input_scaling == TENON_INPUT_WIDE
                                 ? *input
                                 : round_input_to_fp8(t, &weight->format, input);
    expected result = expected_result(t, input, matrix->real[TRACK_EXACT].rows);
    expected_note_sum(&result, input->width);
    for (track which = 0; which < TRACK_COUNT; which++)
        for (uint32_t row = 0; row < input->rows; row++)
            reference_linear(track_dtype(t, which), &matrix->real[which], matrix->bias,
                             expected_row(&operand, which, row), expected_row(&result, which, row));
    return result;
}

static expected expect_linear(trial *t, const test_weight *weight, uint32_t expert,
                              const expected *input)
{
    return expect_matrix(t, weight, &weight->experts[expert], input);
}

/* One rank's part of the product. Just where the columns are cut makes no odds to its error. */
static expected expect_part(trial *t, const test_weight *weight, uint32_t expert,
                            const expected *input, uint32_t rank)
{
    if (!weight->is_summed)
        return expect_linear(t, weight, expert, input);
    const expected own = expected_columns(t, input, 0, input->width);
    for (track which = 0; which < TRACK_COUNT; which++)
        for (size_t i = 0; i < (size_t)own.rows * own.width; i++)
            if (i % own.width * t->rank_count / own.width != rank)
                own.values[which][i] = 0;
    test_matrix matrix = weight->experts[expert];
    if (rank > 0)
        matrix.bias = NULL;
    return expect_matrix(t, weight, &matrix, &own);
}

static expected expect_expert(trial *t, const test_product *product, uint32_t expert,
                              const expected *input)
{
    const expected wide = expect_linear(t, product->weight, expert, input);
    const bool is_gated = product->nonlinearity == TENON_NONLINEARITY_SWIGLU;
    const expected inner = expected_result(t, &wide, is_gated ? wide.width / 2 : wide.width);
    for (track which = 0; which < TRACK_COUNT; which++) {
        for (uint32_t row = 0; row < input->rows; row++) {
            const double *gate = expected_row(&wide, which, row);
            const double *up = gate + wide.width - inner.width;
            for (uint32_t i = 0; i < inner.width; i++)
                expected_row(&inner, which, row)[i] = reference_nonlinearity(
                    track_dtype(t, which), product->nonlinearity, gate[i], up[i]);
        }
    }
    return expect_part(t, product->down, expert, &inner, product->rank);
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

/* sum += share * part */
static void add_share(tenon_dtype dtype, double share, const double *part, uint32_t width,
                      double *sum)
{
    for (uint32_t i = 0; i < width; i++)
        sum[i] = reference_round(dtype, sum[i] + reference_round(dtype, share * part[i]));
}

static void add_shared_expert(trial *t, const test_product *product, const expected *input,
                              const expected *sum)
{
    const test_product shared = {
        .weight = product->shared_gate_up, .down = product->shared_down, .rank = product->rank};
    const expected part = expect_expert(t, &shared, 0, input);
    const expected gate = expect_linear(t, product->shared_gate, 0, input);
    for (track which = 0; which < TRACK_COUNT; which++) {
        const tenon_dtype dtype = track_dtype(t, which);
        for (uint32_t row = 0; row < input->rows; row++)
            add_share(dtype, reference_sigmoid(dtype, *expected_row(&gate, which, row)),
                      expected_row(&part, which, row), sum->width, expected_row(sum, which, row));
    }
}

static expected expect_routed(trial *t, const test_product *product, const expected *input)
{
    const expected shares = expect_routing(t, product, input);
    expected sum = expected_result(t, input, input->width);
    for (uint32_t row = 0; row < input->rows; row++) {
        const expected token = expected_rows(input, row, 1);
        for (uint32_t expert = 0; expert < shares.width; expert++) {
            if (expected_row(&shares, TRACK_EXACT, row)[expert] == 0)
                continue;
            const expected part = expect_expert(t, product, expert, &token);
            sum.least_error = part.least_error;
            for (track which = 0; which < TRACK_COUNT; which++)
                add_share(track_dtype(t, which), expected_row(&shares, which, row)[expert],
                          part.values[which], sum.width, expected_row(&sum, which, row));
        }
    }
    if (product->shared_gate)
        add_shared_expert(t, product, input, &sum);
    return sum;
}

static expected expect_on_rank(trial *t, const test_product *product, const expected *operand)
{
    if (product->router)
        return expect_routed(t, product, operand);
    if (product->down)
        return expect_expert(t, product, 0, operand);
    return expect_part(t, product->weight, 0, operand, product->rank);
}

/* PyTorch's ranks would each round their part, and the sum again as it goes round. */
expected expect_product(trial *t, const test_product *product, const expected *input)
{
    const expected operand = expect_operand(t, product, input);
    const bool is_summed = (product->down ? product->down : product->weight)->is_summed;
    expected sum = expect_on_rank(t, product, &operand);
    test_product next = *product;
    for (next.rank = 1; is_summed && next.rank < t->rank_count; next.rank++) {
        const expected part = expect_on_rank(t, &next, &operand);
        sum = expect_sum(t, &sum, &part);
    }
    return sum;
}
