/* gemm.linear and gemm.ffn, in every weight format. */
#include "conform/cases.h"

#include "conform/operations.h"

#include <math.h>
#include <string.h>

#define WHOLE TEST_WEIGHT_WHOLE

typedef enum operand_kind {
    PLAIN,
    NORMED,
    ADDED_AND_NORMED,
} operand_kind;

typedef struct product_spec {
    uint32_t columns;
    uint32_t parts[TEST_WEIGHT_MAX_PARTS]; /* a linear's rows */
    uint32_t ffn_size;                     /* or an ffn's */
    operand_kind operand;
    bool has_bias;
    const uint32_t *row_counts; /* ascending, and ending with 0; NULL: a few */
    test_weight_format format;
    uint32_t expert_count, experts_per_row;
    bool renormalize;
    tenon_nonlinearity nonlinearity;
} product_spec;

static const uint32_t few_rows[] = {1, 17, 65, 0};
static const uint32_t decode_rows[] = {1, 4, 9, 20, 0};
static const uint32_t many_rows[] = {1, 2, 3, 8, 16, 17, 32, 33, 64, 65, 128, 129, 257, 0};
static const uint32_t prefill_rows[] = {512, 1031, 0};

static uint32_t output_width(const product_spec *spec)
{
    return spec->ffn_size ? spec->columns : spec->parts[0] + spec->parts[1] + spec->parts[2];
}

static void describe_product(trial *t, const product_spec *spec)
{
    static const char *const operands[] = {"plain input", "norm", "addend and norm"};
    static const char *const ffns[] = {"SwiGLU ffn", "ReLU ffn", "GELU ffn", "tanh GELU ffn"};
    trial_describe(t, "%s %u x %u, %s%s", spec->ffn_size ? ffns[spec->nonlinearity] : "linear",
                   spec->ffn_size ? spec->ffn_size : output_width(spec), spec->columns,
                   operands[spec->operand], spec->has_bias ? ", bias" : "");
    test_weight_describe(t, &spec->format);
    if (spec->expert_count)
        trial_describe(t, "%u of %u experts%s", spec->experts_per_row, spec->expert_count,
                       spec->renormalize ? ", renormalized" : "");
}

static test_product create_product(trial *t, const product_spec *spec, uint32_t max_rows)
{
    const uint32_t columns = spec->columns, width = output_width(spec);
    const bool has_shared_expert = trial_has_feature(t, TENON_FEATURE_SHARED_EXPERT);
    trial_scene scene = {
        .hidden_size = columns,
        .ffn_size = spec->ffn_size ? spec->ffn_size * (has_shared_expert ? 3 : 1) : width,
        .expert_count = spec->expert_count,
        .experts_per_row = spec->experts_per_row,
        .expert_ffn_size = spec->expert_count ? spec->ffn_size : 0,
    };
    test_sequences_fit(&scene, &(test_sequence){max_rows, max_rows}, 1);
    test_scene_leave_room(t, &scene);
    trial_reserve(t, scene);
    describe_product(t, spec);

    test_product product = {0};
    if (spec->ffn_size) {
        test_product_add_ffn(t, &product,
                             (test_ffn_spec){spec->nonlinearity, spec->has_bias, spec->renormalize,
                                             has_shared_expert, spec->format});
    } else {
        test_weight_spec weight = {
            .columns = columns, .has_bias = spec->has_bias, .format = spec->format};
        memcpy(weight.part_rows, spec->parts, sizeof spec->parts);
        product.weight = test_weight_create(t, weight);
    }
    if (spec->operand != PLAIN)
        test_product_add_norm(t, &product);
    if (spec->operand == ADDED_AND_NORMED)
        product.addend = test_activation_create(t, "addend", columns);
    product.input = test_activation_create(t, "input", columns);
    product.output = test_activation_create(t, "output", width);
    return product;
}

/* ---- Input ---- */

/* Rows of unlike sizes and means, for a norm to even out. The squares of some overflow float16. */
static expected uneven_rows(trial *t, uint32_t rows, uint32_t width)
{
    static const double sizes[] = {0.125, 0.5, 1, 1, 3, 400};
    const expected e = expected_zeros(t, rows, width);
    for (uint32_t row = 0; row < rows; row++) {
        const double size = TRIAL_PICK(t, sizes), mean = trial_normal(t) / 2;
        for (uint32_t column = 0; column < width; column++)
            expected_set(t, &e, row, column, size * (mean + trial_normal(t)));
    }
    return e;
}

