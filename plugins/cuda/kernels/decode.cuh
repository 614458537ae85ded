/* Decode attention. The host deals all pages evenly to lanes; a warp takes one lane of one KV head,
 * with all the head's queries in one tensor-core tile. Warps never wait for each other, and their
 * reads run on from one sequence into the next. Sequences that span lanes are merged afterwards. */
#pragma once

#include "attend.cuh"
#include "ring.cuh"

/* About 16 KB in flight for each warp. */
template <tenon_dtype CACHE>
constexpr uint32_t DECODE_STAGES = tile<CACHE>::PAIR_BYTES > 5120   ? 2
                                   : tile<CACHE>::PAIR_BYTES > 4096 ? 3
                                                                    : 4;
template <tenon_dtype CACHE>
using decode_ring = warp_ring<tile<CACHE>::PAIR_BYTES, DECODE_STAGES<CACHE>>;

template <tenon_dtype CACHE>
DEVICE void store_segment(const attention_params &p, const warp_attention<CACHE> &attention,
                          const decode_segment &segment, const uint32_t (&heads)[2],
                          float value_scale)
{
#pragma unroll
    for (int row = 0; row < 2; row++) {
        const float denominator = attention.softmax.denominator(row);
        if (heads[row] == NO_INDEX)
            continue;
        const float factor = value_scale / denominator;
        if (segment.partial == NO_INDEX) {
            const uint64_t index = uint64_t{segment.row} * p.query_heads + heads[row];
            store_result<CACHE>(attention.sums, row, factor, p.dtype, p.output + index * HEAD_SIZE);
            continue;
        }
        const uint32_t index = segment.partial * p.query_heads + heads[row];
        emit_result<CACHE>(attention.sums, row, factor, [&](uint32_t element, float a, float b) {
            *reinterpret_cast<float2 *>(p.partials + index * HEAD_SIZE + element) = {a, b};
        });
        if (lane_index() % 4 == 0)
            p.partial_sums[index] = attention.softmax.peak[row] + __log2f(denominator);
    }
}

template <tenon_dtype CACHE>
DEVICE void decode(const attention_params &p)
{
    using T = tile<CACHE>;
    constexpr uint32_t STAGES = DECODE_STAGES<CACHE>;
    extern __shared__ __align__(128) uint8_t shared[];

    const uint32_t group = p.query_heads / p.cache.kv_heads;
    const uint32_t head_tiles = (group + DECODE_HEADS - 1) / DECODE_HEADS;
    const uint32_t worker = blockIdx.x * (blockDim.x / WARP_SIZE) + warp_index();
    const uint32_t kv_head = worker / head_tiles % p.cache.kv_heads;
    const uint32_t lane_number = worker / head_tiles / p.cache.kv_heads;
    uint32_t heads[2];
    for (int row = 0; row < 2; row++) {
        const uint32_t member = worker % head_tiles * DECODE_HEADS + row * 8 + lane_index() / 4;
        heads[row] = member < group ? kv_head * group + member : NO_INDEX;
    }

    let_next_kernel_start();
    const decode_lane lane = lane_number < p.lane_count ? p.lanes[lane_number] : decode_lane{};
    const uint32_t *pages = p.pages + lane.first_page;
    const auto page_at = [&](uint32_t entry) { return entry < lane.page_count ? pages[entry] : 0; };
    const decode_ring<CACHE> ring(shared_address(shared) +
                                  warp_index() * decode_ring<CACHE>::BYTES);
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
    await_earlier_kernels();
    for (uint32_t entry = 0; entry < STAGES; entry++)
        fetch(entry, first_pages[entry]);

    uint32_t entry = 0;
    for (uint32_t done = 0; done < lane.segment_count; done++) {
        const decode_segment segment = next;
        next = p.segments[lane.first_segment + done + 1]; /* the list has a spare entry */
        const uint16_t *queries = p.queries + uint64_t{segment.row} * p.query_heads * HEAD_SIZE;
        warp_attention<CACHE> attention;
        for (int row = 0; row < 2; row++)
            load_query<CACHE>(attention.queries, row,
                              heads[row] == NO_INDEX ? nullptr : queries + heads[row] * HEAD_SIZE);

        for (uint32_t page = 0; page < segment.page_count; page++, entry++) {
            const uint32_t upcoming = page_at(entry + STAGES);
            const uint32_t skipped = page == 0 ? segment.skipped : 0;
            const uint32_t present = page + 1 == segment.page_count ? segment.present : PAGE_TOKENS;
            float scores[2][4] = {};
            ring.await(entry);
            attention.template score<1>(scores, ring.buffer(entry));
            mask_scores(scores,
                        [&](int, uint32_t token) { return token >= skipped && token < present; });
            attention.template gather<1>(scores, score_scale, ring.buffer(entry), present);
            fetch(entry + STAGES, upcoming);
        }
        store_segment(p, attention, segment, heads, value_scale);
    }
}

/* Four elements of a softmax-weighted mean, over some of a sequence's tokens. */
struct weighted_mean {
    float4 sum;
    float peak, total; /* the weights add up to total * 2^peak */

    DEVICE void merge(const weighted_mean &other)
    {
        const float best = fmaxf(peak, other.peak);
        const float mine = fast_exp2(peak - best), theirs = fast_exp2(other.peak - best);
        sum = {sum.x * mine + other.sum.x * theirs, sum.y * mine + other.sum.y * theirs,
               sum.z * mine + other.sum.z * theirs, sum.w * mine + other.sum.w * theirs};
        total = total * mine + other.total * theirs;
        peak = best;
    }
};

/* Grid: splits x query heads. Block: HEAD_SIZE / 4 x slices, which share out the partials. */
extern "C" __global__ void merge_partials(const attention_params p)
{
    __shared__ weighted_mean slices[MERGE_MAX_SLICES][HEAD_SIZE / 4];

    let_next_kernel_start();
    const decode_split split = p.splits[blockIdx.x];
    await_earlier_kernels();
    if (split.partial_count == 0)
        return;

    weighted_mean mean = {{}, -1e30f, 0};
#pragma unroll 4
    for (uint32_t i = threadIdx.y; i < split.partial_count; i += blockDim.y) {
        const uint32_t index = (split.first_partial + i) * p.query_heads + blockIdx.y;
        const float4 *partial = reinterpret_cast<const float4 *>(p.partials + index * HEAD_SIZE);
        mean.merge({partial[threadIdx.x], p.partial_sums[index], 1});
    }
    slices[threadIdx.y][threadIdx.x] = mean;
    __syncthreads();
    if (threadIdx.y != 0)
        return;
    for (uint32_t slice = 1; slice < blockDim.y; slice++)
        mean.merge(slices[slice][threadIdx.x]);

    const float factor = 1 / mean.total;
    uint16_t *result = p.output + (uint64_t{split.row} * p.query_heads + blockIdx.y) * HEAD_SIZE;
    reinterpret_cast<uint2 *>(result)[threadIdx.x] = {
        pack_pair(p.dtype, mean.sum.x * factor, mean.sum.y * factor),
        pack_pair(p.dtype, mean.sum.z * factor, mean.sum.w * factor)};
}
