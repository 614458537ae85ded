/* The panel product in each instruction set that this processor has, in every shape of block.
 * The numbers are small integers, so every type holds them and every sum is exact. */
#include "base/random.h"
#include "base/testing.h"
#include "cpu/kernels.h"
#include "cpu/number.h"

enum {
    MAX_ROWS = 14,
    MAX_PANELS = 7,
    DEPTH = 5,
    WIDTH = MAX_PANELS * PANEL_WIDTH,
};

typedef struct operands {
    uint8_t panels[MAX_PANELS][DEPTH][PANEL_WIDTH * sizeof(float)], zeros[WIDTH];
    float scales[WIDTH], input[MAX_ROWS][DEPTH];
    double expected[MAX_ROWS][WIDTH];
} operands;

static void store_weight(tenon_dtype dtype, uint8_t *step, size_t lane, int32_t weight,
                         uint8_t zero)
{
    if (dtype == TENON_DTYPE_UINT4)
        step[lane % 8] |= (uint8_t)((weight + zero) << (lane / 8 * 4));
    else if (dtype == TENON_DTYPE_UINT8)
        step[lane] = (uint8_t)(weight + zero);
    else
        number_store_code(dtype, step, lane, number_encode(dtype, (float)weight));
}

static operands make_operands(tenon_dtype dtype)
{
    random_stream stream = {.seed = dtype};
    operands made = {0};
    for (size_t row = 0; row < MAX_ROWS; row++)
        for (size_t k = 0; k < DEPTH; k++)
            made.input[row][k] = (float)random_below(&stream, 101) - 50;
    for (size_t column = 0; column < WIDTH; column++) {
        made.scales[column] = (float)random_below(&stream, 9) + 1;
        made.zeros[column] =
            (uint8_t)(4 + random_below(&stream, dtype == TENON_DTYPE_UINT4 ? 8 : 248));
        for (size_t k = 0; k < DEPTH; k++) {
            const int32_t weight = (int32_t)random_below(&stream, 9) - 4;
            store_weight(dtype, made.panels[column / PANEL_WIDTH][k], column % PANEL_WIDTH, weight,
                         made.zeros[column]);
            for (size_t row = 0; row < MAX_ROWS; row++)
                made.expected[row][column] +=
                    (double)made.input[row][k] * weight * made.scales[column];
        }
    }
    return made;
}

static void check_shape(const cpu_kernels *kernels, tenon_dtype dtype, const operands *given,
                        uint32_t rows, uint32_t panel_count)
{
    float output[MAX_ROWS][WIDTH];
    const uint8_t *panels[MAX_PANELS];
    for (size_t i = 0; i < MAX_PANELS; i++)
        panels[i] = (const uint8_t *)&given->panels[i];
    memset(output, 0xFF, sizeof output); /* NaN */
    panel_product product = {
        .dtype = dtype,
        .rows = rows,
        .panel_count = panel_count,
        .depth = DEPTH,
        .panels = panels,
        .step_bytes = sizeof **given->panels,
        .scales = given->scales,
        .zeros = given->zeros,
        .input = (const float *)given->input,
        .input_stride = DEPTH,
        .output = (float *)output,
        .output_stride = WIDTH,
    };
    kernels->multiply(&product);
    product.accumulate = true;
    kernels->multiply(&product);
    for (size_t row = 0; row < MAX_ROWS; row++)
        for (size_t column = 0; column < WIDTH; column++) {
            const bool is_inside = row < rows && column / PANEL_WIDTH < panel_count;
            const float got = output[row][column];
            if (is_inside ? got != 2 * given->expected[row][column] : !isnan(got))
                FAIL_TEST("dtype %d, %u rows, %u panels: row %zu, column %zu is %g", (int)dtype,
                          rows, panel_count, row, column, got);
        }
}

static void check_every_shape(const cpu_kernels *kernels)
{
    if (!kernels) {
        skip();
        return;
    }
    for (tenon_dtype dtype = TENON_DTYPE_FLOAT32; dtype <= TENON_DTYPE_UINT8; dtype++) {
        const operands given = make_operands(dtype);
        for (uint32_t rows = 1; rows <= MAX_ROWS; rows++)
            for (uint32_t panel_count = 1; panel_count <= MAX_PANELS; panel_count++)
                check_shape(kernels, dtype, &given, rows, panel_count);
    }
}

static void portable_products_are_exact(void **state)
{
    (void)state;
    check_every_shape(kernels_portable());
}

static void avx2_products_are_exact(void **state)
{
    (void)state;
    check_every_shape(kernels_avx2());
}

static void avx512_products_are_exact(void **state)
{
    (void)state;
    check_every_shape(kernels_avx512());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(portable_products_are_exact),
        cmocka_unit_test(avx2_products_are_exact),
        cmocka_unit_test(avx512_products_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
