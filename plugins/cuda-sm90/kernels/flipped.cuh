/* Dense FP8 with the tokens as the left operand of the tensor cores. A tile can then have nearly
 * any number of weight rows, and so fill all processors without dividing its columns among them.
 * Lanes hold results in the order of memory, so each warp stores its own. */
#pragma once

#include "cuda/kernels/epilogue.cuh"
#include "cuda/kernels/reduce.cuh"
#include "fp8_product.cuh"

/* The inputs, then the weights. */
template <tenon_dtype DTYPE_, uint32_t ROWS_, uint32_t TOKENS_>
struct flipped_stage {
    static constexpr weight_format FORMAT = FORMAT_FP8;
    static constexpr tenon_dtype DTYPE = DTYPE_, TYPE = TENON_DTYPE_FP8_E4M3FN;
    static constexpr uint32_t ROWS = ROWS_, TOKENS = TOKENS_, STACK = TOKENS / TILE_ROWS, SPANS = 1;
    static constexpr product_shape SHAPE = {ROWS, TOKENS, true};
    static constexpr bool IS_PACKED = false;
    static_assert(ROWS % 16 == 0, "a tile holds both the gate and up of its results");

    using tile_schedule = schedule<ROWS, TOKENS>;
    using tile_sums = float[ROWS / 8][4];

    const product_params &p;
    uint32_t address;

    DEVICE static uint32_t first_token(uint32_t level, uint32_t warp)
    {
        return level * TILE_ROWS + warp * 16;
    }

    DEVICE uint32_t inputs(uint32_t) const
    {
        return address;
    }

    DEVICE uint32_t weights(uint32_t) const
    {
        return address + TOKENS * TILE_ROW_BYTES;
    }

    DEVICE uint32_t left(uint32_t level, uint32_t warp) const
    {
        return inputs(0) + first_token(level, warp / 4 * 4) * TILE_ROW_BYTES;
    }

    DEVICE uint32_t right() const
    {
        return weights(0);
    }
};

/* One warp's part of a tile: sixteen tokens of each level. */
template <class Stage>
struct flipped_part {
    static constexpr tenon_dtype DTYPE = Stage::DTYPE;
    static constexpr uint32_t STACK = Stage::STACK, ROWS = Stage::ROWS;
    /* Of a token's results in shared memory. The padding spreads tokens over the banks. */
    static constexpr uint32_t PITCH = result_bytes(Stage::SHAPE) / TILE_ROWS;

    const product_params &p;
    const piece &work;
    uint32_t warp;
    uint8_t *buffer; /* [16][PITCH] */
    uint32_t first_row = work.first_weight_row;
    uint32_t row_count = min(ROWS, p.output_columns - min(first_row, p.output_columns));

    DEVICE float input_scale(uint32_t token) const
    {
        if (p.static_scales)
            return __ldg(p.static_scales);
        return token < work.tokens.row_count
                   ? __ldcg(p.input_scales + work.tokens.first_row + token)
                   : 0;
    }

    template <class T>
    DEVICE T *buffered(uint32_t token) const
    {
        return reinterpret_cast<T *>(buffer + token * PITCH);
    }

