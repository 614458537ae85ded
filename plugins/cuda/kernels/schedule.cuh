/* Which tiles of a product a block computes. Whole rounds of tiles go to the blocks in turn. The
 * tiles left over, which with few tokens are all of them, are cut along the columns into equal
 * shares. A block does its share first, so that joining the pieces delays nothing else. */
#pragma once

#include "product_params.h"
#include "ptx.cuh"

struct piece {
    token_tile tokens;
    uint32_t first_weight_row; /* within the expert */
    uint32_t first_step, end_step;
    uint32_t leftover; /* which of the leftover tiles it is part of */
};

struct schedule {
    /* Token tiles that run together, so that they and a few weight tiles stay in L2. */
    static constexpr uint32_t BAND = 16;
    static constexpr uint32_t LEAST_SHARE = 2;

    const product_params &p;
    product_shape shape;
    uint32_t token_tiles, weight_tiles;
    uint32_t whole_tiles, leftover_steps, sharers;

    DEVICE schedule(const product_params &params, product_shape block) : p(params), shape(block)
    {
        token_tiles = p.tiles ? *p.tile_count : (p.rows + shape.tokens - 1) / shape.tokens;
        weight_tiles = (p.width + shape.stack * TILE_ROWS - 1) / (shape.stack * TILE_ROWS);
        const uint32_t leftovers = token_tiles * weight_tiles % gridDim.x;
        whole_tiles = token_tiles * weight_tiles - leftovers;
        leftover_steps = leftovers * p.steps;
        sharers = max(min(min(gridDim.x, leftovers * p.max_split), leftover_steps / LEAST_SHARE),
                      leftovers);
    }

    DEVICE uint32_t share_begin(uint32_t block) const
    {
        return block * leftover_steps / sharers;
    }

    DEVICE uint32_t sharer_of(uint32_t step) const
    {
        return ((step + 1) * sharers - 1) / leftover_steps;
    }

    /* A share touches at most two tiles, and has a slot of partial sums for each. */
    DEVICE uint32_t slot(uint32_t block, uint32_t leftover) const
    {
        return 2 * block + (share_begin(block) < leftover * p.steps);
    }

    DEVICE piece locate(uint32_t tile, uint32_t first_step, uint32_t end_step) const
    {
        const uint32_t first = tile / (BAND * weight_tiles) * BAND,
                       within = tile % (BAND * weight_tiles);
        const uint32_t band = min(BAND, token_tiles - first), index = first + within % band;
        const uint32_t row = index * shape.tokens;
        return {p.tiles ? p.tiles[index] : token_tile{0, row, min(shape.tokens, p.rows - row)},
                within / band * shape.stack * TILE_ROWS, first_step, end_step, tile - whole_tiles};
    }

    /* Walks the block's pieces. */
    struct cursor {
        const schedule &of;
        uint32_t step = blockIdx.x < of.sharers ? of.share_begin(blockIdx.x) : 0;
        uint32_t share_end = blockIdx.x < of.sharers ? of.share_begin(blockIdx.x + 1) : 0;
        uint32_t whole_tile = blockIdx.x;

        DEVICE bool next(piece &found)
        {
            const uint32_t steps = of.p.steps;
            uint32_t tile = whole_tile, first = 0, end = steps;
            if (step < share_end) {
                tile = of.whole_tiles + step / steps;
                first = step % steps;
                end = min(steps, first + share_end - step);
                step += end - first;
            } else if (whole_tile < of.whole_tiles) {
                whole_tile += gridDim.x;
            } else {
                return false;
            }
            found = of.locate(tile, first, end);
            return true;
        }
    };
};
