/* A product's stages as Ampere and Ada handle them: loaded with cp.async, multiplied by mma.sync.
 */
#pragma once

#include "schedule.cuh"
#include "stage.cuh"

template <class Stage>
struct thread_loader {
    static constexpr uint32_t THREADS = LOADING_WARPS * WARP_SIZE;

    DEVICE static void set_up(const product_params &, const pipeline &ring)
    {
        ring.set_up(THREADS, MULTIPLYING_WARPS);
    }

    DEVICE static void release(const product_params &, const pipeline &ring)
    {
        ring.release();
    }

    DEVICE static void await(const pipeline &ring)
    {
        ring.await_data();
    }

    /* 128 bytes, from `column` on, of ROWS rows. What the matrix lacks arrives as zeros. */
    template <uint32_t ROWS>
    DEVICE static void load_rows(uint32_t target, const uint8_t *first, uint32_t row_bytes,
                                 uint32_t row_count, uint32_t column)
    {
        const uint32_t piece = threadIdx.x % 8, byte = column + piece * 16;
#pragma unroll
        for (uint32_t done = 0; done < ROWS; done += THREADS / 8) {
            const uint32_t row = done + threadIdx.x / 8;
            const bool present = row < row_count && byte < row_bytes;
            copy_async(target + swizzled(row, piece),
                       present ? first + uint64_t{row} * row_bytes + byte : first, present);
        }
    }

    DEVICE static void load_bytes(uint32_t target, const void *source, uint32_t bytes)
    {
        for (uint32_t at = threadIdx.x * 16; at < bytes; at += THREADS * 16)
            copy_async(target + at, static_cast<const uint8_t *>(source) + at);
    }

    DEVICE static void load(const Stage &stage, const piece &work, uint32_t step)
    {
        const product_params &p = stage.p;
        const token_tile &tokens = work.tokens;
        for (uint32_t span = 0; span < Stage::SPANS; span++)
            load_rows<Stage::TOKENS>(
                stage.inputs(span), p.input + uint64_t{tokens.first_row} * p.input_row_bytes,
                p.input_row_bytes, tokens.row_count, (step * Stage::SPANS + span) * TILE_ROW_BYTES);
        if constexpr (Stage::IS_PACKED) {
            for (uint32_t level = 0; level < Stage::STACK; level++)
                load_bytes(
                    stage.weights(level),
                    packed_tile(p, tokens.expert, work.first_weight_row + level * TILE_ROWS, step),
                    p.tile_bytes);
        } else {
            const uint64_t row = uint64_t{tokens.expert} * p.width + work.first_weight_row;
            load_rows<Stage::STACK * TILE_ROWS>(
                stage.weights(0), p.weights + row * p.weight_row_bytes, p.weight_row_bytes,
                p.width - work.first_weight_row, step * TILE_ROW_BYTES);
        }
        if constexpr (Stage::FORMAT == FORMAT_FP8_BLOCK)
            load_bytes(stage.input_scales(), stage.scales_to_load(work, step),
                       Stage::TOKENS * sizeof(float));
    }

    DEVICE static void run(const product_params &p, const typename Stage::tile_schedule &plan,
                           pipeline ring)
    {
        plan.for_each_step([&](const piece &work, uint32_t step) {
            ring.await_room();
            load(Stage{p, ring.buffer()}, work, step);
            barrier_arrive_after_copies(ring.full());
            ring.advance();
        });
        commit_copies();
        await_copies<0>();
    }
};

template <class Stage>
struct warp_multiplier {
    using stack_sums = typename Stage::tile_sums[Stage::STACK];

    /* With few tokens there are fewer sums to scale than weights. */
    static constexpr bool SCALES_SUMS =
        Stage::HAS_ONE_SET && Stage::STACK == 1 && Stage::TOKENS <= 16 &&
        (Stage::FORMAT == FORMAT_INT4 || Stage::FORMAT == FORMAT_INT8);