/* Values that no input scaling has to round, since within a row they differ by powers of two.
 * That holds an FP8 product to the tolerance of a 16-bit one, whether or not its input stays wide.
 */
static expected fp8_exact_rows(trial *t, uint32_t rows, uint32_t width)
{
    const expected e = expected_zeros(t, rows, width);
    for (uint32_t row = 0; row < rows; row++) {
        double largest = 0;
        const double base = (double)TEST_WEIGHT_INPUT_SCALE * trial_between(t, 8, 15);
        for (uint32_t column = 0; column < width; column++) {
            if (column % 128 == 0)
                largest = ldexp(base, (int)trial_between(t, 0, 2));
            const double size = ldexp(largest, -(int)trial_between(t, 0, 4));
            expected_set(t, &e, row, column, trial_one_in(t, 2) ? size : -size);
        }
    }
    return e;
}

/* Whether a row clearly chooses the first expert and not the last, with no near-tie that rounding
 * could turn. With an expert to spare, that is: one expert gets every row, and one gets none. */
static bool routes_clearly(const trial *t, const test_product *product, const double *row,
                           double *scratch)
{
    const reference_matrix *router = &product->router->experts->real[TRACK_EXACT];
    double *operand = memcpy(scratch, row, router->columns * sizeof *row);
    double *scores = scratch + router->columns;
    expect_operand_row(t, product, TRACK_EXACT, operand);
    reference_linear(REFERENCE_EXACT, router, NULL, operand, scores);

    double lowest_chosen = INFINITY, highest_left = -INFINITY;
    for (uint32_t expert = 0; expert < router->rows; expert++) {
        uint32_t likelier = 0;
        for (uint32_t other = 0; other < router->rows; other++)
            likelier += scores[other] > scores[expert];
        if (likelier < product->experts_per_row)
            lowest_chosen = fmin(lowest_chosen, scores[expert]);
        else
            highest_left = fmax(highest_left, scores[expert]);
    }
    const bool is_lopsided = scores[0] >= lowest_chosen && scores[router->rows - 1] <= highest_left;
    return lowest_chosen - highest_left > 0.1 && (is_lopsided || product->experts_per_row == 1);
}

static expected routable_rows(trial *t, const test_product *product, uint32_t rows, uint32_t width)
{
    const expected e = expected_zeros(t, rows, width);
    const uint32_t expert_count = product->router->experts->real[TRACK_EXACT].rows;
    double *scratch = trial_alloc(t, (size_t)width + expert_count, sizeof *scratch);
    for (uint32_t row = 0; row < rows; row++) {
        do {
            for (uint32_t column = 0; column < width; column++)
                expected_set(t, &e, row, column, trial_normal(t));
        } while (!routes_clearly(t, product, expected_row(&e, TRACK_EXACT, row), scratch));
    }
    return e;
}

static expected create_input(trial *t, const test_product *product, uint32_t rows)
{
    const uint32_t width = product->input->width;
    if (product->router)
        return routable_rows(t, product, rows, width);
    if (product->norm)
        return uneven_rows(t, rows, width);
    if (product->weight->format.input_scaling != TENON_INPUT_WIDE)
        return fp8_exact_rows(t, rows, width);
    return expected_random(t, rows, width);
}

/* Turns `sum` into an input that gives about the same sum with the addend returned. */
static expected split_off_addend(trial *t, const expected *sum)
{
    const expected addend = expected_random(t, sum->rows, sum->width);
    for (uint32_t row = 0; row < sum->rows; row++)
        for (uint32_t i = 0; i < sum->width; i++)
            expected_set(t, sum, row, i,
                         expected_row(sum, TRACK_EXACT, row)[i] -
                             expected_row(&addend, TRACK_EXACT, row)[i]);
    return addend;
}

