/* Causal prefill attention on wgmma. One warpgroup loads keys and values, one tends queries and
 * results, and two take 64 queries each. Those take turns at the tensor cores, so that one's
 * softmax runs under the other's products; and each scores the next tile, even of the next item,
 * in the same turn in which it sums the values of the last. */
#pragma once

#include "feed.cuh"
#include "tender.cuh"
#include "weigh.cuh"

template <tenon_dtype CACHE>
struct warpgroup_attention {
    using T = tile<CACHE>;
    static constexpr int SCORE_TILES = FEED_TOKENS / 8, VALUE_STEPS = FEED_TOKENS / 16;
    static constexpr uint32_t OCTET_BYTES = 8 * wide_tile::ROW_BYTES;

    float scores[SCORE_TILES][4];
    uint32_t weights[VALUE_STEPS][4];
    float sums[2 * HEAD_CHUNKS][4] = {};

    DEVICE void start_scores(uint32_t queries, uint32_t keys)
    {
        const uint64_t a = describe_swizzled(queries), b = describe_pieces(keys, 128, OCTET_BYTES);
        begin_products();
#pragma unroll
        for (int chunk = 0; chunk < HEAD_CHUNKS; chunk++)
            wgmma<FEED_TOKENS>::from_shared<T::COMPUTE>(scores,
                                                        advance(a, query_offset(0, chunk * 16)),
                                                        advance(b, chunk * 256), chunk > 0);
        commit_products();
    }

    DEVICE void start_sums(uint32_t values, bool keep)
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
            wgmma<MAIN>::template from_registers<T::COMPUTE, 1>(sums, weights[step], b,
                                                                keep || step > 0);
            if constexpr (REST > 0)
                wgmma<REST>::template from_registers<T::COMPUTE, 1>(
                    sums + MAIN / 8, weights[step], advance(b, MAIN * 16), keep || step > 0);
        }
        commit_products();
    }

    /* In place of the warp's queries, which start at `first`. */
    template <tenon_dtype DTYPE>
    DEVICE void leave_results(uint32_t buffer, uint32_t first, const float (&factors)[2]) const
    {
        const uint32_t lane = lane_index();
#pragma unroll
        for (int chunk = 0; chunk < HEAD_CHUNKS; chunk++) {
            uint32_t matrices[4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const float *pair = sums[2 * chunk + i / 2] + i % 2 * 2;
                matrices[i] = pack_pair(DTYPE, pair[0] * factors[i % 2], pair[1] * factors[i % 2]);
            }
            store_matrices(matrices,
                           buffer + query_offset(first + lane % 16, chunk * 16 + lane / 16 * 8));
        }
    }
};

/* One computing warp's way through all of the block's tiles. */
template <tenon_dtype CACHE>
struct attender {
    const attention_params &p;
    const item_notes *notes;
    /* The feed's ring holds keys, then their values. These two each visit every other stage. */
    pipeline keys, values;
    pipeline queries, results; /* the item that is being scored, and that being summed */
    uint32_t first;            /* of the warp's queries */

    warpgroup_attention<CACHE> a;
    lazy_softmax softmax;
    uint32_t token, token_end;
    uint32_t lowest, highest; /* of the warp's positions */
    float score_scale;

    /* Barriers 1 and 2 belong to the computing warpgroups. */
    DEVICE void await_turn() const
    {
        asm volatile("bar.sync %0, 256;" ::"r"(1 + first / 64) : "memory");
    }

    DEVICE void pass_turn() const
    {
        asm volatile("bar.arrive %0, 256;" ::"r"(2 - first / 64) : "memory");
    }

    DEVICE static void finish_stage(pipeline &cursor)
    {
        cursor.release();
        cursor.advance();
        cursor.advance();
    }

    DEVICE void begin_item()
    {
        queries.await_data();
        const item_notes &note = notes[queries.stage];
        token = note.token_begin / FEED_TOKENS * FEED_TOKENS;
        token_end = note.token_end;
        lowest = note.positions[first], highest = note.positions[first + 15];
        score_scale = note.score_scale;
    }

    DEVICE void start_scores()
    {
        a.start_scores(queries.buffer() + first / 64 * 64 * TILE_ROW_BYTES, keys.buffer());
    }

    DEVICE void finish_scores()
    {
        const visibility view = {p.window};
        pin(a.scores);
        finish_stage(keys);
        if (!view.sees_all(lowest, highest, token, FEED_TOKENS)) {
            const uint32_t *positions = notes[queries.stage].positions + first + lane_index() / 4;
            hide_unseen(a.scores, {positions[0], positions[8]}, view, token);
        }
    }

