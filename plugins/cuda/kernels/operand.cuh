/* Everything between two products, in one pass over a row that is held in shared memory: the
 * residual sum or the nonlinearity, the norm, and then reordering or rounding to FP8. */
#pragma once

#include "nonlinear.cuh"
#include "product_params.h"
#include "reduce.cuh"

struct operand_row {
    const operand_params &p;
    uint4 *held; /* a thread touches only its own vectors, until columns are reordered */
    uint32_t vector_count;

    DEVICE vector get(uint32_t i) const
    {
        return vector::unpack(p.dtype, held[i]);
    }

    /* Returns it as held: rounded, and zero beyond the width. */
    DEVICE vector put(uint32_t i, vector x) const
    {
        if (i + 1 == vector_count)
            for (uint32_t j = 0; j < VECTOR_HALVES; j++)
                x.at[j] = i * VECTOR_HALVES + j < p.width ? x.at[j] : 0;
        const uint4 bits = x.pack(p.dtype);
        held[i] = bits;
        return vector::unpack(p.dtype, bits);
    }

    DEVICE vector read(uint64_t row, uint32_t i) const
    {
        const bool is_gated = p.applies_nonlinearity && p.nonlinearity == TENON_NONLINEARITY_SWIGLU;
        const uint64_t at = row * p.input_stride + (is_gated ? 2 * i : i) * VECTOR_HALVES;
        vector x = vector::load(p.dtype, p.input + at);
        if (is_gated) {
            const vector up = vector::load(p.dtype, p.input + at + VECTOR_HALVES);
            for (int j = 0; j < VECTOR_HALVES; j++)
                x.at[j] = gated(x.at[j], up.at[j]);
        } else if (p.applies_nonlinearity) {
            for (float &value : x.at)
                value = ungated(p.nonlinearity, value);
        } else if (p.addend) {
            const vector addend = vector::load(p.dtype, p.addend + at);
            for (int j = 0; j < VECTOR_HALVES; j++)
                x.at[j] += addend.at[j];
            x.store(p.dtype, p.input + at);
        }
        return x;
    }

    /* Replaces `squares`, this thread's share, with those about the mean that it returns. */
    DEVICE float center(float &squares) const
    {
        float sum = 0;
        for (uint32_t i = threadIdx.x; i < vector_count; i += blockDim.x)
            for (float x : get(i).at)
                sum += x;
        const float mean = reduce_block(sum, add{}) / p.width;
        squares = 0;
        for (uint32_t i = threadIdx.x; i < vector_count; i += blockDim.x) {
            const vector x = get(i);
            for (uint32_t j = 0; j < VECTOR_HALVES; j++)
                squares +=
                    i * VECTOR_HALVES + j < p.width ? (x.at[j] - mean) * (x.at[j] - mean) : 0;
        }
        return mean;
    }

    /* Returns the largest magnitude among this thread's results. */
    DEVICE float normalize(float squares, uint4 first_gains) const
    {
        const float mean = p.centered ? center(squares) : 0;
        const float factor = rsqrtf(reduce_block(squares, add{}) / p.width + p.epsilon);
        float largest = 0;
        for (uint32_t i = threadIdx.x; i < vector_count; i += blockDim.x) {
            vector x = get(i);
            const vector gains = i == threadIdx.x
                                     ? vector::unpack(p.dtype, first_gains)
                                     : vector::load(p.dtype, p.gains + i * VECTOR_HALVES);
            const vector shifts =
                p.shifts ? vector::load(p.dtype, p.shifts + i * VECTOR_HALVES) : vector{};
            for (int j = 0; j < VECTOR_HALVES; j++)
                x.at[j] = fmaf((x.at[j] - mean) * factor, gains.at[j], shifts.at[j]);
            largest = fmaxf(largest, put(i, x).largest_magnitude());
        }
        return largest;
    }

