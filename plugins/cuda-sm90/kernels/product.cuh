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

/* As copy_bulk_to_pair. */
DEVICE void copy_box_to_pair(uint32_t target, const uint64_t *map, uint32_t byte, uint32_t row,
                             uint32_t barrier, uint64_t policy)
{
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5, %6;" ::"r"(target),
        "l"(map), "r"(byte), "r"(row), "r"(barrier), "h"(uint16_t{3}), "l"(policy)
        : "memory");
}

/* One thread loads the weights, and another the inputs. The first needs nothing from the kernel
 * before, so it fills the ring while that is still running. */
template <class Stage>
struct bulk_loader {
    DEVICE static block_pairing pairing(const product_params &p)
    {
        return Stage::tile_schedule::CAN_PAIR ? p.pairing : PAIRING_NONE;
    }

    /* By the whole block. */
    DEVICE static void set_up(const product_params &p, const pipeline &ring)
    {
        ring.set_up(1, pairing(p) ? 2 * MULTIPLYING_WARPS : MULTIPLYING_WARPS);
        if (pairing(p))
            meet_cluster();
    }

    DEVICE static void release(const product_params &p, const pipeline &ring, bool is_due)
    {
        const bool is_paired = pairing(p) != PAIRING_NONE;
        ring.release_in_blocks(is_due ? 1 + is_paired : 0);
    }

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
            const uint32_t target = stage.weights(level), half = blockIdx.x % 2;
            const uint32_t skipped = half * p.tile_bytes / 2;
            const bool shares = pairing(p) == PAIRING_SHARES_WEIGHTS;
            if constexpr (Stage::IS_PACKED) {
                const uint8_t *tile = packed_tile(p, work.tokens.expert, row, step);
                if (shares)
                    copy_bulk_to_pair(target + skipped, tile + skipped, p.tile_bytes / 2, barrier,
                                      policy);
                else
                    copy_bulk(target, tile, p.tile_bytes, barrier, policy);
            } else {
                const uint32_t byte = step * TILE_ROW_BYTES,
                               top = work.tokens.expert * p.width + row;
                if (shares)
                    copy_box_to_pair(target + skipped, p.weight_map, byte,
                                     top + half * TILE_ROWS / 2, barrier, policy);
                else
                    copy_box(target, p.weight_map, byte, top, barrier, policy);
            }
        }
    }

    DEVICE static void load_inputs(const Stage &stage, const piece &work, uint32_t step,
                                   uint32_t barrier, uint64_t policy)
    {
        const product_params &p = stage.p;
        const float *scales = stage.scales_to_load(work, step);
        const uint32_t scale_bytes = scales ? Stage::TOKENS * sizeof(float) : 0;
        barrier_expect(barrier, Stage::SPANS * p.box_rows * TILE_ROW_BYTES + scale_bytes);
#pragma unroll
        for (uint32_t span = 0; span < Stage::SPANS; span++) {
            const uint32_t byte = (step * Stage::SPANS + span) * TILE_ROW_BYTES;
            const uint32_t skipped = blockIdx.x % 2 * Stage::TOKENS / 2;
            if (pairing(p) == PAIRING_SHARES_INPUTS)
                copy_box_to_pair(stage.inputs(span) + skipped * TILE_ROW_BYTES, p.input_map, byte,
                                 work.tokens.first_row + skipped, barrier, policy);
            else
                copy_box(stage.inputs(span), p.input_map, byte, work.tokens.first_row, barrier,
                         policy);
        }
        if (scales)
            copy_bulk(stage.input_scales(), scales, scale_bytes, barrier, policy);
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
        /* The block must last until its partner has made its last use of these barriers. */
        if (pairing(p))
            for (uint32_t i = 0; i < ring.stages; i++, ring.advance())
                ring.await_room();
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
        const uint64_t a =
            advance(origin, Stage{stage.p, 0}.weights(level) + warp / 4 * 64 * TILE_ROW_BYTES);
        pin(sums);
        begin_products();
#pragma unroll
        for (int step = 0; step < 4; step++)
            products::template from_shared<Stage::TYPE>(
                sums, advance(a, step * 32), advance(origin, step * 32), keep || step > 0);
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
                if (is_last && Stage::FORMAT == FORMAT_FP8)
                    release();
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
        if constexpr (Stage::FORMAT != FORMAT_FP8)
            release();
    }
};
