/* Split-KV decode. A block is one wave: it takes one of the plan's lanes for up to 16 query heads
 * of one KV head. Pages go straight to registers, one ahead of the arithmetic. */
#pragma once

#include "softmax.h"

template <uint32_t HEAD_SIZE, tenon_dtype CACHE>
DEVICE void decode(const attention_params &p)
{
    const decode_lane share = p.lanes[block_y()];
    if (share.page_count == 0)
        return;
    const uint32_t kv_heads = p.cache.kv_heads, group = p.query_heads / kv_heads;
    const uint32_t kv_head = block_x() % kv_heads;
    const uint32_t member = block_x() / kv_heads * TILE + lane_line();
    const uint32_t head = kv_head * group + lesser(member, group - 1);
    const float scale = p.scale * p.cache.scales[kv_head] * LOG2_E;

    auto next = (CONSTANT const uint32_t *)p.pages + share.first_page;
    const auto last = next + share.page_count - 1;
    held_page<HEAD_SIZE, CACHE> coming;
    coming.load(p.cache, *next, kv_head);
    for (uint32_t s = 0; s < share.segment_count; s++) {
        const decode_segment segment = p.segments[share.first_segment + s];
        const uint64_t at = (uint64_t{segment.row} * p.query_heads + head) * HEAD_SIZE;
        const uint32_t token_end = (segment.page_count - 1) * PAGE_TOKENS + segment.present;
        running_attention<HEAD_SIZE, compute_type(CACHE), 1> attention;
        attention.begin(0, p.queries + at);

        for (uint32_t start = 0; start < token_end; start += PAGE_TOKENS) {
            const auto page = coming;
            /* The last page is loaded twice: after a branch the compiler would wait for all loads.
             */
            next += next != last;
            coming.load(p.cache, *next, kv_head);
            const halves4 kept = keep_tokens(start, segment.skipped, token_end);
            attention.template absorb<1>(
                scale, [&](uint32_t, uint32_t index) { return page.fragment(index, kept); },
                [&](uint32_t, uint32_t token) {
                    return start + token >= segment.skipped && start + token < token_end;
                });
        }

        const float total = attention.total(0);
        const float factor = p.cache.scales[kv_heads + kv_head] / total;
        if (member >= group)
            continue;
        if (segment.partial == NO_INDEX) {
            attention.store(0, factor, p.dtype, p.output + at);
            continue;
        }
        const uint64_t partial = uint64_t{segment.partial} * p.query_heads + head;
        floats4 *outputs = reinterpret_cast<floats4 *>(p.partials + partial * HEAD_SIZE);
        UNROLLED
        for (uint32_t part = 0; part < HEAD_SIZE / TILE; part++)
            outputs[4 * part + lane_quarter()] = attention.outputs[0][part] * factor;
        if (lane_quarter() == 0)
            p.partial_sums[partial] = attention.peaks[0] + binary_log(total);
    }
}

/* One block for each head of a split sequence. Waves take its partials in turn. */
template <uint32_t HEAD_SIZE>
DEVICE void merge(const attention_params &p)
{
    using wave_outputs = floats4[BLOCK_WAVES][HEAD_SIZE / 4];
    LDS(wave_outputs, outputs);

    const decode_split split = p.splits[block_y()];
    if (split.partial_count == 0)
        return;
    const auto partial = [&](uint32_t i) {
        return uint64_t{split.first_partial + i} * p.query_heads + block_x();
    };
    float peak = -INFINITE;
    for (uint32_t i = lane_index(); i < split.partial_count; i += WAVE_LANES)
        peak = greater(peak, p.partial_sums[partial(i)]);
    peak = wave_max(peak);

    const uint32_t quad = lesser(lane_index(), HEAD_SIZE / 4 - 1);
    floats4 sum = 0;
    float total = 0;
    for (uint32_t i = wave_index(); i < split.partial_count; i += BLOCK_WAVES) {
        const float weight = power_of_two(p.partial_sums[partial(i)] - peak);
        sum += weight * reinterpret_cast<floats4 *>(p.partials + partial(i) * HEAD_SIZE)[quad];
        total += weight;
    }
    if (quad == lane_index())
        outputs[wave_index()][quad] = sum;
    total = across_waves<BLOCK_WAVES>(total, [](float a, float b) { return a + b; });
    if (thread_index() != quad)
        return;
    for (uint32_t wave = 1; wave < BLOCK_WAVES; wave++)
        sum += outputs[wave][quad];
    const uint64_t at = (uint64_t{split.row} * p.query_heads + block_x()) * HEAD_SIZE;
    store_halves<4>(p.dtype, p.output + at + 4 * quad, sum / total);
}
