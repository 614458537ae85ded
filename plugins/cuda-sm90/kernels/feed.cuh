/* The loading half of Hopper's prefill attention: a warpgroup fills a ring with 16-bit tiles of
 * 128 keys or values, alternately. Each of its warps sees to two of a tile's pages. */
#pragma once

#include "cuda/kernels/pipeline.cuh"
#include "cuda/kernels/span.cuh"
#include "cuda/kernels/tile.cuh"

constexpr uint32_t FEED_TOKENS = 128, FEED_STAGES = 6, FEED_WARPS = 4;
constexpr uint32_t WARP_PAGES = FEED_TOKENS / PAGE_TOKENS / FEED_WARPS;
using wide_tile = tile<TENON_DTYPE_FLOAT16>;
constexpr uint32_t FEED_STAGE_BYTES = FEED_TOKENS * wide_tile::ROW_BYTES;

template <tenon_dtype CACHE>
struct feed {
    using T = tile<CACHE>;
    static constexpr uint32_t PIECES = T::BYTES / 16;
    static constexpr uint32_t LANE_PIECES = (PIECES + WARP_SIZE - 1) / WARP_SIZE;

    const attention_params &p;
    const prefill_span &span;
    pipeline &ring;
    uint32_t end = span.token_end(), warp = warp_index();

    /* A page beyond the last repeats it. Its keys are masked later, and its values zeroed here. */
    DEVICE const uint8_t *keys_at(uint32_t token) const
    {
        const uint32_t index = span.item.first_page + min(token, end - 1) / PAGE_TOKENS;
        return T::keys(p.cache, p.pages[index], span.kv_head);
    }

    DEVICE uint32_t target(uint32_t page) const
    {
        return ring.buffer() + (warp * WARP_PAGES + page) * wide_tile::BYTES;
    }

    /* The lane's i-th piece of the page that starts at `token`. */
    DEVICE uint4 read(const uint8_t *source, uint32_t token, uint32_t i) const
    {
        const uint32_t piece = i * WARP_SIZE + lane_index();
        return piece < PIECES && token + T::token_at(piece * 16) < end
                   ? __ldcg(reinterpret_cast<const uint4 *>(source) + piece)
                   : uint4{};
    }

    DEVICE void write(uint32_t page, uint32_t i, uint4 bits) const
    {
        const uint32_t piece = i * WARP_SIZE + lane_index();
        if (PIECES % WARP_SIZE != 0 && piece >= PIECES)
            return;
        if constexpr (is_fp8(CACHE)) {
            const uint32_t address = target(page) + piece / 8 * 256 + piece % 8 * 16;
            store_shared(address, widen_in_order<CACHE>(bits.x, bits.y));
            store_shared(address + 128, widen_in_order<CACHE>(bits.z, bits.w));
        } else {
            store_shared(target(page) + piece * 16, bits);
        }
    }

    /* Whole pages go through the copy engine. */
    DEVICE void copy_tile(const uint8_t *const (&keys)[WARP_PAGES], uint32_t first, bool values)
    {
        ring.await_room();
        uint32_t bytes = 0;
#pragma unroll
        for (uint32_t page = 0; page < WARP_PAGES; page++) {
            const uint8_t *source = keys[page] + (values ? T::BYTES : 0);
            const uint32_t token = first + page * PAGE_TOKENS;
            if (!values || token + PAGE_TOKENS <= end) {
                if (elect_one())
                    copy_bulk(target(page), source, T::BYTES, ring.full());
                bytes += T::BYTES;
                continue;
            }
#pragma unroll 4
            for (uint32_t i = 0; i < LANE_PIECES; i++)
                write(page, i, read(source, token, i));
            publish_shared();
        }
        __syncwarp();
        if (lane_index() == 0)
            barrier_expect(ring.full(), bytes);
        ring.advance();
    }

    /* Widens the tile in `codes`, and refills each register at once from the next tile. */
    DEVICE void widen_tile(uint4 (&codes)[WARP_PAGES][LANE_PIECES],
                           const uint8_t *const (&next)[WARP_PAGES], uint32_t next_offset,
                           uint32_t next_first)
    {
        ring.await_room();
#pragma unroll
        for (uint32_t page = 0; page < WARP_PAGES; page++)
#pragma unroll
            for (uint32_t i = 0; i < LANE_PIECES; i++) {
                write(page, i, codes[page][i]);
                codes[page][i] = read(next[page] + next_offset, next_first + page * PAGE_TOKENS, i);
            }
        publish_shared();
        __syncwarp();
        if (lane_index() == 0)
            barrier_arrive(ring.full());
        ring.advance();
    }

    DEVICE void run()
    {
        const uint32_t begin = span.token_begin() / FEED_TOKENS * FEED_TOKENS;
        const uint32_t offset = warp * WARP_PAGES * PAGE_TOKENS;
        const uint8_t *keys[WARP_PAGES], *next[WARP_PAGES];
        [[maybe_unused]] uint4 codes[WARP_PAGES][LANE_PIECES];
#pragma unroll
        for (uint32_t page = 0; page < WARP_PAGES; page++) {
            next[page] = keys_at(begin + offset + page * PAGE_TOKENS);
            if constexpr (is_fp8(CACHE))
#pragma unroll
                for (uint32_t i = 0; i < LANE_PIECES; i++)
                    codes[page][i] = read(next[page], begin + offset + page * PAGE_TOKENS, i);
        }

        for (uint32_t token = begin; token < end; token += FEED_TOKENS) {
            const uint32_t first = token + offset;
#pragma unroll
            for (uint32_t page = 0; page < WARP_PAGES; page++) {
                keys[page] = next[page];
                next[page] = keys_at(first + FEED_TOKENS + page * PAGE_TOKENS);
            }
            if constexpr (is_fp8(CACHE)) {
                widen_tile(codes, keys, T::BYTES, first);
                widen_tile(codes, next, 0, first + FEED_TOKENS);
            } else {
                copy_tile(keys, first, false);
                copy_tile(keys, first, true);
            }
        }
    }
};
