/* The warpgroup of Hopper's prefill attention that keeps an item's start and end away from the
 * tensor cores. It prepares each item's queries in shared memory, where the results later take
 * their place, and stores those. A thread touches the same pieces throughout. */
#pragma once

#include "cuda/kernels/pipeline.cuh"
#include "cuda/kernels/result.cuh"
#include "cuda/kernels/span.cuh"
#include "wgmma.cuh"

constexpr uint32_t ITEM_QUERIES = 128, ITEM_STAGES = 3;
/* Queries lie in one or two panels of 128-byte rows. */
constexpr uint32_t PANEL_BYTES = ITEM_QUERIES * TILE_ROW_BYTES;
constexpr uint32_t ITEM_STAGE_BYTES = (HEAD_SIZE + 63) / 64 * PANEL_BYTES;

DEVICE uint32_t query_offset(uint32_t query, uint32_t element)
{
    return element / 64 * PANEL_BYTES + swizzled(query, element % 64 / VECTOR_HALVES);
}

/* All that the computing warps need to know of an item. */
struct item_notes {
    uint32_t token_begin, token_end;
    float score_scale, value_scale;
    uint32_t positions[ITEM_QUERIES];
};

/* Blocks are dealt work back and forth, which evens out items that get longer or shorter. */
DEVICE uint32_t nth_work(uint32_t n)
{
    return n * gridDim.x + (n % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
}

DEVICE uint32_t count_items(uint32_t work_count)
{
    const uint32_t whole = work_count / gridDim.x;
    return whole + (nth_work(whole) < work_count);
}

/* Thread i locates query i, and tells the lanes that hold its elements. Those take neighbouring
 * queries one after another, since the heads of a token share a rotation. */
template <tenon_dtype CACHE>
struct tender {
    using T = tile<CACHE>;

    const layer_params &layer;
    pipeline ring;
    item_notes *notes; /* [ITEM_STAGES] */

    DEVICE static uint32_t of_query(uint32_t own, uint32_t i)
    {
        return __shfl_sync(ALL_LANES, own, i, HEAD_LANES);
    }

    DEVICE uint32_t address(uint32_t i, uint32_t half) const
    {
        const uint32_t query = threadIdx.x % WARPGROUP_THREADS / HEAD_LANES * HEAD_LANES + i;
        return ring.buffer() + query_offset(query, first_element(half));
    }

    DEVICE head_bits load(uint32_t i) const
    {
        return holds_elements() ? head_bits{load_shared(address(i, 0)), load_shared(address(i, 1))}
                                : head_bits{};
    }

    /* `own_head` counts heads of the output; NO_INDEX stands for none. */
    DEVICE void store_results(uint32_t own_head) const
    {
        constexpr uint32_t BATCH = 4;
        result_writer(layer).specialize_vectors([&](auto store_vector) {
#pragma unroll 1
            for (uint32_t first = 0; first < HEAD_LANES; first += BATCH) {
                uint32_t heads[BATCH];
                head_bits bits[BATCH];
#pragma unroll
                for (uint32_t i = 0; i < BATCH; i++)
                    heads[i] = of_query(own_head, first + i), bits[i] = load(first + i);
#pragma unroll
                for (uint32_t i = 0; i < 2 * BATCH; i++)
                    store_vector(heads[i / 2] != NO_INDEX && holds_elements(),
                                 uint64_t{heads[i / 2]} * HEAD_SIZE + first_element(i % 2),
                                 bits[i / 2].halves[i % 2]);
            }
        });
    }

    /* `own_head` counts heads of qkv. */
    DEVICE void fetch_queries(uint32_t own_head) const
    {
#pragma unroll
        for (uint32_t i = 0; i < HEAD_LANES; i++) {
            const uint16_t *head = layer.write.qkv + uint64_t{of_query(own_head, i)} * HEAD_SIZE;
            if (holds_elements())
                for (uint32_t half = 0; half < 2; half++)
                    copy_async(address(i, half), head + first_element(half));
        }
        commit_copies();
    }

    DEVICE void prepare_queries(uint32_t own_position) const
    {
        uint32_t position = of_query(own_position, 0);
        rotation turn = rotation::at(layer, position);
        await_copies<0>();
        head_bits ahead = load(0);
#pragma unroll 2
        for (uint32_t i = 0; i < HEAD_LANES; i++) {
            const uint32_t next = of_query(own_position, i + 1);
            const head_bits raw = ahead;
            ahead = load((i + 1) % HEAD_LANES);
            const head_bits bits = prepare_query<T::COMPUTE>(layer, raw, turn);
            if (next > position)
                turn = rotation::at(layer, position = next);
            if (holds_elements())
                for (uint32_t half = 0; half < 2; half++)
                    store_shared(address(i, half), bits.halves[half]);
        }
    }

    /* Takes the ring's next stage from the results of `head`, for which it returns the new one. */
    DEVICE uint32_t replace(uint32_t head, const prefill_span &span) const
    {
        const write_params &w = layer.write;
        const uint32_t query = threadIdx.x % WARPGROUP_THREADS;
        const query_place place = span.locate(query);
        const uint16_t *source = head_in_qkv(w, place.row, place.head);
        const float score_scale = T::score_scale(layer.attention, span.kv_head);
        const float value_scale = T::value_scale(layer.attention, span.kv_head);
        const uint32_t token_begin = span.token_begin(), token_end = span.token_end();
        const uint32_t output = span.has(query) ? place.row * w.query_heads + place.head : NO_INDEX;
        for (uint32_t element = 0; element < HEAD_SIZE; element += 64)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(source + element));
        if (layer.rotations)
            asm volatile("prefetch.global.L1 [%0];" ::"l"(
                layer.rotations + uint64_t{place.position} * HEAD_SIZE + query * 32 % HEAD_SIZE));

        ring.await_room();
        item_notes &note = notes[ring.stage];
        note.positions[query] = place.position;
        if (query == 0) {
            note.token_begin = token_begin, note.token_end = token_end;
            note.score_scale = score_scale, note.value_scale = value_scale;
        }
        if (ring.round > 0)
            store_results(head);
        fetch_queries(place.row * (w.query_heads + 2 * w.cache.kv_heads) + place.head);
        prepare_queries(place.position);
        ring.publish();
        return output;
    }

    DEVICE void run(uint32_t count)
    {
        static_assert(ITEM_STAGES == 3);
        uint32_t oldest = NO_INDEX, middle = NO_INDEX, newest = NO_INDEX;
#pragma unroll 1
        for (uint32_t n = 0; n < count + ITEM_STAGES; n++, ring.advance()) {
            uint32_t head = NO_INDEX;
            if (n < count) {
                head = replace(oldest, prefill_span(layer.attention, nth_work(n)));
            } else if (ring.round > 0) {
                ring.await_room();
                store_results(oldest);
            }
            oldest = middle, middle = newest, newest = head;
        }
    }
};
