/* The warpgroup of Hopper's prefill attention that fills a ring with 16-bit tiles of 128 keys or
 * values, alternately. Each of its warps sees to two of a tile's pages, and looks one tile ahead,
 * from one item into the next. */
#pragma once

#include "cuda/kernels/bulk_copy.cuh"
#include "tender.cuh"

constexpr uint32_t FEED_TOKENS = 128, FEED_STAGES = 4, FEED_WARPS = 4;
constexpr uint32_t WARP_PAGES = FEED_TOKENS / PAGE_TOKENS / FEED_WARPS;
using wide_tile = tile<TENON_DTYPE_FLOAT16>;
constexpr uint32_t FEED_STAGE_BYTES = FEED_TOKENS * wide_tile::ROW_BYTES;

/* A warp's pages of one tile. One beyond the item's last repeats that: its keys are masked later,
 * and its values zeroed here. */
struct page_run {
    uint32_t pages[WARP_PAGES];
    uint32_t kv_head;
    int32_t present; /* tokens from the run's first to the item's end */

    DEVICE bool has(uint32_t token) const
    {
        return static_cast<int32_t>(token) < present;
    }
};

/* Walks the tiles of a block's items. */
struct tile_walk {
    uint32_t item = 0, token, token_end, first_page, kv_head;

    DEVICE void begin_item(const attention_params &p)
    {
        const prefill_span span(p, nth_work(item));
        token = span.token_begin() / FEED_TOKENS * FEED_TOKENS;
        token_end = span.token_end();
        first_page = span.item.first_page;
        kv_head = span.kv_head;
    }

    DEVICE void advance(const attention_params &p, uint32_t count)
    {
        token += FEED_TOKENS;
        if (token >= token_end && ++item < count)
            begin_item(p);
    }

    DEVICE page_run run_of(const attention_params &p, uint32_t warp) const
    {
        const uint32_t first = token + warp * WARP_PAGES * PAGE_TOKENS;
        page_run run = {{}, kv_head, static_cast<int32_t>(token_end - first)};
#pragma unroll
        for (uint32_t i = 0; i < WARP_PAGES; i++)
            run.pages[i] =
                p.pages[first_page + min(first + i * PAGE_TOKENS, token_end - 1) / PAGE_TOKENS];
        return run;
    }
};

template <tenon_dtype CACHE>
struct feed {
    using T = tile<CACHE>;
    static constexpr uint32_t PIECES = T::BYTES / 16;
    static constexpr uint32_t LANE_PIECES = (PIECES + WARP_SIZE - 1) / WARP_SIZE;

    const attention_params &p;
    pipeline ring;
    uint32_t warp = warp_index();

    DEVICE const uint8_t *source(const page_run &run, uint32_t page, bool values) const
    {
        return T::keys(p.cache, run.pages[page], run.kv_head) + (values ? T::BYTES : 0);
    }

    DEVICE uint32_t target(uint32_t page) const
    {
        return ring.buffer() + (warp * WARP_PAGES + page) * wide_tile::BYTES;
    }

    /* The lane's i-th piece of a page. */
    DEVICE static uint4 read(const uint8_t *page, uint32_t i)
    {
        const uint32_t piece = i * WARP_SIZE + lane_index();
        return PIECES % WARP_SIZE == 0 || piece < PIECES
                   ? __ldcg(reinterpret_cast<const uint4 *>(page) + lane_index() + i * WARP_SIZE)
                   : uint4{};
    }

    DEVICE static bool holds_token(const page_run &run, uint32_t page, uint32_t i)
    {
        return run.has(page * PAGE_TOKENS + T::token_at((i * WARP_SIZE + lane_index()) * 16));
    }

    DEVICE void write(uint32_t page, uint32_t i, uint4 bits) const
    {
        const uint32_t piece = i * WARP_SIZE + lane_index();
        if (PIECES % WARP_SIZE != 0 && piece >= PIECES)
            return;
        if constexpr (is_fp8(CACHE)) {
            const uint32_t address =
                target(page) + lane_index() / 8 * 256 + lane_index() % 8 * 16 + i * 1024;
            store_shared(address, widen_in_order<CACHE>(bits.x, bits.y));
            store_shared(address + 128, widen_in_order<CACHE>(bits.z, bits.w));
        } else {
            store_shared(target(page) + piece * 16, bits);
        }
    }

    /* Whole pages go through the copy engine. */
    DEVICE void copy_tile(const page_run &run, bool values)
    {
        ring.await_room();
        uint32_t bytes = 0;
#pragma unroll
        for (uint32_t page = 0; page < WARP_PAGES; page++) {
            if (!values || run.has((page + 1) * PAGE_TOKENS - 1)) {
                if (elect_one())
                    copy_bulk(target(page), source(run, page, values), T::BYTES, ring.full());
                bytes += T::BYTES;
                continue;
            }
#pragma unroll 4
            for (uint32_t i = 0; i < LANE_PIECES; i++)
                write(page, i,
                      holds_token(run, page, i) ? read(source(run, page, values), i) : uint4{});
            publish_shared();
        }
        __syncwarp();
        if (lane_index() == 0)
            barrier_expect(ring.full(), bytes);
        ring.advance();
    }

    DEVICE void read_tile(uint4 (&codes)[WARP_PAGES][LANE_PIECES], const page_run &run,
                          bool values) const
    {
#pragma unroll
        for (uint32_t page = 0; page < WARP_PAGES; page++) {
            const uint8_t *start = source(run, page, values);
#pragma unroll
            for (uint32_t i = 0; i < LANE_PIECES; i++)
                codes[page][i] = read(start, i);
        }
    }

    DEVICE void widen_tile(uint4 (&codes)[WARP_PAGES][LANE_PIECES], const page_run &run,
                           bool values)
    {
        if (values && !run.has(WARP_PAGES * PAGE_TOKENS - 1))
#pragma unroll
            for (uint32_t page = 0; page < WARP_PAGES; page++)
#pragma unroll
                for (uint32_t i = 0; i < LANE_PIECES; i++)
                    codes[page][i] = holds_token(run, page, i) ? codes[page][i] : uint4{};
        ring.await_room();
#pragma unroll
        for (uint32_t page = 0; page < WARP_PAGES; page++)
#pragma unroll
            for (uint32_t i = 0; i < LANE_PIECES; i++)
                write(page, i, codes[page][i]);
        ring.publish();
        ring.advance();
    }

    DEVICE void run(uint32_t count)
    {
        tile_walk walk;
        walk.begin_item(p);
        page_run next = walk.run_of(p, warp);
        while (walk.item < count) {
            const page_run run = next;
            [[maybe_unused]] uint4 codes[WARP_PAGES][LANE_PIECES];
            if constexpr (is_fp8(CACHE))
                read_tile(codes, run, false);
            else
                copy_tile(run, false);
            walk.advance(p, count);
            next = walk.run_of(p, warp);
            if constexpr (is_fp8(CACHE)) {
                widen_tile(codes, run, false);
                read_tile(codes, run, true);
                widen_tile(codes, run, true);
            } else {
                copy_tile(run, true);
            }
        }
    }
};
