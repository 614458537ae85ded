/* Moves a lane's part of a head between memory and tensor-core fragments. `row` is 0 or 1 for the
 * lane's upper or lower row, and TILES the type that keys and values have in shared memory.
 *
 * Widening FP8 in registers yields even and odd elements apart. So beside FP8 tiles, queries are
 * loaded in that order too, and results are sorted again as they are stored. */
#pragma once

#include "tile.cuh"

/* NULL stands for no query. */
template <tenon_dtype TILES>
DEVICE void load_query(uint32_t (&queries)[HEAD_CHUNKS][4], int row, const uint16_t *query)
{
    const uint32_t t = lane_index() % 4;
#pragma unroll
    for (int chunk = 0; chunk < HEAD_CHUNKS; chunk++) {
        uint32_t first = 0, second = 0;
        if (query && is_fp8(TILES)) {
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

/* Calls store(element, a, b) for each pair of neighbours that the lane holds. */
template <tenon_dtype TILES, class Store>
DEVICE void emit_result(const float (&sums)[2 * HEAD_CHUNKS][4], int row, float factor, Store store)
{
    const uint32_t t = lane_index() % 4;
#pragma unroll
    for (int chunk = 0; chunk < HEAD_CHUNKS; chunk++)
#pragma unroll
        for (int i = 0; i < 2; i++) {
            if constexpr (is_fp8(TILES))
                store(chunk * 16 + 4 * t + 2 * i, sums[2 * chunk][2 * row + i] * factor,
                      sums[2 * chunk + 1][2 * row + i] * factor);
            else
                store(chunk * 16 + 8 * i + 2 * t, sums[2 * chunk + i][2 * row] * factor,
                      sums[2 * chunk + i][2 * row + 1] * factor);
        }
}

template <tenon_dtype TILES>
DEVICE void store_result(const float (&sums)[2 * HEAD_CHUNKS][4], int row, float factor,
                         tenon_dtype dtype, uint16_t *result)
{
    emit_result<TILES>(sums, row, factor, [&](uint32_t element, float a, float b) {
        *reinterpret_cast<uint32_t *>(result + element) = pack_pair(dtype, a, b);
    });
}
