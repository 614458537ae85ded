/* A product's input: the norm or nonlinearity before it, then its order and rounding to FP8. */
#pragma once

#include "numbers.h"

/* Half of E4M3FN's 448. With twice the scale, the codes are those that an NVIDIA GPU would have. */
constexpr float FP8_INPUT_LIMIT = 224;
constexpr uint32_t BLOCK_COLUMNS = BLOCK_THREADS * VECTOR_HALVES;

DEVICE uint32_t first_column()
{
    return thread_index() * VECTOR_HALVES;
}

DEVICE uint32_t padded(uint32_t width)
{
    return (width + VECTOR_HALVES - 1) / VECTOR_HALVES * VECTOR_HALVES;
}

DEVICE float sum_of(floats8 x)
{
    const floats4 pairs = x.lo + x.hi;
    return pairs.x + pairs.y + pairs.z + pairs.w;
}

DEVICE void normalize(const operand_params &p, uint16_t *row, const uint16_t *addend,
                      uint16_t *result)
{
    float sum = 0;
    for (uint32_t at = first_column(); at < p.width; at += BLOCK_COLUMNS) {
        if (addend)
            store_halves(p.dtype, row + at,
                         load_halves(p.dtype, row + at) + load_halves(p.dtype, addend + at));
        const floats8 x = load_halves(p.dtype, row + at);
        sum += sum_of(p.centered ? x : x * x);
    }
    float mean = 0;
    if (p.centered) {
        mean = block_sum(sum) / p.width;
        sum = 0;
        for (uint32_t at = first_column(); at < p.width; at += BLOCK_COLUMNS) {
            const floats8 x = without_padding(load_halves(p.dtype, row + at) - mean, at, p.width);
            sum += sum_of(x * x);
        }
    }
    const float factor = __builtin_amdgcn_rsqf(block_sum(sum) / p.width + p.epsilon);
    for (uint32_t at = first_column(); at < p.width; at += BLOCK_COLUMNS) {
        floats8 x = (load_halves(p.dtype, row + at) - mean) * factor;
        x *= load_halves(p.dtype, p.gains + at);
        if (p.shifts)
            x += load_halves(p.dtype, p.shifts + at);
        store_halves(p.dtype, result + at, x);
    }
}

/* From erfc by Abramowitz and Stegun's 7.1.26, which is within 1.5e-7. */
DEVICE float normal_distribution(float x)
{
    const float z = __builtin_fabsf(x) * 0.70710678F, t = 1 / (1 + 0.3275911F * z);
    const float series =
        0.254829592F +
        t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F)));
    const float tail = 0.5F * t * series * power_of_two(-z * z * LOG2_E);
    return x < 0 ? tail : 1 - tail;
}

DEVICE float apply(tenon_nonlinearity kind, float x)
{
    switch (kind) {
    case TENON_NONLINEARITY_SWIGLU:
        return x * sigmoid(x);
    case TENON_NONLINEARITY_RELU:
        return x < 0 ? 0 : x;
    case TENON_NONLINEARITY_GELU:
        return x * normal_distribution(x);
    default: /* (1 + tanh(y)) / 2 is sigmoid(2 y) */
        return x * sigmoid(1.59576912F * (x + 0.044715F * x * x * x));
    }
}

DEVICE void activate(const operand_params &p, uint16_t *row)
{
    for (uint32_t at = first_column(); at < p.width; at += BLOCK_COLUMNS) {
        floats8 x = load_halves(p.dtype, row + at);
        UNROLLED
        for (uint32_t i = 0; i < VECTOR_HALVES; i++)
            x[i] = apply(p.nonlinearity, x[i]);
        if (p.nonlinearity == TENON_NONLINEARITY_SWIGLU)
            x *= load_halves(p.dtype, row + padded(p.width) + at);
        store_halves(p.dtype, row + at, without_padding(x, at, p.width));
    }
}

