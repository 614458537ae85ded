/* Paged prefill. A block takes one of the plan's items for one KV head. In each round every wave
 * widens one page into LDS and fetches its next, and then all of them attend to those pages. */
#pragma once

#include "softmax.h"

template <uint32_t HEAD_SIZE, tenon_dtype CACHE>
DEVICE void prefill(const attention_params &p)
{
    constexpr uint32_t TILES = PREFILL_TILES(HEAD_SIZE), ROUND_TOKENS = BLOCK_WAVES * PAGE_TOKENS;
    using page = held_page<HEAD_SIZE, CACHE>;
    using round_pages = halves4[BLOCK_WAVES][page::FRAGMENTS][WAVE_LANES];
    LDS(round_pages, shared);

    const uint32_t kv_heads = p.cache.kv_heads, group = p.query_heads / kv_heads;
    const uint32_t kv_head = block_x() % kv_heads;
    if (block_x() / kv_heads >= *p.item_count)
        return;
    const prefill_item item = p.items[block_x() / kv_heads];
    const float scale = p.scale * p.cache.scales[kv_head] * LOG2_E;

    /* Lanes beyond the item's last query repeat it, and store nothing. */
    const auto position = [&](uint32_t query) {
        return item.first_position + lesser(query, item.query_end - 1) / group;
    };
    const auto first_seen = [&](uint32_t at) { return at < p.window ? 0 : at - p.window + 1; };
    const auto offset = [&](uint32_t query) {
        const uint64_t row = item.first_row + query / group;
        return (row * p.query_heads + kv_head * group + query % group) * HEAD_SIZE;
    };
    const uint32_t begin = first_seen(position(item.first_query));
    const uint32_t end = position(item.query_end) + 1;
    const uint32_t first_query = item.first_query + wave_index() * TILES * TILE;
    const uint32_t wave_begin = first_seen(position(first_query));
    const uint32_t wave_end =
        first_query < item.query_end ? position(first_query + TILES * TILE - 1) + 1 : 0;

    running_attention<HEAD_SIZE, compute_type(CACHE), TILES> attention;
    uint32_t positions[TILES];
    UNROLLED
    for (uint32_t tile = 0; tile < TILES; tile++) {
        const uint32_t query = lesser(first_query + tile * TILE + lane_line(), item.query_end - 1);
        attention.begin(tile, p.queries + offset(query));
        positions[tile] = position(query);
    }

    page coming;
    const auto fetch = [&](uint32_t start) {
        const uint32_t index = lesser(start + wave_index() * PAGE_TOKENS, end - 1) / PAGE_TOKENS;
        coming.load(p.cache, ((CONSTANT const uint32_t *)p.pages)[item.first_page + index],
                    kv_head);
    };
    fetch(begin - begin % PAGE_TOKENS);
    for (uint32_t start = begin - begin % PAGE_TOKENS; start < end; start += ROUND_TOKENS) {
        const halves4 kept = keep_tokens(start + wave_index() * PAGE_TOKENS, begin, end);
        block_barrier();
        UNROLLED
        for (uint32_t index = 0; index < page::FRAGMENTS; index++)
            shared[wave_index()][index][lane_index()] = coming.fragment(index, kept);
        block_barrier();
        if (start + ROUND_TOKENS < end)
            fetch(start + ROUND_TOKENS);
        if (start >= wave_end || start + ROUND_TOKENS <= wave_begin)
            continue;
        attention.template absorb<BLOCK_WAVES>(
            scale, [&](uint32_t at, uint32_t index) { return shared[at][index][lane_index()]; },
            [&](uint32_t tile, uint32_t token) {
                /* For a later token the distance wraps around, far beyond any window. */
                return positions[tile] - start - token < lesser(p.window, 1U << 31);
            });
    }

    UNROLLED
    for (uint32_t tile = 0; tile < TILES; tile++) {
        const uint32_t query = first_query + tile * TILE + lane_line();
        const float factor = p.cache.scales[kv_heads + kv_head] / attention.total(tile);
        if (query < item.query_end)
            attention.store(tile, factor, p.dtype, p.output + offset(query));
    }
}
