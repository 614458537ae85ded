/* What a warp does with its sums: joins those of a shared tile, then scales and stores them. */
#pragma once

#include "nonlinear.cuh"
#include "schedule.cuh"
#include "stage.cuh"

/* Leaves the sums in `partials`. The last of a tile's warps to do so gets true, and their total,
 * added in the blocks' order. Nobody waits for anybody, and the order of arrival is immaterial. */
template <uint32_t STACK, uint32_t TILES>
DEVICE bool join_pieces(float (&sums)[STACK][TILES][4], const schedule &plan, const piece &work,
                        uint32_t warp)
{
    const product_params &p = plan.p;
    const uint32_t first = plan.sharer_of(work.leftover * p.steps);
    const uint32_t last = plan.sharer_of((work.leftover + 1) * p.steps - 1);
    const auto slot_of = [&](uint32_t block) {
        const uint32_t index = plan.slot(block, work.leftover) * MULTIPLYING_WARPS + warp;
        return reinterpret_cast<float4 *>(p.partials) + index * STACK * TILES * WARP_SIZE +
               lane_index();
    };
    const auto has_tokens = [&](uint32_t i) {
        return i % TILES * 8 + lane_index() % 4 * 2 < work.tokens.row_count;
    };

    float4 *mine = slot_of(blockIdx.x);
#pragma unroll
    for (uint32_t i = 0; i < STACK * TILES; i++) {
        float(&four)[4] = sums[i / TILES][i % TILES];
        if (has_tokens(i))
            __stcg(mine + i * WARP_SIZE, float4{four[0], four[1], four[2], four[3]});
        four[0] = four[1] = four[2] = four[3] = 0;
    }
    __syncwarp();
    uint32_t before = 0;
    if (lane_index() == 0)
        asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(before)
                     : "l"(p.arrivals + work.leftover * MULTIPLYING_WARPS + warp), "r"(last - first)
                     : "memory");
    __syncwarp();
    if (__shfl_sync(ALL_LANES, before, 0) != last - first)
        return false;

    /* Small tiles are read several at a time, since each read takes a trip to L2. */
    constexpr uint32_t TOGETHER = STACK * TILES <= 2 ? 5 : STACK * TILES <= 8 ? 2 : 1;
    for (uint32_t block = first; block <= last; block += TOGETHER)
#pragma unroll
        for (uint32_t j = 0; j < TOGETHER; j++) {
            const float4 *theirs = slot_of(block + j);
#pragma unroll
            for (uint32_t i = 0; i < STACK * TILES; i++) {
                float(&four)[4] = sums[i / TILES][i % TILES];
                const float4 more =
                    block + j <= last && has_tokens(i) ? __ldcg(theirs + i * WARP_SIZE) : float4{};
                four[0] += more.x, four[1] += more.y, four[2] += more.z, four[3] += more.w;
            }
        }
    return true;
}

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

    /* Calls store(offset of the token's row, upper result, lower result). */
    template <bool SCALES_INPUTS, uint32_t TILES, class Store>
    DEVICE void for_each_token(const product_params &p, const float (&sums)[TILES][4],
                               const token_tile &tokens, Store store) const
    {
        const uint32_t first = lane_index() % 4 * 2;
#pragma unroll
        for (uint32_t i = 0; i < TILES; i++) {
            float2 of_tokens = {1, 1};
            if constexpr (SCALES_INPUTS)
                of_tokens = __ldca(
                    reinterpret_cast<const float2 *>(p.input_scales + tokens.first_row + first) +
                    i * 4);
#pragma unroll
            for (uint32_t j = 0; j < 2; j++) {
                const float scale = j ? of_tokens.y : of_tokens.x;
                if (first + i * 8 + j < tokens.row_count)
                    store(uint64_t{tokens.first_row + first + i * 8 + j} * p.output_stride,
                          fmaf(sums[i][j] * scale, scales[0], biases[0]),
                          fmaf(sums[i][2 + j] * scale, scales[1], biases[1]));
            }
        }
    }

    template <bool SCALES_INPUTS, tenon_dtype DTYPE, uint32_t TILES>
    DEVICE void store(const product_params &p, const float (&sums)[TILES][4],
                      const token_tile &tokens) const
    {
        const bool has[2] = {row < p.output_columns, row + 8 < p.output_columns};
        const uint32_t column = spread(row, p.period), apart = p.period ? p.period : 8;
        if (!has[0])
            return;
        if (p.applies_gate) {
            uint16_t *output = static_cast<uint16_t *>(p.output) + row / 16 * 8 + row % 8;
            for_each_token<SCALES_INPUTS>(p, sums, tokens, [&](uint64_t at, float gate, float up) {
                output[at] = pack_half(DTYPE, gated(gate, up));
            });
        } else if (p.output_dtype == TENON_DTYPE_FLOAT32) {
            float *output = static_cast<float *>(p.output) + column;
            for_each_token<SCALES_INPUTS>(p, sums, tokens,
                                          [&](uint64_t at, float upper, float lower) {
                                              output[at] = upper;
                                              if (has[1])
                                                  output[at + apart] = lower;
                                          });
        } else {
            uint16_t *output = static_cast<uint16_t *>(p.output) + column;
            for_each_token<SCALES_INPUTS>(p, sums, tokens,
                                          [&](uint64_t at, float upper, float lower) {
                                              const uint32_t pair = pack_pair(DTYPE, upper, lower);
                                              output[at] = pair;
                                              if (has[1])
                                                  output[at + apart] = pair >> 16;
                                          });
        }
    }
};
