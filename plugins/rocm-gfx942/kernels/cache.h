/* Writing rows into the cache, and moving whole blocks. */
#pragma once

#include "page.h"

/* A lane holds up to two of a head's pairs (i, i + head_size / 2), as {i, i', pair, pair'}. */
struct head_share {
    uint32_t half;

    DEVICE bool has(uint32_t element) const
    {
        return lane_index() + element % 2 * WAVE_LANES < half;
    }

    DEVICE uint32_t dimension(uint32_t element) const
    {
        return lane_index() + element % 2 * WAVE_LANES + element / 2 * half;
    }

    DEVICE floats4 load(tenon_dtype dtype, const uint16_t *head) const
    {
        floats4 x;
        UNROLLED
        for (uint32_t i = 0; i < 4; i++)
            x[i] = has(i) ? from_half(dtype, head[dimension(i)]) : 0;
        return x;
    }
};

/* {cosines, sines}. The instructions take turns, of which float would keep too little of the
 * fraction at far positions. */
DEVICE floats4 rotation(const write_params &p, const head_share &share, uint32_t position)
{
    floats4 turn = 0;
    UNROLLED
    for (uint32_t i = 0; i < 2; i++) {
        if (!share.has(i))
            continue;
        const double turns =
            position * double{p.frequencies[share.dimension(i)]} * (1 / 6.283185307179586);
        const float fraction = turns - __builtin_rint(turns);
        turn[i] = __builtin_amdgcn_cosf(fraction);
        turn[2 + i] = __builtin_amdgcn_sinf(fraction);
    }
    return turn * p.rope_scale;
}

/* `stored` counts through [K, V][kv_heads]. */
DEVICE void store_head(const write_params &p, const head_share &share, const step_row &row,
                       uint32_t stored, floats4 x)
{
    const tenon_dtype type = p.cache_dtype;
    const page_layout layout = {p.head_size, is_fp8(type) ? 1U : 2U};
    uint8_t *page = layout.locate(p.cache, row.page, stored % p.cache.kv_heads);
    float largest = 0;
    uint32_t beyond = 0;
    UNROLLED
    for (uint32_t i = 0; i < 4; i++) {
        if (!share.has(i))
            continue;
        if (p.key_offsets && stored < p.cache.kv_heads)
            x[i] -= p.key_offsets[stored * p.head_size + share.dimension(i)];
        largest = greater(__builtin_fabsf(x[i]), largest);
        const float scaled = x[i] / p.cache.scales[stored];
        const float fitted = type == BFLOAT16 ? scaled : saturate(scaled, largest_finite(type));
        beyond += __builtin_fabsf(scaled) > largest_finite(type);
        uint8_t *target = page + layout.offset(stored >= p.cache.kv_heads,
                                               row.position % PAGE_TOKENS, share.dimension(i));
        if (is_fp8(type))
            *target = to_fp8(type, fitted, 0);
        else
            *reinterpret_cast<uint16_t *>(target) = to_half(type, fitted);
    }
    if (bits_as<uint32_t>(largest) > __atomic_load_n(p.maxima + stored, __ATOMIC_RELAXED))
        __atomic_fetch_max(p.maxima + stored, bits_as<uint32_t>(largest), __ATOMIC_RELAXED);
    if (beyond)
        __atomic_fetch_add(p.saturations + stored, beyond, __ATOMIC_RELAXED);
}

/* A block for each row, and a wave for each head in turn. */
KERNEL(write_rows, WRITE_MAX_THREADS, write_params)
{
    const step_row row = p.rows[block_x()];
    if (row.page == NO_INDEX)
        return;
    const head_share share = {p.head_size / 2};
    const floats4 turn = p.frequencies ? rotation(p, share, row.position) : 0;
    const uint32_t first_value = p.query_heads + p.cache.kv_heads;
    const uint32_t heads = first_value + p.cache.kv_heads;
    const uint32_t waves = __builtin_amdgcn_workgroup_size_x() / WAVE_LANES;

    for (uint32_t head = wave_index(); head < heads; head += waves) {
        floats4 x = share.load(p.dtype, p.qkv + (uint64_t{block_x()} * heads + head) * p.head_size);
        const uint16_t *gains = head < p.query_heads ? p.query_norm : p.key_norm;
        if (gains && head < first_value) {
            const float squares = wave_sum(x.x * x.x + x.y * x.y + x.z * x.z + x.w * x.w);
            x *= __builtin_amdgcn_rsqf(squares / p.head_size + p.norm_epsilon);
            x *= share.load(p.dtype, gains);
        }
        if (p.frequencies && head < first_value) {
            const floats4 given = x;
            x.lo = given.lo * turn.lo - given.hi * turn.hi;
            x.hi = given.hi * turn.lo + given.lo * turn.hi;
        }
        if (head >= p.query_heads) {
            store_head(p, share, row, head - p.query_heads, x);
            continue;
        }
        const tenon_dtype type = compute_type(p.cache_dtype);
        uint16_t *query = p.queries + (uint64_t{block_x()} * p.query_heads + head) * p.head_size;
        UNROLLED
        for (uint32_t i = 0; i < 4; i++)
            if (share.has(i))
                query[share.dimension(i)] = to_half(type, saturate(x[i], largest_finite(type)));
    }
}

/* The grid of these two is blocks x layers. */
DEVICE uint8_t *listed_block(const block_move_params &p, const uint32_t *list)
{
    return p.pool + block_y() * p.layer_bytes + list[block_x()] * p.block_bytes;
}

KERNEL(copy_blocks, BLOCK_THREADS, block_move_params)
{
    const piece *source = reinterpret_cast<piece *>(listed_block(p, p.blocks));
    piece *target = reinterpret_cast<piece *>(listed_block(p, p.targets));
    for (uint32_t i = thread_index(); i < p.block_bytes / PIECE_BYTES; i += BLOCK_THREADS)
        target[i] = source[i];
}

/* The portable side crosses the bus, so that is the one that moves in whole pieces. */
template <class Element>
DEVICE void transfer_block(const block_move_params &p)
{
    constexpr uint32_t COUNT = PIECE_BYTES / sizeof(Element);
    using elements = vec<Element, COUNT>;
    const page_layout layout = {p.head_size, sizeof(Element)};
    uint8_t *block = listed_block(p, p.blocks);
    elements *portable = reinterpret_cast<elements *>(
        p.portable + (uint64_t{block_x()} * p.layer_count + block_y()) * p.block_bytes);

    for (uint32_t i = thread_index(); i < p.block_bytes / PIECE_BYTES; i += BLOCK_THREADS) {
        const uint32_t dimension = i * COUNT % p.head_size, row = i * COUNT / p.head_size;
        const uint32_t token = row % p.block_size, head = row / p.block_size;
        uint8_t *page =
            block + (token / PAGE_TOKENS * p.kv_heads + head % p.kv_heads) * layout.bytes();
        elements moved = p.is_import ? portable[i] : 0;
        UNROLLED
        for (uint32_t j = 0; j < COUNT; j++) {
            Element *stored = reinterpret_cast<Element *>(
                page + layout.offset(head >= p.kv_heads, token % PAGE_TOKENS, dimension + j));
            if (p.is_import)
                *stored = moved[j];
            else
                moved[j] = *stored;
        }
        if (!p.is_import)
            portable[i] = moved;
    }
}

KERNEL(transfer_blocks, BLOCK_THREADS, block_move_params)
{
    if (p.row_bytes == p.head_size)
        transfer_block<uint8_t>(p);
    else
        transfer_block<uint16_t>(p);
}