/* The reference runs once, on the most rows. The plugin runs on each count of the first rows. */
static void check(trial *t, product_spec spec)
{
    const uint32_t *counts = spec.row_counts;
    if (!counts || (t->quick && counts != decode_rows))
        counts = few_rows;
    uint32_t max_rows = 0;
    for (const uint32_t *rows = counts; *rows; rows++)
        max_rows = *rows;

    const test_product product = create_product(t, &spec, max_rows);
    const expected input = create_input(t, &product, max_rows);
    const expected addend = product.addend ? split_off_addend(t, &input) : input;
    const expected sum = product.addend ? expect_sum(t, &input, &addend) : input;
    const expected output = expect_product(t, &product, &sum);

    for (const uint32_t *rows = counts; *rows; rows++) {
        test_activation_load(t, product.input, &input, *rows);
        if (product.addend)
            test_activation_load(t, product.addend, &addend, *rows);
        test_activation_poison(t, product.output);
        test_batch *batch = test_batch_of_rows(t, *rows);
        test_batch_plan(t, batch);
        queue_product(t, &product);
        trial_end_step(t);

        const uint32_t padded = batch->plan.padded_rows;
        test_activation_check(t, product.input, &sum, *rows, padded);
        if (product.addend)
            test_activation_check(t, product.addend, &addend, *rows, padded);
        test_activation_check(t, product.output, &output, *rows, padded);
    }
}

/* ---- Unquantized weights ---- */

static void linear_shapes(trial *t)
{
    check(t, (product_spec){128, {128}, .row_counts = many_rows});
    check(t, (product_spec){264, {136, 40, 40}, .has_bias = true, .row_counts = many_rows});
    check(t, (product_spec){33, {17}, .has_bias = true});
    check(t, (product_spec){100, {259}, .row_counts = many_rows});
    check(t, (product_spec){1027, {21, 9, 7}, .has_bias = true});
    check(t, (product_spec){.columns = 8, {1001}});
}

static void linear_large(trial *t)
{
    check(t, (product_spec){4096, {t->quick ? 72 : 520}, .row_counts = decode_rows});
    check(t, (product_spec){14336, {40}, .has_bias = true, .row_counts = decode_rows});
    check(t, (product_spec){192, {264}, .has_bias = true, .row_counts = prefill_rows});
}

static void linear_operand(trial *t)
{
    for (operand_kind operand = NORMED; operand <= ADDED_AND_NORMED; operand++) {
        check(t, (product_spec){136, {72}, .operand = operand, .row_counts = many_rows});
        check(t, (product_spec){131, {50, 9, 9}, .operand = operand, .has_bias = true});
        check(t, (product_spec){4096, {48}, .operand = operand, .row_counts = decode_rows});
        check(t, (product_spec){8200, {32}, .operand = operand, .row_counts = decode_rows});
    }
}

/* Each row is an output with the given odds; 0 means none. */
static void check_outputs(trial *t, const test_product *head, uint32_t rows, uint32_t one_in)
{
    const uint32_t columns = head->input->width, pool = larger(rows, 8);
    test_batch *batch = test_batch_of_rows(t, rows);
    uint32_t *order = trial_alloc(t, (size_t)rows + pool, sizeof *order), count = 0;
    for (uint32_t row = 0; one_in && row < rows && count < t->shape.max_outputs; row++)
        if (trial_one_in(t, one_in))
            order[count++] = row;
    batch->output_count = count;
    memcpy(batch->output_rows, order, count * sizeof *order);
    for (uint32_t i = 0; i < 8; i++) /* more rows for the tolerance, however few the outputs */
        order[count + i] = i;

    const expected input = uneven_rows(t, pool, columns);
    const expected addend = expected_random(t, pool, columns);
    test_activation_load(t, head->input, &input, rows);
    if (head->addend)
        test_activation_load(t, head->addend, &addend, rows);
    test_activation_poison(t, head->output);
    test_batch_plan(t, batch);
    queue_product(t, head);
    trial_end_step(t);

    const expected sum = head->addend ? expect_sum(t, &input, &addend) : input;
    const expected chosen = expected_gather(t, &sum, order, count + 8);
    const expected logits = expect_product(t, head, &chosen);
    test_activation_check(t, head->output, &logits, count, batch->plan.padded_outputs);
    test_activation_fetch(t, head->input, batch->plan.padded_rows);
}

