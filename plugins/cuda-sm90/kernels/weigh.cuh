/* Softmax for Hopper's prefill, whose pace is set by the instructions between two products.
 * Weights need not be relative to a row's true peak, only near enough to it to fit 16 bits. So the
 * peak is found for an item's first tile, and again only if a tile's weights come out too large. */
#pragma once

#include "cuda/kernels/softmax.cuh"
#include "cuda/kernels/span.cuh"

/* Of the lane's columns, 8 * (bit / 2) + bit % 2 past its first, those up to `last` past that. */
DEVICE uint32_t columns_through(int32_t last)
{
    const int32_t count = 2 * (last >> 3) + min(last & 7, 1) + 1;
    return __funnelshift_lc(~0U, 0, max(count, 0));
}

/* One mask for each row, since a predicate for each score would take twice the instructions. */
DEVICE void hide_unseen(float (&scores)[16][4], const uint32_t (&positions)[2],
                        const visibility &view, uint32_t first_token)
{
    const uint32_t first = first_token + lane_index() % 4 * 2;
#pragma unroll
    for (int row = 0; row < 2; row++) {
        const uint32_t seen = columns_through(positions[row] - first) &
                              ~columns_through(view.first_visible(positions[row]) - 1 - first);
#pragma unroll
        for (int bit = 0; bit < 32; bit++)
            if (!(seen & 1U << bit))
                scores[bit / 2][2 * row + bit % 2] = -INFINITY;
    }
}

struct lazy_softmax : running_softmax {
    static constexpr float LARGEST_SUM = 4096; /* of one lane's weights in a tile */

    /* Leaves `scores` as they are. Before the first tile, `sums` hold nothing. */
    template <tenon_dtype TYPE, int TILES, int SUM_TILES>
    DEVICE void weigh(uint32_t (&weights)[TILES / 2][4], const float (&scores)[TILES][4],
                      float scale, bool is_first, float (&sums)[SUM_TILES][4])
    {
        float added[2];
#pragma unroll 1
        for (bool finds_peak = is_first;; finds_peak = true) {
            if (finds_peak) {
                const float shrink[2] = {raise_peak(scores, scale, 0),
                                         raise_peak(scores, scale, 1)};
                if (!is_first)
                    shrink_rows(sums, shrink);
            }
            added[0] = added[1] = 0;
#pragma unroll
            for (int i = 0; i < 2 * TILES; i++) {
                const int row = i % 2;
                const float low = fast_exp2(fmaf(scores[i / 2][2 * row], scale, -peak[row]));
                const float high = fast_exp2(fmaf(scores[i / 2][2 * row + 1], scale, -peak[row]));
                added[row] += low + high;
                weights[i / 4][i % 4] = pack_pair(TYPE, low, high);
            }
            if (finds_peak || __all_sync(ALL_LANES, added[0] + added[1] <= LARGEST_SUM))
                break;
        }
        total[0] += added[0];
        total[1] += added[1];
    }
};