    /* Stores pair_of(i, lower), which is a lane's two results of tile `i` for its upper or lower
     * token. They pass through the buffer, so that neighbouring lanes store neighbouring tiles. */
    template <uint32_t TILES, class PairOf>
    DEVICE void store_tiles(uint32_t level, uint32_t first_column, uint32_t columns,
                            PairOf pair_of) const
    {
        using pair = decltype(pair_of(0, 0));
        using eight = std::conditional_t<sizeof(pair) == sizeof(uint32_t), uint4, uint2>;
        constexpr uint32_t PASSES = (16 * TILES + WARP_SIZE - 1) / WARP_SIZE;
        const uint32_t lane = lane_index();
        const auto token = [&](uint32_t pass) { return (pass * WARP_SIZE + lane) / TILES; };
        const auto tile = [&](uint32_t pass) { return (pass * WARP_SIZE + lane) % TILES; };
        __syncwarp();
#pragma unroll
        for (uint32_t i = 0; i < 2 * TILES; i++)
            buffered<pair>(i % 2 * 8 + lane / 4)[i / 2 * 4 + lane % 4] = pair_of(i / 2, i % 2);
        __syncwarp();

        eight bits[PASSES];
#pragma unroll
        for (uint32_t i = 0; i < PASSES; i++)
            bits[i] = buffered<eight>(token(i) % 16)[tile(i)];
        const uint32_t first = Stage::first_token(level, warp);
        const uint32_t count = min(16U, work.tokens.row_count - min(first, work.tokens.row_count));
        const uint32_t stride = p.output_stride / VECTOR_HALVES;
        eight *output = static_cast<eight *>(p.output) +
                        uint64_t{work.tokens.first_row + first} * stride +
                        first_column / VECTOR_HALVES;
#pragma unroll
        for (uint32_t i = 0; i < PASSES; i++)
            store_if(token(i) < count && tile(i) * VECTOR_HALVES < columns,
                     output + token(i) * stride + tile(i), bits[i]);
    }

    /* Tiles of the gate and of up alternate. */
    template <class Round>
    DEVICE void store_gated(const typename Stage::tile_sums &results, uint32_t level,
                            Round round) const
    {
        const auto pair_of = [&](uint32_t i, uint32_t lower) {
            const float *gate = results[2 * i] + 2 * lower, *up = results[2 * i + 1] + 2 * lower;
            return round(gated(gate[0], up[0]), gated(gate[1], up[1]));
        };
        store_tiles<ROWS / 16>(level, first_row / 2, row_count / 2, pair_of);
    }

    DEVICE void store(const typename Stage::tile_sums &results, uint32_t level,
                      const input_rounder &rounder) const
    {
        if (!p.applies_gate)
            store_tiles<ROWS / 8>(level, first_row, row_count, [&](uint32_t i, uint32_t lower) {
                return pack_pair(DTYPE, results[i][2 * lower], results[i][2 * lower + 1]);
            });
        else if (p.output_scales)
            store_gated(results, level,
                        [&](float a, float b) -> uint16_t { return rounder.pair(a, b); });
        else
            store_gated(results, level, [](float a, float b) { return pack_pair(DTYPE, a, b); });
    }

    DEVICE void compute(pipeline &ring) const
    {
        const column_values<ROWS> row_scales(p.row_scales + first_row, row_count, 0);
        const column_values<ROWS> biases(p.bias + first_row, p.bias ? row_count : 0, 0);
        const float output_scale = p.output_scales ? __ldg(p.output_scales) : 1;
        float token_scales[2 * STACK];
#pragma unroll
        for (uint32_t i = 0; i < 2 * STACK; i++)
            token_scales[i] =
                input_scale(Stage::first_token(i / 2, warp) + i % 2 * 8 + lane_index() / 4);

        typename Stage::tile_sums sums[STACK] = {};
        fp8_multiplier<Stage>{p, ring, warp, p.steps}.run(sums);

#pragma unroll
        for (uint32_t i = 0; i < STACK * ROWS / 2; i++)
            sums[i / 4 % STACK][i / 4 / STACK][i % 4] *= token_scales[i / 2 % (2 * STACK)];
        row_scales.apply(sums, times{});
        if (p.bias)
            biases.apply(sums, add{});
#pragma unroll
        for (uint32_t level = 0; level < STACK; level++)
            store(sums[level], level, input_rounder(output_scale));
    }
};

template <class Stage>
DEVICE void multiply_flipped(const product_params &p, const typename Stage::tile_schedule &plan,
                             pipeline ring)
{
    using part = flipped_part<Stage>;
    const uint32_t warp = warp_index() - LOADING_WARPS;
    uint8_t *buffer = static_cast<uint8_t *>(
        __cvta_shared_to_generic(ring.base + p.stages * p.stage_bytes + warp * 16 * part::PITCH));
    plan.for_each_piece([&](const piece &work) { part{p, work, warp, buffer}.compute(ring); });
}
