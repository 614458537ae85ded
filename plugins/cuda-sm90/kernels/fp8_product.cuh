/* Multiplies a piece of FP8 whose scales serve all columns.
 *
 * The tensor cores keep only about 14 bits of a sum, so a warpgroup must often stop to add theirs
 * to float32 sums. That takes longer than one stage of the other warpgroup's products, but not than
 * two. So in a bfloat16 model, whose own rounding is far coarser, a turn takes two stages. The
 * turns of two levels overlap, so that a stage still serves two products in a row:
 *
 *     level 0: (0)   (1 2)   (3 4)
 *     level 1:   (0 1)   (2 3)   (4 ...
 */
#pragma once

#include "product.cuh"
#include "product_loader.cuh"

template <class Stage>
struct fp8_multiplier {
    using multiplier = warpgroup_multiplier<Stage>;
    using tile_sums = typename Stage::tile_sums;

    struct held_stage {
        pipeline at;
        uint64_t origin;
    };

    const product_params &p;
    pipeline &ring; /* at the next stage to take */
    uint32_t warp;
    uint32_t left; /* stages to take */

    DEVICE held_stage take()
    {
        const held_stage stage = {ring, multiplier::describe(Stage{p, ring.buffer()})};
        bulk_loader<Stage>::await(ring);
        ring.advance();
        left--;
        return stage;
    }

    DEVICE void start(const held_stage &stage, tile_sums &fresh, uint32_t level, bool keep) const
    {
        multiplier::start_rows(Stage{p, 0}, stage.origin, fresh, level, warp, keep);
    }

    DEVICE void release(const held_stage &stage) const
    {
        bulk_loader<Stage>::release(p, stage.at);
    }

    DEVICE static void promote(tile_sums &sums, const tile_sums &fresh)
    {
        add_sums(sums, fresh);
        pin(sums);
    }

    /* The last use of `held`, and the first of the next stage, which takes its place. */
    DEVICE void multiply_two(held_stage &held, tile_sums &fresh, uint32_t level)
    {
        start(held, fresh, level, false);
        const held_stage next = take();
        start(next, fresh, level, true);
        await_products<1>();
        release(held);
        held = next;
        await_products<0>();
        pin(fresh);
    }

    DEVICE void multiply_one(const held_stage &held, tile_sums &fresh, uint32_t level) const
    {
        start(held, fresh, level, false);
        await_products<0>();
        pin(fresh);
    }

    DEVICE void run_by_twos(tile_sums (&sums)[1])
    {
        tile_sums fresh;
        if (left % 2) {
            const held_stage held = take();
            multiply_one(held, sums[0], 0);
            release(held);
        }
        while (left > 0) {
            held_stage held = take();
            multiply_two(held, fresh, 0);
            release(held);
            promote(sums[0], fresh);
        }
    }

    DEVICE void run_by_twos(tile_sums (&sums)[2])
    {
        tile_sums fresh;
        held_stage held = take();
        multiply_one(held, sums[0], 0);
        while (left >= 2) {
            multiply_two(held, fresh, 1);
            promote(sums[1], fresh);
            multiply_two(held, fresh, 0);
            promote(sums[0], fresh);
        }
        const bool has_another = left > 0;
        if (has_another) {
            multiply_two(held, fresh, 1);
            promote(sums[1], fresh);
        }
        multiply_one(held, fresh, !has_another);
        release(held);
        if (has_another)
            promote(sums[0], fresh);
        else
            promote(sums[1], fresh);
    }

    DEVICE void run_by_ones(tile_sums (&sums)[Stage::STACK])
    {
        tile_sums fresh;
        held_stage next = take();
        for (uint32_t count = left + 1; count > 0; count--) {
            const held_stage held = next;
            if constexpr (Stage::STACK == 2) {
                multiply_one(held, fresh, 0);
                promote(sums[0], fresh);
            }
            start(held, fresh, Stage::STACK - 1, false);
            if (left > 0)
                next = take();
            await_products<0>();
            pin(fresh);
            release(held);
            promote(sums[Stage::STACK - 1], fresh);
        }
    }

    /* The sums must be zero. */
    DEVICE void run(tile_sums (&sums)[Stage::STACK])
    {
        if constexpr (Stage::DTYPE == TENON_DTYPE_BFLOAT16)
            run_by_twos(sums);
        else
            run_by_ones(sums);
    }
};
