/* The sweeps. Their sizes are cheap for the reference, yet take the CUDA plugins through each
 * tiling that real models get: tests/plugins/test_cuda_sweeps.c names any that is left out. */
#include "conform/cases.h"

#include "conform/product_check.h"
#include "conform/sweep.h"

#define FP8 TENON_DTYPE_FP8_E4M3FN
#define WHOLE TEST_WEIGHT_WHOLE

enum {
    MAX_ROW_COUNTS = 80, /* enough for 2,048 rows */
};

static const sweep_size unquantized_sizes[] = {{384, 1040, 64}, {384, 17296, 64}, {0}};
static const sweep_size fp8_sizes[] = {
    {384, 1680, 1920},
    {384, 2576, 1664},
    {384, 8592, 320},
    {640, 272, 184},
    {384, 19856, 72},
    {384, 6544, 72},
    {0},
};
static const sweep_size block_sizes[] = {
    {384, 1680, 1792}, {384, 17296, 136}, {384, 8592, 88}, {0}};
static const sweep_size widened_sizes[] = {{384, 1040, 1920}, {384, 272, 1536}, {0}};

const sweep sweeps[SWEEP_KINDS] = {
    [SWEEP_UNQUANTIZED] = {{0}, unquantized_sizes},
    [SWEEP_FP8_BY_ROW] = {{FP8, 1, WHOLE, .input_scaling = TENON_INPUT_PER_ROW}, fp8_sizes},
    [SWEEP_FP8_STATIC] = {{FP8, WHOLE, WHOLE, .input_scaling = TENON_INPUT_STATIC,
                           .has_one_input_scale = true},
                          fp8_sizes},
    [SWEEP_FP8_BLOCKS] = {{FP8, 128, 128, .input_scaling = TENON_INPUT_PER_GROUP}, block_sizes},
    [SWEEP_FP8_WIDE_INPUT] = {{FP8, 1, WHOLE, .input_scaling = TENON_INPUT_WIDE}, widened_sizes},
    [SWEEP_4_BITS] = {{TENON_DTYPE_UINT4, 1, 128, .has_zeros = true}, widened_sizes},
    [SWEEP_8_BITS] = {{TENON_DTYPE_UINT8, 1, 128, .has_zeros = false}, widened_sizes},
};

static void check_size(trial *t, test_weight_format format, sweep_size size)
{
    uint32_t counts[MAX_ROW_COUNTS + 1] = {0};
    for (uint32_t i = 0, rows = 1; i < MAX_ROW_COUNTS && rows <= size.most_rows;
         rows = sweep_next_rows(rows))
        counts[i++] = rows;
    product_check(
        t, (product_spec){size.columns, {size.width}, .row_counts = counts, .format = format});
    product_check(t, (product_spec){size.columns, .ffn_size = sweep_ffn_size(size), NORMED,
                                    .row_counts = counts, .format = format});
}

static void check_sweep(trial *t, sweep_kind kind)
{
    if (trial_stays_small(t))
        check_size(t, sweeps[kind].format, (sweep_size){384, 80, 64});
    else
        for (const sweep_size *size = sweeps[kind].sizes; size->columns; size++)
            check_size(t, sweeps[kind].format, *size);
}

static void unquantized(trial *t)
{
    check_sweep(t, SWEEP_UNQUANTIZED);
}

static void fp8_by_row(trial *t)
{
    check_sweep(t, SWEEP_FP8_BY_ROW);
}

static void fp8_static(trial *t)
{
    check_sweep(t, SWEEP_FP8_STATIC);
}

static void fp8_others(trial *t)
{
    check_sweep(t, SWEEP_FP8_BLOCKS);
    check_sweep(t, SWEEP_FP8_WIDE_INPUT);
}

static void integer(trial *t)
{
    check_sweep(t, SWEEP_4_BITS);
    check_sweep(t, SWEEP_8_BITS);
}

const conform_case sweep_cases[] = {
    CONFORM_CASE("sweep.unquantized", unquantized, SPREAD_DTYPES, SPREAD_ONCE),
    CONFORM_CASE("sweep.fp8_by_row", fp8_by_row, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = TENON_FEATURE_FP8_WEIGHTS),
    CONFORM_CASE("sweep.fp8_static", fp8_static, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = TENON_FEATURE_FP8_WEIGHTS),
    CONFORM_CASE("sweep.fp8_others", fp8_others, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = TENON_FEATURE_FP8_WEIGHTS),
    CONFORM_CASE("sweep.integer", integer, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = TENON_FEATURE_INTEGER_WEIGHTS),
    {0},
};
