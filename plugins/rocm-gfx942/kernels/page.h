/* One KV head's page of the cache, stored as the MFMA operands that attention needs.
 *
 * A fragment gives each lane four elements. The keys' fragments come first, one for each 16
 * dimensions: a lane's line is a token, and its elements are dimensions. The values' follow,
 * transposed: a line is a dimension, and the elements are tokens. A lane's fragments lie together
 * in bundles of one load each: [bundle][lane][fragment of the bundle][element]. */
#pragma once

#include "numbers.h"

struct page_layout {
    uint32_t head_size, element_bytes;

    constexpr uint32_t fragments() const
    {
        return 2 * head_size / TILE;
    }

    constexpr uint32_t bundled() const
    {
        return element_bytes == 1 && fragments() % 4 == 0 ? 4 : 2;
    }

    constexpr uint32_t bytes() const
    {
        return 2 * PAGE_TOKENS * head_size * element_bytes;
    }

    constexpr uint32_t offset(bool is_value, uint32_t token, uint32_t dimension) const
    {
        const uint32_t fragment = (is_value * head_size + dimension) / TILE;
        const uint32_t line = is_value ? dimension % TILE : token;
        const uint32_t term = is_value ? token : dimension % TILE;
        const uint32_t lane = term / 4 * TILE + line;
        const uint32_t slot = (fragment / bundled() * WAVE_LANES + lane) * bundled();
        return ((slot + fragment % bundled()) * 4 + term % 4) * element_bytes;
    }

    constexpr uint8_t *locate(const cache_layer &cache, uint32_t page, uint32_t kv_head) const
    {
        return cache.tiles + (uint64_t{page} * cache.kv_heads + kv_head) * bytes();
    }
};

/* What queries and probabilities are rounded to. float16 holds every FP8 value. */
constexpr tenon_dtype compute_type(tenon_dtype cache)
{
    return cache == BFLOAT16 ? BFLOAT16 : FLOAT16;
}

/* A lane's share of a page, in registers. */
template <uint32_t HEAD_SIZE, tenon_dtype CACHE>
struct held_page {
    static constexpr page_layout LAYOUT = {HEAD_SIZE, is_fp8(CACHE) ? 1 : 2};
    static constexpr uint32_t FRAGMENTS = LAYOUT.fragments(), BUNDLED = LAYOUT.bundled();
    using bundle = vec<uint32_t, BUNDLED * LAYOUT.element_bytes>;

    bundle bundles[FRAGMENTS / BUNDLED];

    DEVICE void load(const cache_layer &cache, uint32_t page, uint32_t kv_head)
    {
        constexpr page_layout layout = LAYOUT;
        const bundle *stored = reinterpret_cast<bundle *>(layout.locate(cache, page, kv_head));
        UNROLLED
        for (uint32_t i = 0; i < FRAGMENTS / BUNDLED; i++)
            bundles[i] = stored[i * WAVE_LANES + lane_index()];
    }

    /* `kept` is from keep_tokens. */
    DEVICE halves4 fragment(uint32_t index, halves4 kept) const
    {
        const bundle words = bundles[index / BUNDLED];
        const uint32_t at = index % BUNDLED;
        halves4 result;
        if constexpr (is_fp8(CACHE)) {
            const floats4 x = from_fp8<CACHE>(words[at]);
            result = {bits_as<uint32_t>(__builtin_amdgcn_cvt_pkrtz(x.x, x.y)),
                      bits_as<uint32_t>(__builtin_amdgcn_cvt_pkrtz(x.z, x.w))};
        } else {
            result = {words[2 * at], words[2 * at + 1]};
        }
        return index < FRAGMENTS / 2 ? result : result & kept;
    }
};

/* A mask for values. Slots outside the range may hold NaN, which no probability of 0 cancels. */
DEVICE halves4 keep_tokens(uint32_t page_start, uint32_t begin, uint32_t end)
{
    vec<uint16_t, 4> kept;
    UNROLLED
    for (uint32_t i = 0; i < 4; i++) {
        const uint32_t token = page_start + 4 * lane_quarter() + i;
        kept[i] = token >= begin && token < end ? 0xFFFF : 0;
    }
    return bits_as<halves4>(kept);
}
