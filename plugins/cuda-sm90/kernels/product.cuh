/* Multiplies a product's stages on Hopper, by wgmma. */
#pragma once

#include "cuda/kernels/schedule.cuh"
#include "cuda/kernels/stage.cuh"
#include "wgmma.cuh"

#include <type_traits>

template <class Stage>
struct warpgroup_multiplier {
    using products = wgmma<8 * std::extent_v<typename Stage::tile_sums>>;
    using stack_sums = typename Stage::tile_sums[Stage::STACK];

    /* Of the stage's first byte. It is broadcast, which keeps all that follows from it in the
     * uniform registers where wgmma wants it. */
    DEVICE static uint64_t describe(const Stage &stage)
    {
        const uint64_t whole = describe_swizzled(stage.address);
        return whole >> 32 << 32 | __shfl_sync(ALL_LANES, static_cast<uint32_t>(whole), 0);
    }

    DEVICE static void start_rows(const Stage &stage, uint64_t origin,
                                  typename Stage::tile_sums &sums, uint32_t level, uint32_t warp,
                                  bool keep)
    {
        const uint64_t a = advance(origin, Stage{stage.p, 0}.left(level, warp));
        const uint64_t b = advance(origin, Stage{stage.p, 0}.right());
        pin(sums);
        begin_products();
#pragma unroll
        for (int step = 0; step < 4; step++)
            products::template from_shared<Stage::TYPE>(sums, advance(a, step * 32),
                                                        advance(b, step * 32), keep || step > 0);
        commit_products();
    }

    /* Each half of a tile is widened while the tensor cores work on the one before. */
    DEVICE static void multiply_packed(const Stage &stage, uint64_t origin, stack_sums &sums,
                                       uint32_t warp)
    {
        uint32_t a[2][4][4];
#pragma unroll
        for (uint32_t i = 0; i < 2 * Stage::STACK; i++) {
            const uint64_t b = advance(origin, i % 2 * Stage::SPAN_BYTES);
            if (i >= 2)
                await_products<1>();
            stage.packed(i / 2, warp).widen_half(a[i % 2], i % 2);
            pin(a[i % 2]);
            begin_products();
#pragma unroll
            for (int step = 0; step < 4; step++)
                products::template from_registers<Stage::TYPE>(sums[i / 2], a[i % 2][step],
                                                               advance(b, step * 32), true);
            commit_products();
        }
    }

    /* Calls `meanwhile` when it has nothing to do but wait for the stage's last products, and
     * `release` once it has read all of the stage. */
    template <class Meanwhile, class Release>
    DEVICE static void multiply(const Stage &stage, stack_sums &sums, uint32_t warp,
                                const float2 (&block_scales)[Stage::STACK], Meanwhile meanwhile,
                                Release release)
    {
        const uint64_t origin = describe(stage);
        if constexpr (Stage::IS_FP8) {
            typename Stage::tile_sums fresh;
#pragma unroll
            for (uint32_t level = 0; level < Stage::STACK; level++) {
                const bool is_last = level + 1 == Stage::STACK;
                start_rows(stage, origin, fresh, level, warp, false);
                if (is_last)
                    meanwhile();
                await_products<0>();
                pin(fresh);
                stage.promote(sums[level], fresh, block_scales[level]);
                pin(sums[level]);
            }
        } else {
            if constexpr (Stage::IS_PACKED)
                multiply_packed(stage, origin, sums, warp);
            else
#pragma unroll
                for (uint32_t level = 0; level < Stage::STACK; level++)
                    start_rows(stage, origin, sums[level], level, warp, true);
            meanwhile();
            await_products<0>();
#pragma unroll
            for (uint32_t level = 0; level < Stage::STACK; level++)
                pin(sums[level]);
        }
        release();
    }
};
