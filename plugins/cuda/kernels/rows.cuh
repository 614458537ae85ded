/* Kernels that work row by row, and wait on memory. They branch on the dtype as they run. */
#pragma once

#include "numbers.cuh"

/* One block a row. Serves loading and checks, not steps. */
extern "C" __global__ void convert_rows(const convert_params p)
{
    await_earlier_kernels();
    const uint64_t row = spread(p.first_row + blockIdx.x, p.period);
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
    const step_row row = p.rows[blockIdx.x];
    await_earlier_kernels();
    const uint64_t index =
        (row.token >= 0 ? row.token : p.last_tokens[-1 - row.token]) - p.first_token;
    for (uint32_t column = threadIdx.x * VECTOR_HALVES; column < p.stride;
         column += blockDim.x * VECTOR_HALVES) {
        vector x = index < p.token_count
                       ? vector::load(p.dtype, p.table + index * p.stride + column)
                       : vector{};
        if (p.positions) {
            const vector learned =
                vector::load(p.dtype, p.positions + uint64_t{row.position} * p.stride + column);
            for (int i = 0; i < VECTOR_HALVES; i++)
                x.at[i] += learned.at[i];
        }
        x.store(p.dtype, p.output + uint64_t{blockIdx.x} * p.stride + column);
    }
}
