/* One wave's running attention for TILES tiles of 16 queries.
 *
 * Both products are transposed: scores = K Q^T, and output = V^T P. A lane's line is then the same
 * query throughout, and the scores arrive just where the second MFMA wants its probabilities. */
#pragma once

#include "page.h"

template <uint32_t HEAD_SIZE, tenon_dtype COMPUTE, uint32_t TILES>
struct running_attention {
    static constexpr uint32_t PARTS = HEAD_SIZE / TILE;

    halves4 queries[TILES][PARTS];
    floats4 outputs[TILES][PARTS];
    float peaks[TILES];  /* of the scores, in powers of two */
    float totals[TILES]; /* of this lane's probabilities */

    DEVICE void begin(uint32_t tile, const uint16_t *query)
    {
        UNROLLED
        for (uint32_t part = 0; part < PARTS; part++) {
            queries[tile][part] =
                reinterpret_cast<const halves4 *>(query + part * TILE)[lane_quarter()];
            outputs[tile][part] = 0;
        }
        peaks[tile] = -__FLT_MAX__; /* finite, so that pages with nothing to see give no NaN */
        totals[tile] = 0;
    }

    /* Takes in PAGES pages, through fragment(page, index) and sees(tile, token of those pages). */
    template <uint32_t PAGES, class Fragment, class Sees>
    DEVICE void absorb(float scale, Fragment fragment, Sees sees)
    {
        floats4 scores[TILES][PAGES] = {};
        UNROLLED
        for (uint32_t i = 0; i < PARTS * PAGES; i++) {
            const uint32_t part = i / PAGES, page = i % PAGES;
            const halves4 keys = fragment(page, part);
            UNROLLED
            for (uint32_t tile = 0; tile < TILES; tile++)
                scores[tile][page] = mfma<COMPUTE>(keys, queries[tile][part], scores[tile][page]);
        }

        halves4 weights[TILES][PAGES];
        UNROLLED
        for (uint32_t tile = 0; tile < TILES; tile++)
            weigh<PAGES>(tile, scale, scores[tile], sees, weights[tile]);

        UNROLLED
        for (uint32_t i = 0; i < PAGES * PARTS; i++) {
            const uint32_t page = i / PARTS, part = i % PARTS;
            const halves4 values = fragment(page, PARTS + part);
            UNROLLED
            for (uint32_t tile = 0; tile < TILES; tile++)
                outputs[tile][part] =
                    mfma<COMPUTE>(values, weights[tile][page], outputs[tile][part]);
        }
    }

    DEVICE float total(uint32_t tile) const
    {
        return wave_sum(totals[tile], TILE);
    }

    DEVICE void store(uint32_t tile, float factor, tenon_dtype dtype, uint16_t *head) const
    {
        UNROLLED
        for (uint32_t part = 0; part < PARTS; part++)
            store_halves<4>(dtype, head + part * TILE + 4 * lane_quarter(),
                            outputs[tile][part] * factor);
    }

  private:
    template <uint32_t PAGES, class Sees>
    DEVICE void weigh(uint32_t tile, float scale, floats4 *scores, Sees sees, halves4 *weights)
    {
        float peak = peaks[tile];
        UNROLLED
        for (uint32_t i = 0; i < 4 * PAGES; i++) {
            const uint32_t token = i / 4 * PAGE_TOKENS + 4 * lane_quarter() + i % 4;
            const float score = sees(tile, token) ? scores[i / 4][i % 4] * scale : -INFINITE;
            scores[i / 4][i % 4] = score;
            peak = greater(score, peak);
        }
        peak = wave_max(peak, TILE);

        const float decay = power_of_two(peaks[tile] - peak);
        peaks[tile] = peak;
        totals[tile] *= decay;
        UNROLLED
        for (uint32_t part = 0; part < PARTS; part++)
            outputs[tile][part] *= decay;
        UNROLLED
        for (uint32_t page = 0; page < PAGES; page++) {
            const floats4 below = scores[page] - peak;
            const floats4 x = {power_of_two(below.x), power_of_two(below.y), power_of_two(below.z),
                               power_of_two(below.w)};
            totals[tile] += x.x + x.y + x.z + x.w;
            weights[page] = to_operand<COMPUTE>(x);
        }
    }
};
