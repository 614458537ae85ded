/* One warp's attention of sixteen queries over pages in shared memory, for decode and prefill. */
#pragma once

#include "fragments.cuh"
#include "softmax.cuh"

template <tenon_dtype CACHE>
struct warp_attention {
    using T = tile<CACHE>;

    uint32_t queries[HEAD_CHUNKS][4] = {};
    float sums[2 * HEAD_CHUNKS][4] = {};
    running_softmax softmax;

    /* `pages` holds PAGES pairs of tiles. */
    template <int PAGES>
    DEVICE void score(float (&scores)[2 * PAGES][4], uint32_t pages) const
    {
#pragma unroll
        for (int chunk = 0; chunk < HEAD_CHUNKS; chunk++)
#pragma unroll
            for (int page = 0; page < PAGES; page++) {
                uint32_t keys[4];
                T::template load_chunk<false>(keys, pages + page * T::PAIR_BYTES, chunk);
                multiply_add<T::COMPUTE>(scores[2 * page], queries[chunk], keys[0], keys[1]);
                multiply_add<T::COMPUTE>(scores[2 * page + 1], queries[chunk], keys[2], keys[3]);
            }
    }

    /* Values from token `present` on may be NaN, which a probability of zero would not hide. */
    template <int PAGES>
    DEVICE void gather(float (&scores)[2 * PAGES][4], float scale, uint32_t pages,
                       uint32_t present = UINT32_MAX)
    {
        /* A lone page is widened while the softmax waits for its shuffles. */
        constexpr bool WIDENS_EARLY = PAGES == 1 && is_fp8(CACHE) && HEAD_SIZE <= 128;
        uint32_t values[HEAD_CHUNKS][4];
        const auto load_values = [&](int page, int chunk) {
            T::template load_chunk<true>(values[chunk], pages + page * T::PAIR_BYTES + T::BYTES,
                                         chunk);
        };
        if constexpr (WIDENS_EARLY)
#pragma unroll
            for (int chunk = 0; chunk < HEAD_CHUNKS; chunk++)
                load_values(0, chunk);

        float shrink[2];
        softmax.absorb(scores, scale, shrink);
        shrink_rows(sums, shrink);
#pragma unroll
        for (int page = 0; page < PAGES; page++) {
            uint32_t weights[4], keep[2];
            pack_fragment<T::COMPUTE>(weights, scores[2 * page], scores[2 * page + 1]);
            for (int half = 0; half < 2; half++)
                keep[half] =
                    first_halves(present, page * PAGE_TOKENS + half * 8 + lane_index() % 4 * 2);
#pragma unroll
            for (int chunk = 0; chunk < HEAD_CHUNKS; chunk++) {
                if constexpr (!WIDENS_EARLY)
                    load_values(page, chunk);
                for (int i = 0; i < 2; i++)
                    multiply_add<T::COMPUTE>(sums[2 * chunk + i], weights,
                                             values[chunk][i] & keep[0],
                                             values[chunk][i + 2] & keep[1]);
            }
        }
    }
};
