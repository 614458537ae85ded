/* What a warp does with its sums: scales and stores them. */
#pragma once

#include "nonlinear.cuh"
#include "schedule.cuh"
#include "stage.cuh"

/* A lane's two weight rows: `row` and row + 8. */
struct row_pair {
    uint32_t row;
    float scales[2], biases[2], static_scale;

    DEVICE void load(const product_params &p, uint32_t expert, uint32_t upper_row)
    {
        row = upper_row;
        static_scale = p.static_scales ? __ldg(p.static_scales + expert) : 1;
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
    template <uint32_t TILES>
    DEVICE void finish(const product_params &p, float (&sums)[TILES][4]) const
    {
        const float factors[2] = {scales[0] * static_scale, scales[1] * static_scale};
#pragma unroll
        for (uint32_t i = 0; i < 4 * TILES; i++)
            sums[i / 4][i % 4] = fmaf(sums[i / 4][i % 4], factors[i / 2 % 2], biases[i / 2 % 2]);
        if (p.applies_gate)
#pragma unroll
            for (uint32_t i = 0; i < 2 * TILES; i++)
                sums[i / 2][i % 2] = gated(sums[i / 2][i % 2], sums[i / 2][2 + i % 2]);
    }
};

/* A value for each column of a warp's sums. Lanes take turns to hold them, so that they can be read
 * long before they are needed, at the cost of few registers. */
template <uint32_t COLUMNS>
struct column_values {
    float held[(COLUMNS + WARP_SIZE - 1) / WARP_SIZE];

    /* Columns from `count` on get `otherwise`. */
    DEVICE column_values(const float *values, uint32_t count, float otherwise)
    {
#pragma unroll
        for (uint32_t first = 0; first < COLUMNS; first += WARP_SIZE) {
            const uint32_t column = first + lane_index();
            held[first / WARP_SIZE] = column < count ? __ldcg(values + column) : otherwise;
        }
    }

    /* Sets each sum to combine(sum, its column's value). */
    template <uint32_t STACK, class Combine>
    DEVICE void apply(float (&sums)[STACK][COLUMNS / 8][4], Combine combine) const
    {
#pragma unroll
        for (uint32_t i = 0; i < COLUMNS / 4; i++) {
            const uint32_t holder = i / 2 % 4 * 8 + lane_index() % 4 * 2 + i % 2;
            const float value = __shfl_sync(ALL_LANES, held[i / 8], holder);
#pragma unroll
            for (uint32_t j = 0; j < 2 * STACK; j++) {
                float &sum = sums[j / 2][i / 2][j % 2 * 2 + i % 2];
                sum = combine(sum, value);
            }
        }
    }
};

struct times {
    DEVICE float operator()(float a, float b) const
    {
        return a * b;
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
                         const token_tile &tokens, uint32_t row, uint32_t owned,
                         const input_rounder &rounder)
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
        else if (__CUDA_ARCH__ == 890 && p.output_scales)
            static_cast<uint8_t *>(p.output)[at] = rounder.pair(results[i / 4][i % 4], 0);
        else
            static_cast<uint16_t *>(p.output)[at] = pack_half(DTYPE, results[i / 4][i % 4]);
    }
}

#if __CUDA_ARCH__ >= 900
/* Lanes hold results by weight row, and memory by token. A warpgroup turns its 64 rows through
 * shared memory, so that neighbouring lanes store neighbouring vectors. GATED results have half the
 * columns. */
template <tenon_dtype DTYPE, bool GATED, uint32_t TILES>
DEVICE void store_turned(const product_params &p, const float (&results)[TILES][4],
                         const token_tile &tokens, uint32_t row, uint32_t owned, uint32_t turning,
                         const input_rounder &rounder)
{
    constexpr uint32_t THREADS = 4 * WARP_SIZE, PIECES = GATED ? 4 : 8;
    constexpr uint32_t AT_ONCE = TILES < TURNED_TOKENS / 8 ? TILES : TURNED_TOKENS / 8;
    const uint32_t group = row / 64 % 2, warp = row / 16 % 4, lane = lane_index();
    const uint32_t buffer = turning + group * AT_ONCE * 8 * TILE_ROW_BYTES;
    const auto meet = [&] {
        if (group)
            asm volatile("bar.sync 2, 128;" ::: "memory");
        else
            asm volatile("bar.sync 1, 128;" ::: "memory");
    };
    /* Beside gated results lies what was `up`, which is not read again. */
    const uint32_t put = GATED ? warp + lane / 8 % 2 * 4 : 2 * warp + lane / 8 % 2;
    const uint32_t thread = warp * WARP_SIZE + lane, taken = thread % PIECES;
    const uint32_t column = column_of(p, row / 64 * 64 + taken * (64 / PIECES));
    const uint32_t count = column == NO_INDEX ? 0 : tokens.row_count;
    const uint64_t top = uint64_t{tokens.first_row + thread / PIECES} * p.output_stride + column;

#pragma unroll
    for (uint32_t first = 0; first < TILES; first += AT_ONCE) {
        const uint32_t tiles = min(AT_ONCE, TILES - first);
        meet();
#pragma unroll
        for (uint32_t i = 0; i < tiles; i += 2) {
            uint32_t matrices[4];
            pack_fragment<DTYPE>(matrices, results[first + i], results[first + i + 1]);
            store_matrices<true>(matrices, buffer + swizzled((i + lane / 16) * 8 + lane % 8, put));
        }
        meet();

        constexpr uint32_t PASS = THREADS / PIECES, PASSES = (AT_ONCE * 8 + PASS - 1) / PASS;
        uint4 bits[PASSES];
#pragma unroll
        for (uint32_t i = 0; i < PASSES; i++)
            bits[i] =
                load_shared(buffer + swizzled((i * PASS + thread / PIECES) % (AT_ONCE * 8), taken));
        const auto store_each = [&](auto store) {
#pragma unroll
            for (uint32_t i = 0; i < PASSES; i++) {
                const uint32_t done = first * 8 + i * PASS, token = done + thread / PIECES;
                store(token < count && owned >> token / 16 & 1, top + done * p.output_stride,
                      bits[i]);
            }
        };
        if (GATED && p.output_scales)
            store_each([&](bool is_due, uint64_t at, uint4 halves) {
                store_if(is_due, static_cast<uint8_t *>(p.output) + at,
                         rounder.halves(DTYPE, halves));
            });
        else
            store_each([&](bool is_due, uint64_t at, uint4 halves) {
                store_if(is_due, static_cast<uint16_t *>(p.output) + at, halves);
            });
    }
}
#endif

/* `owned` has a bit for each sixteen tokens that this block is to store. */
template <tenon_dtype DTYPE, uint32_t TILES>
DEVICE void store_results(const product_params &p, const float (&results)[TILES][4],
                          const token_tile &tokens, uint32_t row, uint32_t owned,
                          [[maybe_unused]] uint32_t turning, const input_rounder &rounder)
{
#if __CUDA_ARCH__ >= 900
    if (p.is_aligned && p.applies_gate)
        return store_turned<DTYPE, true>(p, results, tokens, row, owned, turning, rounder);
    if (p.is_aligned)
        return store_turned<DTYPE, false>(p, results, tokens, row, owned, turning, rounder);
#endif
    store_singly<DTYPE>(p, results, tokens, row, owned, rounder);
}
