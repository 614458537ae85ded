/* Kernels that work row by row, and wait on memory. They branch on the dtype as they run. */
#pragma once

#include "numbers.cuh"
#include "reduce.cuh"

/* One block a row. Serves loading and checks, not steps. */
extern "C" __global__ void convert_rows(const convert_params p)
{
    await_earlier_kernels();
    const uint64_t number = p.first_row + blockIdx.x;
    const uint64_t row = p.period ? number / 8 * p.period + number % 8 : number;
    for (uint32_t column = threadIdx.x; column < p.columns; column += blockDim.x) {
        const uint64_t from = uint64_t{blockIdx.x} * p.columns + column;
        const uint64_t to = row * p.target_stride + column;
        const float value =
            p.source_dtype == TENON_DTYPE_FLOAT32
                ? static_cast<const float *>(p.source)[from]
                : unpack_half(p.source_dtype, static_cast<const uint16_t *>(p.source)[from]);
        if (p.target_dtype == TENON_DTYPE_FLOAT32)
            static_cast<float *>(p.target)[to] = value;
        else
            static_cast<uint16_t *>(p.target)[to] = pack_half(p.target_dtype, value);
    }
}

/* One block a row. */
extern "C" __global__ void embed(const embed_params p)
{
    let_next_kernel_start();
    const int32_t given = p.rows[blockIdx.x].token;
    await_earlier_kernels();
    const uint64_t token = given >= 0 ? given : p.last_tokens[-1 - given];
    const uint4 *source = reinterpret_cast<const uint4 *>(p.table + token * p.stride);
    uint4 *target = reinterpret_cast<uint4 *>(p.output + uint64_t{blockIdx.x} * p.stride);
    for (uint32_t i = threadIdx.x; i < p.stride / VECTOR_HALVES; i += blockDim.x)
        target[i] = source[i];
}

/* One block a row. A thread's first vector stays in registers; most rows have no second. */
extern "C" __global__ void __launch_bounds__(1024) add_and_norm(const norm_params p)
{
    const uint32_t first = threadIdx.x * VECTOR_HALVES, step = blockDim.x * VECTOR_HALVES;

    let_next_kernel_start();
    const uint32_t row = p.gather ? p.gather[blockIdx.x] : blockIdx.x;
    const vector first_gain = first < p.stride ? vector::load(p.dtype, p.weight + first) : vector{};
    await_earlier_kernels();
    if (row == NO_INDEX)
        return;

    uint16_t *input = p.input + uint64_t{row} * p.stride;
    vector first_sum = {};
    float squares = 0;
    for (uint32_t column = first; column < p.stride; column += step) {
        vector x = vector::load(p.dtype, input + column);
        if (p.addend) {
            const vector addend =
                vector::load(p.dtype, p.addend + uint64_t{row} * p.stride + column);
            for (int i = 0; i < VECTOR_HALVES; i++)
                x.at[i] += addend.at[i];
            x.store(p.dtype, input + column);
            x = vector::unpack(p.dtype, x.pack(p.dtype));
        }
        squares += x.sum_of_squares();
        if (column == first)
            first_sum = x;
    }

    const float factor = rsqrtf(reduce_block(squares, add{}) / p.width + p.epsilon);
    for (uint32_t column = first; column < p.stride; column += step) {
        vector x = column == first ? first_sum : vector::load(p.dtype, input + column);
        const vector gain = column == first ? first_gain : vector::load(p.dtype, p.weight + column);
        for (int i = 0; i < VECTOR_HALVES; i++)
            x.at[i] *= factor * gain.at[i];
        x.store(p.dtype, p.output + uint64_t{blockIdx.x} * p.stride + column);
    }
}

DEVICE float gated(float gate, float up)
{
    return __fdividef(gate, 1 + __expf(-gate)) * up;
}

/* One thread a vector. */
extern "C" __global__ void swiglu(const swiglu_params p)
{
    let_next_kernel_start();
    await_earlier_kernels();
    const uint64_t index = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (index >= p.vector_count)
        return;
    vector x = vector::load(p.dtype, p.gate_up + 2 * index * VECTOR_HALVES);
    const vector up = vector::load(p.dtype, p.gate_up + (2 * index + 1) * VECTOR_HALVES);
    for (int i = 0; i < VECTOR_HALVES; i++)
        x.at[i] = gated(x.at[i], up.at[i]);
    x.store(p.dtype, p.output + index * VECTOR_HALVES);
}
