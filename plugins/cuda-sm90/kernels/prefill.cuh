/* Causal prefill attention on wgmma. One warpgroup loads, and two take 64 queries each. They take
 * turns at the tensor cores, so that one's softmax runs under the other's products; and each
 * scores the next tile while it is still weighing the values of the last. */
#pragma once

#include "cuda/kernels/fragments.cuh"
#include "cuda/kernels/softmax.cuh"
#include "feed.cuh"
#include "wgmma.cuh"

template <tenon_dtype CACHE>
struct warpgroup_attention {
    using T = tile<CACHE>;
    static constexpr int SCORE_TILES = FEED_TOKENS / 8, VALUE_STEPS = FEED_TOKENS / 16;
    static constexpr uint32_t OCTET_BYTES = 8 * wide_tile::ROW_BYTES;

    uint32_t queries[HEAD_CHUNKS][4];
    float scores[SCORE_TILES][4];
    uint32_t weights[VALUE_STEPS][4];
    float sums[2 * HEAD_CHUNKS][4] = {};
    running_softmax softmax;

    DEVICE void start_scores(uint32_t keys)
    {
        const uint64_t b = describe_pieces(keys, 128, OCTET_BYTES);
        begin_products();
#pragma unroll
        for (int chunk = 0; chunk < HEAD_CHUNKS; chunk++)
            wgmma<FEED_TOKENS>::from_registers<T::COMPUTE>(scores, queries[chunk],
                                                           advance(b, chunk * 256), chunk > 0);
        commit_products();
    }

    DEVICE void start_sums(uint32_t values)
    {
        constexpr int MAIN = HEAD_SIZE == 128 ? 128 : 64;
        constexpr int REST = T::ROW_BYTES / T::ELEMENT_BYTES - MAIN;
        const uint64_t first = describe_pieces(values, OCTET_BYTES, 128);
        pin(sums);
        pin(weights);
        begin_products();
#pragma unroll
        for (int step = 0; step < VALUE_STEPS; step++) {
            const uint64_t b = advance(first, step * 2 * OCTET_BYTES);
            wgmma<MAIN>::template from_registers<T::COMPUTE, 1>(sums, weights[step], b, true);
            if constexpr (REST > 0)
                wgmma<REST>::template from_registers<T::COMPUTE, 1>(sums + MAIN / 8, weights[step],
                                                                    advance(b, MAIN * 16), true);
        }
        commit_products();
    }

    DEVICE void pack_weights()
    {
#pragma unroll
        for (int step = 0; step < VALUE_STEPS; step++)
            pack_fragment<T::COMPUTE>(weights[step], scores[2 * step], scores[2 * step + 1]);
    }
};

template <tenon_dtype CACHE>
struct warpgroup_prefill {
    using T = tile<CACHE>;
    static constexpr uint32_t THREADS = 3 * WARPGROUP_THREADS, QUERIES = 128;
    static constexpr uint32_t BYTES = pipeline::bytes(FEED_STAGES, FEED_STAGE_BYTES);
    static constexpr bool IS_PERSISTENT = true;
    static constexpr int LOADER_REGISTERS = 56; /* which leaves the others 224 */

    /* Barriers 1 and 2 belong to the computing warpgroups. */
    DEVICE static void await_turn()
    {
        asm volatile("bar.sync %0, 256;" ::"r"(threadIdx.x / WARPGROUP_THREADS) : "memory");
    }

    DEVICE static void pass_turn()
    {
        asm volatile("bar.arrive %0, 256;" ::"r"(3 - threadIdx.x / WARPGROUP_THREADS) : "memory");
    }

    /* The ring holds keys, then their values. `keys` and `values` each visit every other stage. */
    DEVICE static void finish_stage(pipeline &cursor)
    {
        cursor.release();
        cursor.advance();
        cursor.advance();
    }

    DEVICE static void attend(const attention_params &p, const prefill_span &span, pipeline &keys,
                              pipeline &values)
    {
        const uint32_t first = (warp_index() - FEED_WARPS) * 16, mine = first + lane_index() / 4;
        const uint32_t low = span.position(first), high = span.position(first + 15);
        const uint32_t positions[2] = {span.position(mine), span.position(mine + 8)};
        const float scale = T::score_scale(p, span.kv_head);
        warpgroup_attention<CACHE> a;
#pragma unroll
        for (int row = 0; row < 2; row++)
            load_query<T::COMPUTE>(a.queries, row, span.query(p, mine + row * 8));
        pin(a.queries);

        float shrink[2];
        const auto weigh = [&](uint32_t token) {
            pin(a.scores);
            finish_stage(keys);
            if (!span.sees_all(low, high, token, FEED_TOKENS))
                mask_scores(a.scores, [&](int row, uint32_t column) {
                    return span.sees(positions[row], token + column);
                });
            a.softmax.absorb(a.scores, scale, shrink);
        };

        const uint32_t begin = span.token_begin() / FEED_TOKENS * FEED_TOKENS;
        const uint32_t end = span.token_end();
        keys.await_data();
        a.start_scores(keys.buffer());
        await_products<0>();
        weigh(begin);
        a.pack_weights();
        for (uint32_t token = begin + FEED_TOKENS; token < end; token += FEED_TOKENS) {
            keys.await_data();
            values.await_data();
            await_turn();
            a.start_scores(keys.buffer());
            a.start_sums(values.buffer());
            pass_turn();
            await_products<1>();
            weigh(token);
            await_products<0>();
            pin(a.sums);
            finish_stage(values);
            shrink_rows(a.sums, shrink);
            a.pack_weights();
        }
        values.await_data();
        a.start_sums(values.buffer());
        await_products<0>();
        pin(a.sums);
        finish_stage(values);

#pragma unroll
        for (int row = 0; row < 2; row++) {
            const float factor = T::value_scale(p, span.kv_head) / a.softmax.denominator(row);
            if (span.has(mine + row * 8))
                store_result<T::COMPUTE>(a.sums, row, factor, p.dtype,
                                         p.output + span.offset(p, mine + row * 8));
        }
    }

    /* Items get shorter, so every other round runs backwards to even out the blocks. */
    template <class Visit>
    DEVICE static void for_each_span(const attention_params &p, uint32_t work_count, Visit visit)
    {
        for (uint32_t round = 0;; round++) {
            const uint32_t work =
                round * gridDim.x + (round % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
            if (work >= work_count)
                break;
            visit(prefill_span(p, work));
        }
    }

    DEVICE static void run(const attention_params &p)
    {
        extern __shared__ __align__(128) uint8_t shared[];

        let_next_kernel_start();
        pipeline ring(shared_address(shared), FEED_STAGES, FEED_STAGE_BYTES);
        ring.set_up(FEED_WARPS, 2 * WARPGROUP_THREADS / WARP_SIZE);
        const uint32_t work_count = *p.item_count * p.cache.kv_heads;
        await_earlier_kernels();

        if (warp_index() < FEED_WARPS) {
            lower_registers<LOADER_REGISTERS>();
            for_each_span(p, work_count, [&](const prefill_span &span) {
                feed<CACHE>{p, span, ring}.run();
            });
        } else {
            raise_registers<(504 - LOADER_REGISTERS) / 2>();
            pipeline values = ring;
            values.advance();
            const bool goes_first = warp_index() < 2 * FEED_WARPS;
            if (!goes_first)
                pass_turn();
            for_each_span(p, work_count,
                          [&](const prefill_span &span) { attend(p, span, ring, values); });
            if (goes_first)
                await_turn();
        }
    }
};