    DEVICE static void multiply_span(const Stage &stage, stack_sums &sums, uint32_t warp,
                                     uint32_t span)
    {
        const uint32_t lane = lane_index();
        uint32_t a[Stage::STACK][4][4];
#pragma unroll
        for (uint32_t level = 0; level < Stage::STACK; level++) {
            if constexpr (Stage::IS_PACKED) {
                stage.packed(level, warp).template widen_half<!SCALES_SUMS>(a[level], span);
            } else {
#pragma unroll
                for (uint32_t step = 0; step < 4; step++)
                    load_matrices<false>(a[level][step],
                                         stage.weights(level) +
                                             swizzled(warp * 16 + lane % 16, 2 * step + lane / 16));
            }
        }
        if constexpr (Stage::HAS_FEW_TOKENS)
            multiply_eight_tokens(stage.inputs(span), sums[0][0], a[0]);
        else
            multiply_tokens(stage.inputs(span), sums, a);
    }

    DEVICE static void multiply_eight_tokens(uint32_t inputs, float (&sums)[4],
                                             const uint32_t (&a)[4][4])
    {
#pragma unroll
        for (uint32_t step = 0; step < 4; step += 2) {
            uint32_t b[4];
            load_matrices<false>(b,
                                 inputs + swizzled(lane_index() % 8, 2 * step + lane_index() / 8));
            multiply_add<Stage::TYPE>(sums, a[step], b[0], b[1]);
            multiply_add<Stage::TYPE>(sums, a[step + 1], b[2], b[3]);
        }
    }

    DEVICE static void multiply_tokens(uint32_t inputs, stack_sums &sums,
                                       const uint32_t (&a)[Stage::STACK][4][4])
    {
        const uint32_t lane = lane_index();
#pragma unroll
        for (uint32_t step = 0; step < 4; step++)
#pragma unroll
            for (uint32_t i = 0; i < Stage::TOKENS / 8; i += 2) {
                uint32_t b[4];
                load_matrices<false>(
                    b, inputs + swizzled((i + lane / 16) * 8 + lane % 8, 2 * step + lane / 8 % 2));
#pragma unroll
                for (uint32_t level = 0; level < Stage::STACK; level++) {
                    multiply_add<Stage::TYPE>(sums[level][i], a[level][step], b[0], b[1]);
                    multiply_add<Stage::TYPE>(sums[level][i + 1], a[level][step], b[2], b[3]);
                }
            }
    }

    /* As warpgroup_multiplier's. */
    template <class Meanwhile, class Release>
    DEVICE static void multiply(const Stage &stage, stack_sums &sums, uint32_t warp,
                                const float2 (&block_scales)[Stage::STACK], Meanwhile meanwhile,
                                Release release)
    {
        if constexpr (Stage::IS_FP8) {
            stack_sums fresh = {};
            multiply_span(stage, fresh, warp, 0);
#pragma unroll
            for (uint32_t level = 0; level < Stage::STACK; level++)
                stage.promote(sums[level], fresh[level], block_scales[level]);
        } else if constexpr (SCALES_SUMS) {
            stack_sums fresh = {};
            multiply_span(stage, fresh, warp, 0);
            multiply_span(stage, fresh, warp, 1);
            const float2 scales = unpack_pair(Stage::TYPE, stage.packed(0, warp).scale_pair(0));
#pragma unroll
            for (uint32_t i = 0; i < (Stage::HAS_FEW_TOKENS ? 4 : Stage::TOKENS / 2); i++)
                sums[0][i / 4][i % 4] += fresh[0][i / 4][i % 4] * (i % 4 < 2 ? scales.x : scales.y);
        } else {
#pragma unroll
            for (uint32_t span = 0; span < Stage::SPANS; span++)
                multiply_span(stage, sums, warp, span);
        }
        release();
        meanwhile();
    }
};
