/* One warp's attention of sixteen queries over pages in shared memory, for decode and prefill.
 *
 * FP8 is widened in registers. That yields even and odd elements apart, so queries are loaded in
 * the same order and results are sorted again as they are stored. */
#pragma once

#include "softmax.cuh"
#include "tile.cuh"

template <tenon_dtype CACHE>
struct warp_attention {
    using T = tile<CACHE>;

    uint32_t queries[HEAD_CHUNKS][4];
    float sums[2 * HEAD_CHUNKS][4] = {};
    running_softmax softmax;

    /* `row` is 0 or 1 for this lane's upper or lower row. NULL stands for no query. */
    DEVICE void load_query(int row, const uint16_t *query)
    {
        const uint32_t t = lane_index() % 4;
#pragma unroll
        for (int chunk = 0; chunk < HEAD_CHUNKS; chunk++) {
            uint32_t first = 0, second = 0;
            if (query && is_fp8(CACHE)) {
                const uint2 four = reinterpret_cast<const uint2 *>(query)[chunk * 4 + t];
                first = __byte_perm(four.x, four.y, 0x5410);
                second = __byte_perm(four.x, four.y, 0x7632);
            } else if (query) {
                first = reinterpret_cast<const uint32_t *>(query)[chunk * 8 + t];
                second = reinterpret_cast<const uint32_t *>(query)[chunk * 8 + 4 + t];
            }
            queries[chunk][row] = first;
            queries[chunk][row + 2] = second;
        }
    }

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
        float shrink[2];
        softmax.absorb(scores, scale, shrink);
        shrink_rows(sums, shrink);
#pragma unroll
        for (int page = 0; page < PAGES; page++) {
            uint32_t weights[4], keep[2];
            pack_probabilities<T::COMPUTE>(weights, scores[2 * page], scores[2 * page + 1]);
            for (int half = 0; half < 2; half++) {
                const uint32_t token = page * PAGE_TOKENS + half * 8 + lane_index() % 4 * 2;
                keep[half] = token + 1 < present ? 0xFFFFFFFF : token < present ? 0xFFFF : 0;
            }
#pragma unroll
            for (int chunk = 0; chunk < HEAD_CHUNKS; chunk++) {
                uint32_t values[4];
                T::template load_chunk<true>(values, pages + page * T::PAIR_BYTES + T::BYTES,
                                             chunk);
                for (int i = 0; i < 2; i++)
                    multiply_add<T::COMPUTE>(sums[2 * chunk + i], weights, values[i] & keep[0],
                                             values[i + 2] & keep[1]);
            }
        }
    }

    /* Calls store(element, a, b) for this lane's pairs of neighbours in the row's result. */
    template <class Store>
    DEVICE void emit(int row, float factor, Store store) const
    {
        const uint32_t t = lane_index() % 4;
#pragma unroll
        for (int chunk = 0; chunk < HEAD_CHUNKS; chunk++)
#pragma unroll
            for (int i = 0; i < 2; i++) {
                if constexpr (is_fp8(CACHE))
                    store(chunk * 16 + 4 * t + 2 * i, sums[2 * chunk][2 * row + i] * factor,
                          sums[2 * chunk + 1][2 * row + i] * factor);
                else
                    store(chunk * 16 + 8 * i + 2 * t, sums[2 * chunk + i][2 * row] * factor,
                          sums[2 * chunk + i][2 * row + 1] * factor);
            }
    }

    DEVICE void store_result(int row, float factor, tenon_dtype dtype, uint16_t *result) const
    {
        emit(row, factor, [&](uint32_t element, float a, float b) {
            *reinterpret_cast<uint32_t *>(result + element) = pack_pair(dtype, a, b);
        });
    }
};