static void check_head(trial *t, uint32_t hidden_size, uint32_t vocab_size, tenon_weight_role role)
{
    trial_reserve(t, (trial_scene){hidden_size, .vocab_size = vocab_size, .max_rows = 80,
                                   .max_sequences = 8, .max_outputs = 37});
    const bool tied = role == TENON_ROLE_EMBEDDING;
    trial_describe(t, "%s head %u x %u", tied ? "tied" : "untied", vocab_size, hidden_size);
    test_product head = {.rows = TENON_ROWS_OUTPUTS};
    head.weight =
        test_weight_create(t, (test_weight_spec){role, hidden_size, .part_rows = {vocab_size}});
    test_product_add_norm(t, &head);
    head.input = test_activation_create(t, "input", hidden_size);
    head.output = test_logits_create(t);
    check_outputs(t, &head, 21, 4);
    head.addend = test_activation_create(t, "addend", hidden_size);
    check_outputs(t, &head, 1, 1);
    check_outputs(t, &head, 13, 0);
    check_outputs(t, &head, 37, 1);
    check_outputs(t, &head, 80, 9);
}

static void linear_outputs(trial *t)
{
    check_head(t, 136, 1003, TENON_ROLE_EMBEDDING);
    check_head(t, 75, 517, TENON_ROLE_LINEAR);
    check_head(t, 256, 512, TENON_ROLE_LINEAR);
}

static void ffn_shapes(trial *t)
{
    check(t, (product_spec){128, .ffn_size = 256, ADDED_AND_NORMED, .row_counts = many_rows});
    check(t, (product_spec){72, .ffn_size = 200, NORMED, .has_bias = true});
    check(t, (product_spec){37, .ffn_size = 101, ADDED_AND_NORMED, .has_bias = true});
    check(t, (product_spec){264, .ffn_size = 1032, PLAIN, .row_counts = decode_rows});
    check(t, (product_spec){64, .ffn_size = 136, NORMED, .row_counts = prefill_rows});
}

static void layer_norm(trial *t)
{
    linear_operand(t);
    check_head(t, 136, 515, TENON_ROLE_EMBEDDING);
    check(t, (product_spec){72, .ffn_size = 104, ADDED_AND_NORMED});
}

static void ungated(trial *t)
{
    for (tenon_nonlinearity kind = TENON_NONLINEARITY_RELU; kind <= TENON_NONLINEARITY_GELU_TANH;
         kind++) {
        check(t, (product_spec){128, .ffn_size = 256, ADDED_AND_NORMED, .has_bias = true,
                                .nonlinearity = kind});
        check(t, (product_spec){37, .ffn_size = 101, PLAIN, .nonlinearity = kind});
    }
}

/* ---- Quantized weights ---- */

static void check_format(trial *t, test_weight_format format)
{
    const uint32_t *rows = t->target->info.is_host ? few_rows : many_rows;
    check(t, (product_spec){384, {128, 64, 64}, .row_counts = rows, .format = format});
    check(t, (product_spec){200, {131, 9, 21}, .has_bias = true, .format = format});
    check(t, (product_spec){256, {48}, .operand = ADDED_AND_NORMED, .format = format});
    check(t, (product_spec){128, .ffn_size = 160, NORMED, .format = format});
}

static void fp8_weights(trial *t)
{
    const tenon_dtype fp8 = TENON_DTYPE_FP8_E4M3FN;
    const test_weight_format formats[] = {
        {fp8, WHOLE, WHOLE, .input_scaling = TENON_INPUT_WIDE},
        {fp8, WHOLE, WHOLE, .input_scaling = TENON_INPUT_STATIC},
        {fp8, WHOLE, WHOLE, .input_scaling = TENON_INPUT_PER_ROW},
        {fp8, 1, WHOLE, .input_scaling = TENON_INPUT_WIDE},
        {fp8, 1, WHOLE, .input_scaling = TENON_INPUT_STATIC},
        {fp8, 1, WHOLE, .input_scaling = TENON_INPUT_PER_ROW},
        {fp8, 128, 128, .input_scaling = TENON_INPUT_WIDE},
        {fp8, 128, 128, .input_scaling = TENON_INPUT_PER_GROUP},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++)
        if (!t->quick || i % 3 == 1)
            check_format(t, formats[i]);
    check(t, (product_spec){4096, {72}, .row_counts = decode_rows, .format = formats[5]});
    check(t, (product_spec){37, {19}, .format = formats[5]});
}

