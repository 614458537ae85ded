/* One stage of a product in shared memory: the inputs, a stack of weight tiles, then the inputs'
 * scales. Weights are the left operand of the tensor cores, so that few tokens waste little. */
#pragma once

#include "pipeline.cuh"
#include "schedule.cuh"
#include "unpack.cuh"

constexpr uint32_t LOADING_WARPS = 4, MULTIPLYING_WARPS = TILE_ROWS / 16;

template <uint32_t TILES>
DEVICE void add_sums(float (&sums)[TILES][4], const float (&fresh)[TILES][4])
{
#pragma unroll
    for (uint32_t i = 0; i < 4 * TILES; i++)
        sums[i / 4][i % 4] += fresh[i / 4][i % 4];
}

template <weight_format FORMAT_, tenon_dtype DTYPE_, uint32_t STACK_, uint32_t TOKENS_,
          bool ONE_SET = false, bool FEW_TOKENS = false>
struct product_stage {
    static constexpr weight_format FORMAT = FORMAT_;
    static constexpr tenon_dtype DTYPE = DTYPE_; /* the model's */
    static constexpr uint32_t STACK = STACK_, TOKENS = TOKENS_, ROWS = STACK * TILE_ROWS;
    static constexpr product_shape SHAPE = {ROWS, TOKENS, false};
    static constexpr bool HAS_ONE_SET = ONE_SET;
    static constexpr bool HAS_FEW_TOKENS = FEW_TOKENS && TOKENS == 16; /* eight at most */
    static constexpr bool IS_PACKED = FORMAT >= FORMAT_FP8_WIDE;
    static constexpr bool IS_FP8 = FORMAT == FORMAT_FP8 || FORMAT == FORMAT_FP8_BLOCK;
    static constexpr tenon_dtype TYPE = IS_FP8 ? TENON_DTYPE_FP8_E4M3FN : DTYPE;
    /* A stage has one or two spans of 128 bytes of each input row. */
    static constexpr uint32_t SPANS = IS_PACKED ? 2 : 1, SPAN_BYTES = TOKENS * TILE_ROW_BYTES;

    using with_one_set = product_stage<FORMAT, DTYPE, STACK, TOKENS, true>;
    using with_few_tokens = product_stage<FORMAT, DTYPE, STACK, TOKENS, true, TOKENS == 16>;
    using tile_schedule = schedule<ROWS, TOKENS>;
    using tile_sums = float[TOKENS / 8][4];

    const product_params &p;
    uint32_t address;

    DEVICE uint32_t inputs(uint32_t span) const
    {
        return address + span * SPAN_BYTES;
    }

    DEVICE uint32_t weights(uint32_t level) const
    {
        return inputs(SPANS) + level * (IS_PACKED ? p.tile_bytes : TILE_ROWS * TILE_ROW_BYTES);
    }

    DEVICE uint32_t input_scales() const
    {
        return weights(STACK);
    }

    /* Where a warp's operands of wgmma start, unless they are packed. */
    DEVICE uint32_t left(uint32_t level, uint32_t warp) const
    {
        return weights(level) + warp / 4 * 64 * TILE_ROW_BYTES;
    }

    DEVICE uint32_t right() const
    {
        return inputs(0);
    }

    DEVICE const float *scales_to_load(const piece &work, uint32_t step) const
    {
        return p.input_scales + work.tokens.first_row + step * p.input_scale_stride;
    }

    template <class T>
    DEVICE static const T *pointer(uint32_t address)
    {
        return static_cast<const T *>(__cvta_shared_to_generic(address));
    }

    DEVICE unpacker<FORMAT, DTYPE, ONE_SET> packed(uint32_t level, uint32_t warp) const
    {
        return {pointer<uint8_t>(weights(level)), warp * 16 + lane_index() / 4,
                ONE_SET ? 3 : p.set_shift};
    }

    /* FP8 tensor cores keep only about 14 bits of a sum, so each stage's joins the rest here. */
    DEVICE void promote(tile_sums &sums, const tile_sums &fresh, float2 block_scales) const
    {
        if constexpr (FORMAT == FORMAT_FP8_BLOCK) {
#pragma unroll
            for (uint32_t i = 0; i < TOKENS / 8; i++) {
                const float2 of_tokens = pointer<float2>(input_scales())[i * 4 + lane_index() % 4];
                sums[i][0] += fresh[i][0] * (block_scales.x * of_tokens.x);
                sums[i][1] += fresh[i][1] * (block_scales.x * of_tokens.y);
                sums[i][2] += fresh[i][2] * (block_scales.y * of_tokens.x);
                sums[i][3] += fresh[i][3] * (block_scales.y * of_tokens.y);
            }
        } else {
            add_sums(sums, fresh);
        }
    }
};

/* A stack that reaches past the last tile repeats it. */
DEVICE const uint8_t *packed_tile(const product_params &p, uint32_t expert, uint32_t row,
                                  uint32_t step)
{
    const uint64_t tile = (expert * p.width + min(row, p.width - 1)) / TILE_ROWS;
    return p.weights + (tile * p.steps + step) * p.tile_bytes;
}