DEVICE floats8 in_order(const operand_params &p, const uint16_t *row, const uint32_t *order,
                        uint32_t at)
{
    if (!order)
        return at < p.width ? load_halves(p.dtype, row + at) : 0;
    const auto columns = *reinterpret_cast<const vec<uint32_t, 8> *>(order + at);
    vec<uint16_t, 8> halves;
    UNROLLED
    for (uint32_t i = 0; i < VECTOR_HALVES; i++)
        halves[i] = columns[i] == NO_INDEX ? 0 : row[columns[i]];
    return from_halves<8>(p.dtype, halves);
}

DEVICE float largest_of(floats8 x, float largest)
{
    UNROLLED
    for (uint32_t i = 0; i < VECTOR_HALVES; i++)
        largest = greater(__builtin_fabsf(x[i]), largest);
    return largest;
}

DEVICE float scale_for(float largest)
{
    return greater(largest / FP8_INPUT_LIMIT, __FLT_MIN__);
}

DEVICE void quantize(const operand_params &p, const uint16_t *row, uint32_t expert, uint64_t place)
{
    const bool by_step = p.scaling == TENON_INPUT_PER_GROUP;
    float scale = p.scaling == TENON_INPUT_STATIC ? 2 * p.static_scales[expert] : 0;
    if (p.scaling == TENON_INPUT_PER_ROW) {
        for (uint32_t at = first_column(); at < p.width; at += BLOCK_COLUMNS)
            scale = largest_of(load_halves(p.dtype, row + at), scale);
        scale = scale_for(block_max(scale));
    }
    if (!by_step && thread_index() == 0)
        p.scales[place] = scale;

    for (uint32_t start = 0; start < p.depth; start += BLOCK_COLUMNS) {
        const uint32_t at = start + first_column();
        const floats8 x = in_order(p, row, nullptr, at);
        if (by_step)
            scale = scale_for(wave_max(largest_of(x, 0), 1, STEP_COLUMNS / VECTOR_HALVES));
        if (at >= p.depth)
            continue;
        if (by_step && at % STEP_COLUMNS == 0)
            p.scales[(place * p.depth + at) / STEP_COLUMNS] = scale;
        vec<uint16_t, 4> codes;
        UNROLLED
        for (uint32_t i = 0; i < 4; i++)
            codes[i] = to_fp8(E4M3, saturate(x[2 * i] / scale, FP8_INPUT_LIMIT),
                              saturate(x[2 * i + 1] / scale, FP8_INPUT_LIMIT));
        *reinterpret_cast<vec<uint16_t, 4> *>(p.staged + place * p.depth + at) = codes;
    }
}

KERNEL(prepare_operand, BLOCK_THREADS, operand_params)
{
    const uint32_t source = p.sources ? p.sources[block_x()] : block_x() / p.fan_out;
    const uint32_t expert = p.choices ? p.choices[block_x()] : 0;
    if (source == NO_INDEX || expert == NO_INDEX)
        return;
    uint16_t *row = p.input + uint64_t{source} * p.stride;
    if (p.activates)
        activate(p, row);
    if (p.gains) {
        uint16_t *normed = p.normed + uint64_t{block_x()} * p.stride;
        normalize(p, row, p.addend ? p.addend + uint64_t{source} * p.stride : nullptr, normed);
        row = normed;
    }
    if (!p.staged)
        return;

    const uint64_t place = p.choices ? p.places[block_x()] : block_x();
    if (p.scaling != TENON_INPUT_WIDE)
        return quantize(p, row, expert, place);
    block_barrier(); /* an order reads what other threads wrote */
    const uint32_t *order = p.order ? p.order + uint64_t{expert} * p.depth : nullptr;
    uint16_t *staged = reinterpret_cast<uint16_t *>(p.staged) + place * p.depth;
    for (uint32_t at = first_column(); at < p.depth; at += BLOCK_COLUMNS)
        store_halves(p.dtype, staged + at, in_order(p, row, order, at));
}
