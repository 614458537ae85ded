/* The kernels in plain C. Loops over a panel's lanes have a fixed length, so that compilers turn
 * them into whatever vectors the baseline of the processor has. */
#include "kernels.h"
#include "number.h"

typedef float panel_step[PANEL_WIDTH];

SPECIALIZED void widen(tenon_dtype dtype, const panel_product *product, size_t panel,
                       panel_step *restrict wide)
{
    uint8_t zeros[PANEL_WIDTH] = {0};
    if (number_is_integer(dtype))
        memcpy(zeros, product->zeros + panel * PANEL_WIDTH, sizeof zeros);

    for (size_t k = 0; k < product->depth; k++) {
        const uint8_t *step = product->panels[panel] + k * product->step_bytes;
        if (dtype == TENON_DTYPE_UINT4) {
            for (size_t lane = 0; lane < PANEL_WIDTH / 2; lane++) {
                const size_t upper = lane + PANEL_WIDTH / 2;
                wide[k][lane] = (float)((step[lane] & 0xF) - zeros[lane]);
                wide[k][upper] = (float)((step[lane] >> 4) - zeros[upper]);
            }
        } else {
            for (size_t lane = 0; lane < PANEL_WIDTH; lane++)
                wide[k][lane] = dtype == TENON_DTYPE_UINT8 ? (float)(step[lane] - zeros[lane])
                                                           : number_load(dtype, step, lane);
        }
    }
}

SPECIALIZED void multiply_rows(size_t row_count, const panel_product *product, size_t first_row,
                               size_t panel, panel_step *wide)
{
    const float *input = product->input + first_row * product->input_stride;
    panel_step sums[2] = {{0}};
    for (size_t k = 0; k < product->depth; k++) {
#pragma GCC unroll 2
        for (size_t row = 0; row < row_count; row++) {
#pragma GCC unroll 16
            for (size_t lane = 0; lane < PANEL_WIDTH; lane++)
                sums[row][lane] += input[row * product->input_stride + k] * wide[k][lane];
        }
    }
    for (size_t row = 0; row < row_count; row++) {
        float *output = product->output + (first_row + row) * product->output_stride;
        for (size_t lane = 0; lane < PANEL_WIDTH; lane++) {
            const size_t column = panel * PANEL_WIDTH + lane;
            const float scale = product->scales ? product->scales[column] : 1;
            output[column] = sums[row][lane] * scale + (product->accumulate ? output[column] : 0);
        }
    }
}

static void multiply(const panel_product *product)
{
    _Alignas(CACHE_LINE_BYTES) panel_step wide[MAX_DEPTH];
    for (size_t panel = 0; panel < product->panel_count; panel++) {
        FOR_DTYPE(product->dtype, widen, product, panel, wide);
        size_t row = 0;
        for (; row + 2 <= product->rows; row += 2)
            multiply_rows(2, product, row, panel, wide);
        if (row < product->rows)
            multiply_rows(1, product, row, panel, wide);
    }
}

static float maximum(const float *values, size_t count)
{
    float largest = values[0];
    for (size_t i = 1; i < count; i++)
        largest = MAX(largest, values[i]);
    return largest;
}

static double sum_squares(const float *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)values[i] * values[i];
    return sum;
}

static double exponentiate(float *output, const float *input, float largest, float scale,
                           size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        output[i] = expf((input[i] - largest) * scale);
        sum += output[i];
    }
    return sum;
}

static void gate(float *output, const float *gates, const float *up, size_t count)
{
    for (size_t i = 0; i < count; i++)
        output[i] = gates[i] / (1 + expf(-gates[i])) * up[i];
}

static void activate(float *output, const float *input, tenon_nonlinearity kind, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const float x = input[i];
        if (kind == TENON_NONLINEARITY_RELU)
            output[i] = x < 0 ? 0 : x;
        else if (kind == TENON_NONLINEARITY_GELU)
            output[i] = x / 2 * erfcf(-x * (float)M_SQRT1_2);
        else
            output[i] = x / (1 + expf(-GELU_SLOPE * x * (1 + GELU_CUBIC * x * x)));
    }
}

static void scale_by(float *output, const float *input, float scale, size_t count)
{
    for (size_t i = 0; i < count; i++)
        output[i] = input[i] * scale;
}

static void weigh(float *output, const float *input, float scale, const float *weights,
                  size_t count)
{
    for (size_t i = 0; i < count; i++)
        output[i] = input[i] * scale * weights[i];
}

static void mix(float *output, const float *left, float left_scale, const float *right,
                float right_scale, size_t count)
{
    for (size_t i = 0; i < count; i++)
        output[i] = left[i] * left_scale + right[i] * right_scale;
}

static void rotate(float *head, const float *rotation, size_t half)
{
    const float *cosines = rotation, *sines = rotation + half;
    for (size_t i = 0; i < half; i++) {
        const float first = head[i], second = head[half + i];
        head[i] = first * cosines[i] - second * sines[i];
        head[half + i] = second * cosines[i] + first * sines[i];
    }
}

const cpu_kernels *kernels_portable(void)
{
    static const cpu_kernels kernels = {
        .name = "portable",
        .multiply = multiply,
        .maximum = maximum,
        .sum_squares = sum_squares,
        .exponentiate = exponentiate,
        .gate = gate,
        .activate = activate,
        .scale = scale_by,
        .weigh = weigh,
        .mix = mix,
        .rotate = rotate,
    };
    return &kernels;
}
