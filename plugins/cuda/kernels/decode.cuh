/* Decode attention. The host deals all pages evenly to lanes; a warp takes one lane of one KV head,
 * with all the head's queries in one tensor-core tile. Warps never wait for each other, and their
 * reads run on from one sequence into the next. Sequences that span lanes are merged afterwards.
 *
 * In a step of decodes alone this is the cache write too: the warp that has a sequence's last page
 * stores the new token, both in the cache and in its own copy of that page. */
#pragma once

#include "attend.cuh"
#include "ring.cuh"

#include <algorithm>

/* About 16 KB in flight for each warp. More measures no faster. */
template <tenon_dtype CACHE>
constexpr uint32_t DECODE_STAGES = std::clamp(16384 / tile<CACHE>::PAIR_BYTES, 2U, 4U);
template <tenon_dtype CACHE>
using decode_ring = warp_ring<tile<CACHE>::PAIR_BYTES, DECODE_STAGES<CACHE>>;
template <tenon_dtype CACHE>
constexpr uint32_t DECODE_WARP_BYTES = decode_ring<CACHE>::BYTES + QUERY_ROOM_BYTES;

template <tenon_dtype CACHE>
DEVICE void store_segment(const result_writer &results, const warp_attention<CACHE> &attention,
                          const decode_segment &segment, uint32_t first_head, uint32_t head_count,
                          float value_scale)
{
    const attention_params &p = results.layer.attention;
#pragma unroll
    for (int row = 0; row < 2; row++) {
        const float denominator = attention.softmax.denominator(row);
        const uint32_t head = first_head + row * 8 + lane_index() / 4;
        if (head >= first_head + head_count)
            continue;
        const float factor = value_scale / denominator;
        if (segment.partial == NO_INDEX) {
            store_result<CACHE>(attention.sums, row, factor, results,
                                results.start(segment.row, head));
            continue;
        }
        const uint32_t index = segment.partial * p.query_heads + head;
        emit_result<CACHE>(attention.sums, row, factor, [&](uint32_t element, float a, float b) {
            *reinterpret_cast<float2 *>(p.partials + index * HEAD_SIZE + element) = {a, b};
        });
        if (lane_index() % 4 == 0)
            p.partial_sums[index] = attention.softmax.peak[row] + __log2f(denominator);
    }
}

template <tenon_dtype CACHE>
DEVICE void decode(const layer_params &layer)
{
    const attention_params &p = layer.attention;
    using T = tile<CACHE>;
    constexpr uint32_t STAGES = DECODE_STAGES<CACHE>;
    extern __shared__ __align__(1024) uint8_t shared[];

    const uint32_t group = p.query_heads / p.cache.kv_heads;
    const uint32_t head_tiles = (group + DECODE_HEADS - 1) / DECODE_HEADS;
    const uint32_t worker = blockIdx.x * (blockDim.x / WARP_SIZE) + warp_index();
    const uint32_t kv_head = worker / head_tiles % p.cache.kv_heads;
    const uint32_t lane_number = worker / head_tiles / p.cache.kv_heads;
    const uint32_t first_member = worker % head_tiles * DECODE_HEADS;
    const uint32_t first_head = kv_head * group + first_member;
    const uint32_t head_count = min(group - first_member, uint32_t{DECODE_HEADS});
    uint8_t *own_memory = shared + warp_index() * DECODE_WARP_BYTES<CACHE>;

    let_next_kernel_start();
    const decode_lane lane = lane_number < p.lane_count ? p.lanes[lane_number] : decode_lane{};
    const uint32_t *pages = p.pages + lane.first_page;
    const auto page_at = [&](uint32_t entry) { return entry < lane.page_count ? pages[entry] : 0; };
    const decode_ring<CACHE> ring(shared_address(own_memory));
    const auto fetch = [&](uint32_t entry, uint32_t page) {
        if (entry < lane.page_count)
            ring.fill(entry, T::keys(p.cache, page, kv_head));
        else
            ring.skip();
    };
    const float score_scale = T::score_scale(p, kv_head), value_scale = T::value_scale(p, kv_head);
    uint32_t first_pages[STAGES];
    for (uint32_t entry = 0; entry < STAGES; entry++)
        first_pages[entry] = page_at(entry);
    decode_segment next = p.segments[lane.first_segment];
    const result_writer results(layer);
    if (!layer.decodes_write)
        await_earlier_kernels();
    for (uint32_t entry = 0; entry < STAGES; entry++)
        fetch(entry, first_pages[entry]);
    const uint32_t slot = lane_index() / HEAD_LANES;
    const divisor stored_scale(cache_scale(p.cache, kv_head, slot == 1));
    if (is_fp8(CACHE))
        asm volatile("" ::"f"(stored_scale.inverse)); /* is worked out before the wait */
    await_earlier_kernels();

    uint32_t entry = 0;
    for (uint32_t done = 0; done < lane.segment_count; done++) {
        const decode_segment segment = next;
        next = p.segments[lane.first_segment + done + 1]; /* the list has a spare entry */
        const bool writes = layer.decodes_write && segment.is_last;
        const uint32_t last_page = pages[entry + segment.page_count - 1];
        new_entry<CACHE> fresh(layer, segment.row, kv_head, slot == 1, writes && slot < 2);
        warp_attention<CACHE> attention;
        load_queries<CACHE>(attention.queries, layer, head_count,
                            own_memory + decode_ring<CACHE>::BYTES, [&](uint32_t i) {
                                return query_place{segment.row, first_head + i, segment.position};
                            });
        if (writes)
            fresh.prepare(rotation::at(layer, segment.position), stored_scale, first_member == 0);

        for (uint32_t page = 0; page < segment.page_count; page++, entry++) {
            const uint32_t upcoming = page_at(entry + STAGES);
            const uint32_t skipped = page == 0 ? segment.skipped : 0;
            const uint32_t present = page + 1 == segment.page_count ? segment.present : PAGE_TOKENS;
            float scores[2][4] = {};
            ring.await(entry);
            if (writes && page + 1 == segment.page_count) {
                fresh.store(own_memory + (ring.buffer(entry) - ring.base), segment.position);
                publish_shared();
                __syncwarp();
                if (first_member == 0)
                    fresh.store(T::keys(p.cache, last_page, kv_head), segment.position);
            }
            attention.template score<1>(scores, ring.buffer(entry));
            mask_scores(scores,
                        [&](int, uint32_t token) { return token >= skipped && token < present; });
            attention.template gather<1>(scores, score_scale, ring.buffer(entry), present);
            fetch(entry + STAGES, upcoming);
        }
        store_segment(results, attention, segment, first_head, head_count, value_scale);
    }
}
