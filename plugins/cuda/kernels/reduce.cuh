/* Reductions in a fixed order, so that a result never depends on timing. */
#pragma once

#include "ptx.cuh"

struct add {
    template <class T>
    DEVICE T operator()(T a, T b) const
    {
        return a + b;
    }
};

struct larger {
    template <class T>
    DEVICE T operator()(T a, T b) const
    {
        return max(a, b);
    }
};

/* Over each aligned group of LANES lanes; all of them get the result. */
template <int LANES = WARP_SIZE, class T, class Combine>
DEVICE T reduce_lanes(T value, Combine combine)
{
#pragma unroll
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

/* Over a block of whole warps; every thread gets the result. */
template <class T, class Combine>
DEVICE T reduce_block(T value, Combine combine, T neutral = 0)
{
    __shared__ T of_warp[WARP_SIZE];
    value = reduce_lanes(value, combine);
    __syncthreads();
    if (lane_index() == 0)
        of_warp[threadIdx.x / WARP_SIZE] = value;
    __syncthreads();
    return reduce_lanes(lane_index() < blockDim.x / WARP_SIZE ? of_warp[lane_index()] : neutral,
                        combine);
}

template <class T>
struct running_sum {
    T through, total; /* up to and including this thread's value; of the block */
};

template <class T>
DEVICE running_sum<T> scan_block(T value)
{
    __shared__ T of_warp[WARP_SIZE];
    for (uint32_t distance = 1; distance < WARP_SIZE; distance *= 2) {
        const T before = __shfl_up_sync(ALL_LANES, value, distance);
        value += lane_index() >= distance ? before : 0;
    }
    __syncthreads();
    if (lane_index() == WARP_SIZE - 1)
        of_warp[threadIdx.x / WARP_SIZE] = value;
    __syncthreads();
    const T sum = lane_index() < blockDim.x / WARP_SIZE ? of_warp[lane_index()] : 0;
    return {value + reduce_lanes(lane_index() < threadIdx.x / WARP_SIZE ? sum : 0, add{}),
            reduce_lanes(sum, add{})};
}
