/* Moves a warp's sixteen queries and results between memory and tensor-core fragments. `row` is 0
 * or 1 for the lane's upper or lower row.
 *
 * Widening FP8 in registers yields even and odd elements apart. So beside an FP8 cache, queries are
 * loaded in that order too, and results are sorted again as they are stored. */
#pragma once

#include "head.cuh"
#include "result.cuh"

/* A warp's room in shared memory for WARP_HEADS queries, spaced to fall in different banks. */
constexpr uint32_t QUERY_SPACING = 2 * HEAD_SIZE + 32;
constexpr uint32_t QUERY_ROOM_BYTES = (WARP_HEADS * QUERY_SPACING + 127) / 128 * 128;

struct query_place {
    uint32_t row, head, position;
};

template <tenon_dtype CACHE>
DEVICE void take_query(uint32_t (&queries)[HEAD_CHUNKS][4], int row, const uint8_t *query)
{
    const uint32_t t = lane_index() % 4;
#pragma unroll
    for (int chunk = 0; chunk < HEAD_CHUNKS; chunk++) {
        if constexpr (is_fp8(CACHE)) {
            const uint2 four = reinterpret_cast<const uint2 *>(query)[chunk * 4 + t];
            queries[chunk][row] = __byte_perm(four.x, four.y, 0x5410);
            queries[chunk][row + 2] = __byte_perm(four.x, four.y, 0x7632);
        } else {
            queries[chunk][row] = reinterpret_cast<const uint32_t *>(query)[chunk * 8 + t];
            queries[chunk][row + 2] = reinterpret_cast<const uint32_t *>(query)[chunk * 8 + 4 + t];
        }
    }
}

/* Norms, rotates and loads the first `count` queries, which locate(i) finds. */
template <tenon_dtype CACHE, class Locate>
DEVICE void load_queries(uint32_t (&queries)[HEAD_CHUNKS][4], const layer_params &layer,
                         uint32_t count, uint8_t *room, Locate locate)
{
    const uint32_t slot = lane_index() / HEAD_LANES;
#pragma unroll 1
    for (uint32_t first = 0; first < count; first += WARP_HEADS) {
        const query_place place = locate(min(first + slot, count - 1));
        const head_bits bits = prepare_query<tile<CACHE>::COMPUTE>(
            layer, head_bits::load(head_in_qkv(layer.write, place.row, place.head), true),
            rotation::at(layer, place.position));
        __syncwarp();
        if (holds_elements())
            for (uint32_t half = 0; half < 2; half++)
                *reinterpret_cast<uint4 *>(room + slot * QUERY_SPACING + 2 * first_element(half)) =
                    bits.halves[half];
        __syncwarp();
#pragma unroll
        for (int row = 0; row < 2; row++) {
            const uint32_t mine = row * 8 + lane_index() / 4;
            if (mine - first < WARP_HEADS && mine < count)
                take_query<CACHE>(queries, row, room + (mine - first) * QUERY_SPACING);
        }
    }
}

/* Calls store(element, a, b) for each pair of neighbours that the lane holds. */
template <tenon_dtype CACHE, class Store>
DEVICE void emit_result(const float (&sums)[2 * HEAD_CHUNKS][4], int row, float factor, Store store)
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

template <tenon_dtype CACHE>
DEVICE void store_result(const float (&sums)[2 * HEAD_CHUNKS][4], int row, float factor,
                         const result_writer &results, uint64_t start)
{
    results.specialize([&](auto store_pair) {
        emit_result<CACHE>(sums, row, factor, [&](uint32_t element, float a, float b) {
            store_pair(start + element, a, b);
        });
    });
}
