/* Online softmax over tensor-core fragments: lane 4g + t tracks query rows g and g + 8. */
#pragma once

#include "numbers.cuh"
#include "reduce.cuh"

struct running_softmax {
    /* Finite, so that a row which has seen nothing yet subtracts no infinity from another. */
    float peak[2] = {-1e30f, -1e30f};
    float total[2] = {0, 0}; /* this lane's share */

    /* To the row's best of scores[tile of 8 tokens][4], times a positive scale. Returns what the
     * row's earlier results must be multiplied by. */
    template <int TILES>
    DEVICE float raise_peak(const float (&scores)[TILES][4], float scale, int row)
    {
        float best = -INFINITY;
#pragma unroll
        for (int i = 0; i < TILES; i++)
            best = fmaxf(best, fmaxf(scores[i][2 * row], scores[i][2 * row + 1]));
        best = fmaxf(peak[row], reduce_lanes<4>(best, larger{}) * scale);
        const float shrink = fast_exp2(peak[row] - best);
        peak[row] = best;
        total[row] *= shrink;
        return shrink;
    }

    /* Turns scores into unnormalised probabilities. */
    template <int TILES>
    DEVICE void absorb(float (&scores)[TILES][4], float scale, float (&shrink)[2])
    {
#pragma unroll
        for (int row = 0; row < 2; row++) {
            shrink[row] = raise_peak(scores, scale, row);
            float sum = 0;
#pragma unroll
            for (int i = 0; i < TILES; i++)
#pragma unroll
                for (int j = 2 * row; j < 2 * row + 2; j++) {
                    scores[i][j] = fast_exp2(fmaf(scores[i][j], scale, -peak[row]));
                    sum += scores[i][j];
                }
            total[row] += sum;
        }
    }

    DEVICE float denominator(int row) const
    {
        return reduce_lanes<4>(total[row], add{});
    }
};

/* Peaks soon stop rising, and then this costs one vote. */
template <int TILES>
DEVICE void shrink_rows(float (&sums)[TILES][4], const float (&shrink)[2])
{
    if (!__any_sync(ALL_LANES, shrink[0] != 1 || shrink[1] != 1))
        return;
#pragma unroll
    for (int i = 0; i < TILES; i++)
#pragma unroll
        for (int j = 0; j < 4; j++)
            sums[i][j] *= shrink[j / 2];
}

/* Hides every token for which visible(row, token) is false. */
template <int TILES, class Visible>
DEVICE void mask_scores(float (&scores)[TILES][4], Visible visible)
{
#pragma unroll
    for (int i = 0; i < TILES; i++)
#pragma unroll
        for (int j = 0; j < 4; j++)
            if (!visible(j / 2, i * 8 + lane_index() % 4 * 2 + j % 2))
                scores[i][j] = -INFINITY;
}
