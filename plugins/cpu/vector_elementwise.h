/* The kernels that walk an array. Part of vector_kernels.h. */
#ifndef TENON_CPU_VECTOR_ELEMENTWISE_H
#define TENON_CPU_VECTOR_ELEMENTWISE_H

#include "kernels.h"

/* `left` values remain in the array; lanes past them read as `filler`. */
VECTOR SPECIALIZED floats load(const float *values, size_t left, float filler)
{
    return left >= LANES ? load_floats(values) : load_first(values, left, filler);
}

VECTOR SPECIALIZED void store(float *values, size_t left, floats vector)
{
    if (left >= LANES)
        store_floats(values, vector);
    else
        store_first(values, left, vector);
}

/* `condition` is a comparison of vectors. */
VECTOR SPECIALIZED floats choose(words condition, floats if_true, floats if_false)
{
    return (floats)((condition & (words)if_true) | (~condition & (words)if_false));
}

/* For x <= 0, as 2^n * exp(r) with |r| <= ln(2) / 2. Gives 0 rather than a subnormal number. */
VECTOR SPECIALIZED floats exponential(floats x)
{
    static const float taylor[] = {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
    const float ln2_high = (float)M_LN2, ln2_low = (float)(M_LN2 - ln2_high);

    const words n = round_to_words(x * (float)M_LOG2E);
    const floats whole = __builtin_convertvector(n, floats);
    const floats r = multiply_add(whole, splat(-ln2_low), multiply_add(whole, splat(-ln2_high), x));
    floats series = splat(1.0F / 5040);
#pragma GCC unroll 7
    for (size_t i = 0; i < sizeof taylor / sizeof *taylor; i++)
        series = multiply_add(series, r, splat(taylor[i]));
    return choose(x < -87, splat(0), series * (floats)((n + 127) << 23));
}

/* With e = exp(-|x|), it is e / (1 + e) below zero and 1 / (1 + e) above. */
VECTOR SPECIALIZED floats sigmoid(floats x)
{
    const floats e = exponential((floats)((words)x | INT32_MIN));
    return choose(x < 0, e, splat(1)) / (1 + e);
}

VECTOR static float maximum(const float *values, size_t count)
{
    floats lanes = splat(-INFINITY);
    for (size_t i = 0; i < count; i += LANES)
        lanes = larger(load(values + i, count - i, -INFINITY), lanes);
    return largest_lane(lanes);
}

VECTOR static double sum_squares(const float *values, size_t count)
{
    doubles lower = {0}, upper = {0};
    for (size_t i = 0; i < count; i += LANES) {
        const floats x = load(values + i, count - i, 0);
        lower += lower_doubles(x) * lower_doubles(x);
        upper += upper_doubles(x) * upper_doubles(x);
    }
    return sum_lanes(lower + upper);
}

VECTOR static double exponentiate(float *output, const float *input, float largest, float scale,
                                  size_t count)
{
    doubles sums = {0};
    for (size_t i = 0; i < count; i += LANES) {
        const floats y = exponential((load(input + i, count - i, -INFINITY) - largest) * scale);
        store(output + i, count - i, y);
        sums += lower_doubles(y) + upper_doubles(y);
    }
    return sum_lanes(sums);
}

VECTOR static void gate(float *output, const float *gates, const float *up, size_t count)
{
    for (size_t i = 0; i < count; i += LANES) {
        const floats x = load(gates + i, count - i, 0);
        store(output + i, count - i, x * sigmoid(x) * load(up + i, count - i, 0));
    }
}

VECTOR static void activate(float *output, const float *input, tenon_nonlinearity kind,
                            size_t count)
{
    if (kind == TENON_NONLINEARITY_GELU) { /* needs the C library's error function */
        kernels_portable()->activate(output, input, kind, count);
        return;
    }
    for (size_t i = 0; i < count; i += LANES) {
        const floats x = load(input + i, count - i, 0);
        if (kind == TENON_NONLINEARITY_RELU)
            store(output + i, count - i, larger(splat(0), x));
        else
            store(output + i, count - i, x * sigmoid(GELU_SLOPE * x * (1 + GELU_CUBIC * x * x)));
    }
}

VECTOR static void scale_by(float *output, const float *input, float scale, size_t count)
{
    for (size_t i = 0; i < count; i += LANES)
        store(output + i, count - i, load(input + i, count - i, 0) * scale);
}

VECTOR static void weigh(float *output, const float *input, float scale, const float *weights,
                         size_t count)
{
    for (size_t i = 0; i < count; i += LANES)
        store(output + i, count - i,
              load(input + i, count - i, 0) * scale * load(weights + i, count - i, 0));
}

VECTOR static void mix(float *output, const float *left, float left_scale, const float *right,
                       float right_scale, size_t count)
{
    for (size_t i = 0; i < count; i += LANES) {
        const floats scaled = load(left + i, count - i, 0) * left_scale;
        store(output + i, count - i,
              multiply_add(load(right + i, count - i, 0), splat(right_scale), scaled));
    }
}

VECTOR static void rotate(float *head, const float *rotation, size_t half)
{
    for (size_t i = 0; i < half; i += LANES) {
        const size_t left = half - i;
        const floats first = load(head + i, left, 0), second = load(head + half + i, left, 0);
        const floats cosines = load(rotation + i, left, 0),
                     sines = load(rotation + half + i, left, 0);
        store(head + i, left, first * cosines - second * sines);
        store(head + half + i, left, second * cosines + first * sines);
    }
}

#endif