    DEVICE void write_halves(uint64_t row, uint32_t expert) const
    {
        uint16_t *output = static_cast<uint16_t *>(p.output) + row * p.output_stride;
        if (!p.order) {
            for (uint32_t i = threadIdx.x; i < vector_count; i += blockDim.x)
                reinterpret_cast<uint4 *>(output)[i] = held[i];
            return;
        }
        __syncthreads();
        const uint2 *order =
            reinterpret_cast<const uint2 *>(p.order + uint64_t{expert} * p.output_stride);
        const auto take = [&](uint32_t column) -> uint32_t {
            return column == NO_INDEX ? 0 : reinterpret_cast<const uint16_t *>(held)[column];
        };
#pragma unroll 4
        for (uint32_t i = threadIdx.x; i < p.output_stride / 2; i += blockDim.x) {
            const uint2 columns = __ldg(order + i);
            reinterpret_cast<uint32_t *>(output)[i] = take(columns.x) | take(columns.y) << 16;
        }
    }

    DEVICE static float scale_for(float largest)
    {
        return fmaxf(largest / largest_finite(TENON_DTYPE_FP8_E4M3FN), 0x1p-100f);
    }

    DEVICE void write_fp8(uint64_t row, uint32_t expert, float largest) const
    {
        constexpr uint32_t GROUP_LANES = SCALE_GROUP_COLUMNS / VECTOR_HALVES;
        const bool by_group = p.scaling == TENON_INPUT_PER_GROUP;
        float scale = p.scaling == TENON_INPUT_STATIC ? p.static_scales[expert]
                      : by_group                      ? 1
                                                      : scale_for(reduce_block(largest, larger{}));
        if (!by_group && threadIdx.x == 0)
            p.scales[row] = scale;

        uint2 *output = static_cast<uint2 *>(p.output) + row * (p.output_stride / VECTOR_HALVES);
        const uint32_t count = p.output_stride / VECTOR_HALVES;
        for (uint32_t i = threadIdx.x; i - lane_index() < count; i += blockDim.x) {
            vector x = i < vector_count ? get(i) : vector{};
            if (by_group) {
                scale = scale_for(reduce_lanes<GROUP_LANES>(x.largest_magnitude(), larger{}));
                if (i % GROUP_LANES == 0 && i < count)
                    p.scales[i / GROUP_LANES * p.scale_stride + row] = scale;
            }
            /* One correction makes the product with the inverse round as a division would. */
            const float inverse = __frcp_rn(scale);
            for (float &value : x.at) {
                const float quotient = value * inverse;
                value = fmaf(fmaf(-quotient, scale, value), inverse, quotient);
            }
            if (i < count)
                output[i] = narrow<TENON_DTYPE_FP8_E4M3FN>(x);
        }
    }
};

extern "C" __global__ void __launch_bounds__(1024)
    prepare_operand(const __grid_constant__ operand_params p)
{
    extern __shared__ uint4 held[];
    const operand_row row = {p, held, (p.width + VECTOR_HALVES - 1) / VECTOR_HALVES};

    let_next_kernel_start();
    const uint4 first_gains = p.gains && threadIdx.x < row.vector_count
                                  ? reinterpret_cast<const uint4 *>(p.gains)[threadIdx.x]
                                  : uint4{};
    await_earlier_kernels();
    const uint32_t expert = p.choices ? p.choices[blockIdx.x] : 0;
    const uint32_t target = p.choices ? p.positions[blockIdx.x] : blockIdx.x;
    const uint32_t source = p.gather    ? p.gather[blockIdx.x]
                            : p.fan_out ? blockIdx.x / p.fan_out
                                        : target;
    if (source == NO_INDEX || expert == NO_INDEX)
        return;

    float squares = 0, largest = 0;
    for (uint32_t i = threadIdx.x; i < row.vector_count; i += blockDim.x) {
        const vector x = row.put(i, row.read(source, i));
        squares += x.sum_of_squares();
        largest = fmaxf(largest, x.largest_magnitude());
    }
    if (p.gains)
        largest = row.normalize(squares, first_gains);
    if (p.scaling == TENON_INPUT_WIDE)
        row.write_halves(target, expert);
    else
        row.write_fp8(target, expert, largest);
}
