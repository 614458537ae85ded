/* What a warp does with its sums: scales and stores them. */
#pragma once

#include "nonlinear.cuh"
#include "schedule.cuh"
#include "stage.cuh"

/* A lane's two weight rows: `row` and row + 8. */
struct row_pair {
    uint32_t row;
    float scales[2], biases[2];

    DEVICE void load(const product_params &p, uint32_t expert, uint32_t upper_row)
    {
        row = upper_row;
        for (int i = 0; i < 2; i++) {
            const uint32_t index = expert * p.width + min(row + 8 * i, p.width - 1);
            scales[i] = p.row_scales ? __ldg(p.row_scales + index) : 1;
            biases[i] = p.bias ? __ldg(p.bias + index) : 0;
        }
    }

    DEVICE float2 block_scales(const product_params &p, uint32_t expert, uint32_t step) const
    {
        const float *of_step =
            p.block_scales + uint64_t{expert * p.steps + step} * (p.width / SCALE_GROUP_ROWS);
        return {__ldg(of_step + min(row, p.width - 1) / SCALE_GROUP_ROWS),
                __ldg(of_step + min(row + 8, p.width - 1) / SCALE_GROUP_ROWS)};
    }

    /* Turns sums into results. */
    template <bool SCALES_INPUTS, uint32_t TILES>
    DEVICE void finish(const product_params &p, float (&sums)[TILES][4],
                       const token_tile &tokens) const
    {
        const float2 *input_scales =
            reinterpret_cast<const float2 *>(p.input_scales + tokens.first_row);
#pragma unroll
        for (uint32_t i = 0; i < TILES; i++) {
            const float2 of_tokens =
                SCALES_INPUTS ? input_scales[i * 4 + lane_index() % 4] : float2{1, 1};
#pragma unroll
            for (uint32_t j = 0; j < 4; j++)
                sums[i][j] = fmaf(sums[i][j] * (j % 2 ? of_tokens.y : of_tokens.x), scales[j / 2],
                                  biases[j / 2]);
        }
        if (p.applies_gate)
#pragma unroll
            for (uint32_t i = 0; i < 2 * TILES; i++)
                sums[i / 2][i % 2] = gated(sums[i / 2][i % 2], sums[i / 2][2 + i % 2]);
    }
};

/* The result's column for a weight row; NO_INDEX if it has none. */
DEVICE uint32_t column_of(const product_params &p, uint32_t row)
{
    if (row >= p.output_columns || (p.applies_gate && row % 16 >= 8))
        return NO_INDEX;
    return p.applies_gate ? row / 16 * 8 + row % 8 : spread(row, p.period);
}

template <tenon_dtype DTYPE, uint32_t TILES>
DEVICE void store_singly(const product_params &p, const float (&results)[TILES][4],
                         const token_tile &tokens, uint32_t row, uint32_t owned)
{
    const uint32_t columns[2] = {column_of(p, row), column_of(p, row + 8)};
#pragma unroll
    for (uint32_t i = 0; i < 4 * TILES; i++) {
        const uint32_t token = i / 4 * 8 + lane_index() % 4 * 2 + i % 2,
                       column = columns[i / 2 % 2];
        const uint64_t at = uint64_t{tokens.first_row + token} * p.output_stride + column;
        if (!(owned >> i / 8 & 1) || token >= tokens.row_count || column == NO_INDEX)
            continue;
        if (p.output_dtype == TENON_DTYPE_FLOAT32)
            static_cast<float *>(p.output)[at] = results[i / 4][i % 4];
        else
            static_cast<uint16_t *>(p.output)[at] = pack_half(DTYPE, results[i / 4][i % 4]);
    }
}

/* Lanes hold results by weight row, and memory by token. Hopper turns 16 x 16 of them through
 * shared memory, after which each lane has one vector to store. `owned` has a bit for each
 * sixteen tokens that this block is to store. */
template <tenon_dtype DTYPE, uint32_t TILES>
DEVICE void store_results(const product_params &p, const float (&results)[TILES][4],
                          const token_tile &tokens, uint32_t row, uint32_t owned,
                          [[maybe_unused]] uint32_t turning)
{
#if __CUDA_ARCH__ >= 900
    if (p.is_aligned) {
        const uint32_t lane = lane_index(), token = lane / 16 * 8 + lane % 8;
        const uint32_t column = column_of(p, row / 16 * 16 + (lane & 8));
        const uint32_t count = column == NO_INDEX ? 0 : tokens.row_count;
        uint16_t *output = static_cast<uint16_t *>(p.output) +
                           uint64_t{tokens.first_row + token} * p.output_stride + column;
#pragma unroll
        for (uint32_t i = 0; i < TILES; i += 2) {
            if (!(owned >> i / 2 & 1))
                continue;
            uint32_t matrices[4];
            pack_fragment<DTYPE>(matrices, results[i], results[i + 1]);
            const uint4 bits = turn_matrices(matrices, turning + lane * 16);
            if (i * 8 + token < count)
                *reinterpret_cast<uint4 *>(output + i * 8 * p.output_stride) = bits;
        }
        return;
    }
#endif
    store_singly<DTYPE>(p, results, tokens, row, owned);
}