static void integer_weights(trial *t)
{
    const tenon_dtype four = TENON_DTYPE_UINT4, eight = TENON_DTYPE_UINT8;
    const test_weight_format formats[] = {
        {four, 1, 128, .has_zeros = false},
        {four, 1, 32, .has_zeros = true, .shuffled = true},
        {four, 1, 64, .has_zeros = true},
        {four, 1, WHOLE, .has_zeros = false},
        {eight, 1, 128, .has_zeros = false, .shuffled = true},
        {four, 1, 48, .has_zeros = true},
        {eight, 1, 16, .has_zeros = true},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++)
        if (!t->quick || i % 3 == 1)
            check_format(t, formats[i]);
    check(t, (product_spec){4096, {72}, .row_counts = decode_rows, .format = formats[0]});
    check(t, (product_spec){37, {19}, .format = formats[1]});
}

/* ---- Experts ---- */

static void check_routed(trial *t, test_weight_format format)
{
    check(t, (product_spec){128, .ffn_size = 128, ADDED_AND_NORMED, .row_counts = many_rows,
                            .format = format, .expert_count = 8, 2, .renormalize = true});
    check(t, (product_spec){72, .ffn_size = 40, NORMED, .format = format, .expert_count = 60, 4});
    check(t, (product_spec){37, .ffn_size = 51, PLAIN, .format = format, .expert_count = 3, 1});
}

static void routed(trial *t)
{
    check_routed(t, (test_weight_format){0});
}

static void routed_fp8(trial *t)
{
    const tenon_dtype fp8 = TENON_DTYPE_FP8_E4M3FN;
    check_routed(t, (test_weight_format){fp8, WHOLE, WHOLE, .input_scaling = TENON_INPUT_STATIC});
    check_routed(t, (test_weight_format){fp8, 1, WHOLE, .input_scaling = TENON_INPUT_WIDE});
    check_routed(t, (test_weight_format){fp8, 128, 128, .input_scaling = TENON_INPUT_PER_GROUP});
}

static void routed_integers(trial *t)
{
    check_routed(t, (test_weight_format){TENON_DTYPE_UINT4, 1, 32, .has_zeros = true});
}

const conform_case gemm_cases[] = {
    CONFORM_CASE("linear.shapes", linear_shapes, SPREAD_DTYPES, SPREAD_DTYPES),
    CONFORM_CASE("linear.large", linear_large, SPREAD_DTYPES, SPREAD_ONCE),
    CONFORM_CASE("linear.operand", linear_operand, SPREAD_DTYPES, SPREAD_DTYPES),
    CONFORM_CASE("linear.outputs", linear_outputs, SPREAD_DTYPES, SPREAD_DTYPES),
    CONFORM_CASE("ffn.shapes", ffn_shapes, SPREAD_DTYPES, SPREAD_DTYPES),
    CONFORM_CASE("linear.layer_norm", layer_norm, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = TENON_FEATURE_LAYER_NORM),
    CONFORM_CASE("ffn.ungated", ungated, SPREAD_DTYPES, SPREAD_DTYPES,
                 .features = TENON_FEATURE_UNGATED_FFN),
    CONFORM_CASE("weights.fp8", fp8_weights, SPREAD_DTYPES, SPREAD_DTYPES,
                 .features = TENON_FEATURE_FP8_WEIGHTS),
    CONFORM_CASE("weights.integer", integer_weights, SPREAD_DTYPES, SPREAD_DTYPES,
                 .features = TENON_FEATURE_INTEGER_WEIGHTS),
    CONFORM_CASE("routed.unquantized", routed, SPREAD_DTYPES, SPREAD_DTYPES,
                 .features = TENON_FEATURE_ROUTED_FFN),
    CONFORM_CASE("routed.shared_expert", routed, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = TENON_FEATURE_ROUTED_FFN | TENON_FEATURE_SHARED_EXPERT),
    CONFORM_CASE("routed.fp8", routed_fp8, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = TENON_FEATURE_ROUTED_FFN | TENON_FEATURE_FP8_WEIGHTS),
    CONFORM_CASE("routed.integer", routed_integers, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = TENON_FEATURE_ROUTED_FFN | TENON_FEATURE_INTEGER_WEIGHTS),
    {0},
};