    DEVICE void weigh(bool is_first)
    {
        if (is_first)
            softmax = {};
        softmax.weigh<tile<CACHE>::COMPUTE>(a.weights, a.scores, score_scale, is_first, a.sums);
    }

    DEVICE void finish_item()
    {
        const float scale = notes[results.stage].value_scale;
        const float factors[2] = {__fdividef(scale, softmax.denominator(0)),
                                  __fdividef(scale, softmax.denominator(1))};
        if (p.dtype == TENON_DTYPE_BFLOAT16)
            a.template leave_results<TENON_DTYPE_BFLOAT16>(results.buffer(), first, factors);
        else
            a.template leave_results<TENON_DTYPE_FLOAT16>(results.buffer(), first, factors);
        results.release();
        results.advance();
    }

    DEVICE void run(uint32_t items_left)
    {
        if (first >= 64)
            pass_turn();
        begin_item();
        keys.await_data();
        start_scores();
        await_products<0>();
        finish_scores();
        weigh(true);

        bool has_sums = false;
        for (;;) {
            token += FEED_TOKENS;
            const bool is_new_item = token >= token_end;
            if (is_new_item) {
                if (--items_left == 0)
                    break;
                queries.advance();
                begin_item();
            }
            keys.await_data();
            values.await_data();
            await_turn();
            start_scores();
            a.start_sums(values.buffer(), has_sums);
            pass_turn();
            await_products<1>();
            finish_scores();
            await_products<0>();
            pin(a.sums);
            pin(a.weights);
            finish_stage(values);
            if (is_new_item)
                finish_item();
            weigh(is_new_item);
            has_sums = !is_new_item;
        }

        values.await_data();
        a.start_sums(values.buffer(), has_sums);
        await_products<0>();
        pin(a.sums);
        finish_item();
        if (first < 64)
            await_turn();
    }
};

template <tenon_dtype CACHE>
struct warpgroup_prefill {
    static constexpr uint32_t THREADS = 4 * WARPGROUP_THREADS, QUERIES = ITEM_QUERIES;
    static constexpr uint32_t ITEM_RING_BYTES = ITEM_STAGES * ITEM_STAGE_BYTES;
    static constexpr uint32_t FEED_RING_BYTES = FEED_STAGES * FEED_STAGE_BYTES;
    static constexpr uint32_t NOTES_OFFSET =
        ITEM_RING_BYTES + FEED_RING_BYTES + (ITEM_STAGES + FEED_STAGES) * STAGE_BARRIER_BYTES;
    static constexpr uint32_t BYTES = NOTES_OFFSET + ITEM_STAGES * sizeof(item_notes);
    static constexpr bool IS_PERSISTENT = true;
    /* For each thread; the four warpgroups have 512 between them. */
    static constexpr int COMPUTING_REGISTERS = 192, FEED_REGISTERS = is_fp8(CACHE) ? 56 : 48;
    static constexpr int TENDER_REGISTERS = 512 - 2 * COMPUTING_REGISTERS - FEED_REGISTERS;

    DEVICE static void run(const layer_params &layer)
    {
        extern __shared__ __align__(1024) uint8_t shared[];
        const attention_params &p = layer.attention;
        constexpr uint32_t COMPUTING_WARPS = ITEM_QUERIES / 16;

        let_next_kernel_start();
        const uint32_t base = shared_address(shared);
        const uint32_t barriers = base + ITEM_RING_BYTES + FEED_RING_BYTES;
        const pipeline items(base, barriers, ITEM_STAGES, ITEM_STAGE_BYTES);
        const pipeline tiles(base + ITEM_RING_BYTES, items.end(), FEED_STAGES, FEED_STAGE_BYTES);
        item_notes *notes = reinterpret_cast<item_notes *>(shared + NOTES_OFFSET);
        items.set_up(WARPGROUP_THREADS / WARP_SIZE, COMPUTING_WARPS);
        tiles.set_up(FEED_WARPS, COMPUTING_WARPS);
        const uint32_t count = count_items(*p.item_count * p.cache.kv_heads);
        await_earlier_kernels();
        if (count == 0)
            return;

        const uint32_t warp = warp_index();
        if (warp < FEED_WARPS) {
            lower_registers<FEED_REGISTERS>();
            feed<CACHE>{p, tiles}.run(count);
        } else if (warp < 2 * FEED_WARPS) {
            lower_registers<TENDER_REGISTERS>();
            tender<CACHE>{layer, items, notes}.run(count);
        } else {
            raise_registers<COMPUTING_REGISTERS>();
            pipeline values = tiles;
            values.advance();
            attender<CACHE>{p, notes, tiles, values, items, items, (warp - 2 * FEED_WARPS) * 16}
                .run(count);
        }
    }
};
