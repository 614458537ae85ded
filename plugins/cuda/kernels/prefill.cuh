/* Causal prefill attention on mma.sync. A block takes 128 queries of one KV head, sixteen to a
 * warp, and loads the next pages while it works on these. */
#pragma once

#include "attend.cuh"
#include "span.cuh"

template <tenon_dtype CACHE>
struct warp_prefill {
    using T = tile<CACHE>;
    static constexpr uint32_t THREADS = 256, QUERIES = THREADS / WARP_SIZE * 16;
    static constexpr int PAGES = HEAD_SIZE > 128 ? 2 : 4; /* fits 99 KB and the registers */
    static constexpr uint32_t TOKENS = PAGES * PAGE_TOKENS;
    static constexpr uint32_t STAGE_BYTES = PAGES * T::PAIR_BYTES;
    static constexpr uint32_t BYTES = 2 * STAGE_BYTES + THREADS / WARP_SIZE * QUERY_ROOM_BYTES;
    static constexpr bool IS_PERSISTENT = false;

    /* Slots beyond the last token arrive as zeros. */
    DEVICE static void fetch(const attention_params &p, const prefill_span &span,
                             uint32_t first_token, uint32_t stage)
    {
        constexpr uint32_t PAGE_THREADS = THREADS / PAGES;
        const uint32_t page = threadIdx.x / PAGE_THREADS;
        const uint32_t token = first_token + page * PAGE_TOKENS, end = span.token_end();
        const uint32_t index = span.item.first_page + min(token, end - 1) / PAGE_TOKENS;
        const uint8_t *source = T::keys(p.cache, p.pages[index], span.kv_head);
        for (uint32_t at = threadIdx.x % PAGE_THREADS * 16; at < T::PAIR_BYTES;
             at += PAGE_THREADS * 16)
            copy_async(stage + page * T::PAIR_BYTES + at, source + at,
                       token + T::token_at(at % T::BYTES) < end);
    }

    DEVICE static void attend(const layer_params &layer, const prefill_span &span, uint8_t *shared)
    {
        const attention_params &p = layer.attention;
        const uint32_t begin = span.token_begin() / TOKENS * TOKENS, end = span.token_end();
        const auto stage = [&](uint32_t token) {
            return shared_address(shared) + token / TOKENS % 2 * STAGE_BYTES;
        };
        fetch(p, span, begin, stage(begin));
        commit_copies();

        const uint32_t first = warp_index() * 16, mine = first + lane_index() / 4;
        const uint32_t low = span.position(first), high = span.position(first + 15);
        const uint32_t positions[2] = {span.position(mine), span.position(mine + 8)};
        const float scale = T::score_scale(p, span.kv_head);
        warp_attention<CACHE> attention;
        load_queries<CACHE>(attention.queries, layer, span.has(first) ? 16 : 0,
                            shared + 2 * STAGE_BYTES + warp_index() * QUERY_ROOM_BYTES,
                            [&](uint32_t i) { return span.locate(first + i); });

        for (uint32_t token = begin; token < end; token += TOKENS) {
            await_copies<0>();
            __syncthreads();
            if (token + TOKENS < end)
                fetch(p, span, token + TOKENS, stage(token + TOKENS));
            commit_copies();
            if (!span.has(first) || token > high)
                continue;
            float scores[2 * PAGES][4] = {};
            attention.template score<PAGES>(scores, stage(token));
            if (!span.sees_all(low, high, token, TOKENS))
                mask_scores(scores, [&](int row, uint32_t column) {
                    return span.sees(positions[row], token + column);
                });
            attention.template gather<PAGES>(scores, scale, stage(token));
        }

        const result_writer results(layer);
#pragma unroll
        for (int row = 0; row < 2; row++) {
            const query_place place = span.locate(mine + row * 8);
            const float factor =
                T::value_scale(p, span.kv_head) / attention.softmax.denominator(row);
            if (span.has(mine + row * 8))
                store_result<CACHE>(attention.sums, row, factor, results,
                                    results.start(place.row, place.head));
        }
    }

    DEVICE static void run(const layer_params &layer)
    {
        extern __shared__ __align__(1024) uint8_t shared[];
        const attention_params &p = layer.attention;

        let_next_kernel_start();
        const uint32_t work_count = *p.item_count * p.cache.kv_heads;
        await_earlier_kernels();
        for (uint32_t work = blockIdx.x; work < work_count; work += gridDim.x) {
            attend(layer, prefill_span(p, work), shared);
            __syncthreads();
        }
    }
};
