/* A product's stages as Hopper handles them: loaded by the copy engine, multiplied by wgmma. */
#pragma once

#include "cuda/kernels/schedule.cuh"
#include "cuda/kernels/stage.cuh"
#include "wgmma.cuh"

/* One box of a matrix that a tensor map describes. What the matrix lacks arrives as zeros. */
DEVICE void copy_box(uint32_t target, const uint64_t *map, uint32_t byte, uint32_t row,
                     uint32_t barrier, uint64_t policy)
{
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
        " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(target),
        "l"(map), "r"(byte), "r"(row), "r"(barrier), "l"(policy)
        : "memory");
}

/* One thread loads the weights, and another the inputs. The first needs nothing from earlier
 * kernels, so it fills the ring while they are still running. */
template <class Stage>
struct bulk_loader {
    static constexpr uint32_t ARRIVALS = 1;

    DEVICE static void await(const pipeline &ring)
    {
        ring.await_data();
        barrier_await(ring.also_full(), ring.round);
    }

    DEVICE static void load_weights(const Stage &stage, const piece &work, uint32_t step,
                                    uint32_t barrier, uint64_t policy)
    {
        const product_params &p = stage.p;
        barrier_expect(barrier, Stage::STACK * p.tile_bytes);
#pragma unroll
        for (uint32_t level = 0; level < Stage::STACK; level++) {
            const uint32_t row = work.first_weight_row + level * TILE_ROWS;
            if constexpr (Stage::IS_PACKED)
                copy_bulk(stage.weights(level), packed_tile(p, work.tokens.expert, row, step),
                          p.tile_bytes, barrier, policy);
            else
                copy_box(stage.weights(level), p.weight_map, step * TILE_ROW_BYTES,
                         work.tokens.expert * p.width + row, barrier, policy);
        }
    }

    DEVICE static void load_inputs(const Stage &stage, const piece &work, uint32_t step,
                                   uint32_t barrier, uint64_t policy)
    {
        constexpr uint32_t SCALE_BYTES =
            Stage::FORMAT == FORMAT_FP8_BLOCK ? Stage::TOKENS * sizeof(float) : 0;
        const product_params &p = stage.p;
        barrier_expect(barrier, Stage::SPANS * p.box_rows * TILE_ROW_BYTES + SCALE_BYTES);
#pragma unroll
        for (uint32_t span = 0; span < Stage::SPANS; span++)
            copy_box(stage.inputs(span), p.input_map, (step * Stage::SPANS + span) * TILE_ROW_BYTES,
                     work.tokens.first_row, barrier, policy);
        if constexpr (SCALE_BYTES > 0)
            copy_bulk(stage.input_scales(),
                      p.input_scales + step * p.input_scale_stride + work.tokens.first_row,
                      SCALE_BYTES, barrier, policy);
    }

    /* The ring is first filled a few stages at a time. Asking for all of it would only lengthen
     * the queues in which the reads of the kernel before wait too. */
    DEVICE static void feed_weights(const product_params &p,
                                    const typename Stage::tile_schedule &plan, pipeline ring)
    {
        const uint64_t policy = cache_policy(p.is_read_once);
        pipeline landed = ring;

        plan.for_each_step([&](const piece &work, uint32_t step) {
            if (ring.round == 0 && ring.stage >= p.stages_in_flight) {
                landed.await_data();
                landed.advance();
            }
            ring.await_room();
            load_weights(Stage{p, ring.buffer()}, work, step, ring.full(), policy);
            ring.advance();
        });
    }

    DEVICE static void feed_inputs(const product_params &p,
                                   const typename Stage::tile_schedule &plan, pipeline ring)
    {
        const uint64_t policy = cache_policy(false);
        bool has_waited = false;
        asm volatile("prefetch.tensormap [%0];" ::"l"(p.input_map));
        plan.for_each_step([&](const piece &work, uint32_t step) {
            if (!has_waited)
                await_earlier_kernels();
            has_waited = true;
            ring.await_room();
            load_inputs(Stage{p, ring.buffer()}, work, step, ring.also_full(), policy);
            ring.advance();
        });
    }

    DEVICE static void run(const product_params &p, const typename Stage::tile_schedule &plan,
                           pipeline ring)
    {
        const uint32_t warp = warp_index();
        if (warp == 0 && elect_one()) {
            feed_weights(p, plan, ring);

        } else if (warp == 1 && elect_one()) {
            feed_inputs(p, plan, ring);
        }
        __syncwarp();
    }
};

template <class Stage>
struct warpgroup_multiplier {
    using products = wgmma<Stage::TOKENS>;
    using stack_sums = typename Stage::tile_sums[Stage::STACK];

    DEVICE static void start_rows(const Stage &stage, typename Stage::tile_sums &sums,
                                  uint32_t level, uint32_t warp, bool keep)
    {
        const uint64_t a = describe_swizzled(stage.weights(level) + warp / 4 * 64 * TILE_ROW_BYTES);
        const uint64_t b = describe_swizzled(stage.inputs(0));
        pin(sums);
        begin_products();
#pragma unroll
        for (int step = 0; step < 4; step++)
            products::template from_shared<Stage::TYPE>(sums, advance(a, step * 32),
                                                        advance(b, step * 32), keep || step > 0);
        commit_products();
    }

    /* Each half of a tile is widened while the tensor cores work on the one before. */
    DEVICE static void multiply_packed(const Stage &stage, stack_sums &sums, uint32_t warp)
    {
        uint32_t a[2][4][4];
#pragma unroll
        for (uint32_t i = 0; i < 2 * Stage::STACK; i++) {
            const uint64_t b = describe_swizzled(stage.inputs(i % 2));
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

    DEVICE static void multiply(const Stage &stage, stack_sums &sums, uint32_t warp,
                                const float2 (&block_scales)[Stage::STACK])
    {
        if constexpr (Stage::IS_PACKED)
            multiply_packed(stage, sums, warp);
#pragma unroll
        for (uint32_t level = 0; level < Stage::STACK; level++) {
            if constexpr (Stage::IS_FP8) {
                typename Stage::tile_sums fresh;
                start_rows(stage, fresh, level, warp, false);
                await_products<0>();
                pin(fresh);
                stage.promote(sums[level], fresh, block_scales[level]);
            } else if constexpr (!Stage::IS_PACKED) {
                start_rows(stage, sums[level], level, warp, true);
            }
        }
        await_products<0>();
#pragma unroll
        for (uint32_t level = 0; level < Stage::STACK; level++)
            pin(sums[level]);
    }
};
