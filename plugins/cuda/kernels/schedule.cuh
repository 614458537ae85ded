/* Which tiles of a product a block computes. Whole rounds of tiles go to the blocks in turn. Each
 * tile left over, which with few tokens is every tile, is shared by as many neighbouring blocks as
 * there are to spare, and they divide its columns. A block does that piece first. */
#pragma once

#include "product_params.h"
#include "ptx.cuh"

struct piece {
    token_tile tokens;
    uint32_t first_weight_row; /* within the expert */
    uint32_t first_step, end_step;
    uint32_t sharers, place; /* how many blocks share the tile, and which of them this is */
};

template <uint32_t STACK, uint32_t TOKENS>
struct schedule {
    /* Token tiles that run together, so that they and a few weight tiles stay in L2. */
    static constexpr uint32_t BAND = 16;

    const product_params &p;
    uint32_t token_tiles = p.tiles ? *p.tile_count : (p.rows + TOKENS - 1) / TOKENS;
    uint32_t weight_tiles = (p.width + STACK * TILE_ROWS - 1) / (STACK * TILE_ROWS);

    DEVICE piece locate(uint32_t tile, uint32_t sharers, uint32_t place) const
    {
        uint32_t index = 0, weight_tile = tile;
        if (token_tiles > 1) {
            const uint32_t first = tile / (BAND * weight_tiles) * BAND;
            const uint32_t within = tile - first * weight_tiles,
                           band = min(BAND, token_tiles - first);
            index = first + within % band;
            weight_tile = within / band;
        }
        const uint32_t row = index * TOKENS;
        return {p.tiles ? p.tiles[index] : token_tile{0, row, min(TOKENS, p.rows - row)},
                weight_tile * STACK * TILE_ROWS,
                place * p.steps / sharers,
                (place + 1) * p.steps / sharers,
                sharers,
                place};
    }

    template <class Visit>
    DEVICE void for_each_piece(Visit visit) const
    {
        const uint32_t leftovers = token_tiles * weight_tiles % gridDim.x;
        const uint32_t whole_tiles = token_tiles * weight_tiles - leftovers;
        uint32_t sharers = min(gridDim.x / max(leftovers, 1U), p.max_sharers);
        uint32_t tile = whole_tiles + blockIdx.x / sharers, place = blockIdx.x % sharers;
        for (uint32_t next = blockIdx.x;; next += gridDim.x) {
            if (tile < whole_tiles + leftovers)
                visit(locate(tile, sharers, place));
            if (next >= whole_tiles)
                break;
            tile = next, sharers = 1, place = 0;
        }
    }

    template <class Visit>
    DEVICE void for_each_step(Visit visit) const
    {
        for_each_piece([&](const piece &work) {
            for (uint32_t step = work.first_step; step < work.end_step; step++)
                visit(work, step);
        });
    }
};
