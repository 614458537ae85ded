/* A block's ring of buffers in shared memory, which some warps fill and the others drain. Each
 * warp walks it with its own copy of this cursor. */
#pragma once

#include "barrier.cuh"
#include "product_params.h"

struct pipeline {
    uint32_t base, barriers, stages, stage_bytes;
    uint32_t stage = 0, round = 0;

    DEVICE pipeline(uint32_t buffers, uint32_t first_barrier, uint32_t count, uint32_t bytes_each)
        : base(buffers), barriers(first_barrier), stages(count), stage_bytes(bytes_each)
    {
    }

    /* By the whole block. Hopper's warps set up one barrier at a time, so each takes few. */
    DEVICE void set_up(uint32_t filling_arrivals, uint32_t draining_warps) const
    {
#pragma unroll 1
        for (uint32_t i = warp_index(); i < stages; i += blockDim.x / WARP_SIZE)
            if (lane_index() == 0)
#pragma unroll
                for (uint32_t j = 0; j < 3; j++)
                    barrier_init(barriers + i * STAGE_BARRIER_BYTES + j * BARRIER_BYTES,
                                 j == 1 ? draining_warps : filling_arrivals);
        publish_shared();
        __syncthreads();
    }

    DEVICE uint32_t buffer() const
    {
        return base + stage * stage_bytes;
    }

    /* Of the barriers. */
    DEVICE uint32_t end() const
    {
        return barriers + stages * STAGE_BARRIER_BYTES;
    }

    DEVICE uint32_t full() const
    {
        return barriers + stage * STAGE_BARRIER_BYTES;
    }

    /* For a second source, which fills its part of each stage at its own pace. */
    DEVICE uint32_t also_full() const
    {
        return full() + 2 * BARRIER_BYTES;
    }

    /* A new barrier counts as having completed round -1. */
    DEVICE void await_room() const
    {
        barrier_await(full() + BARRIER_BYTES, round - 1);
    }

    DEVICE void await_data() const
    {
        barrier_await(full(), round);
    }

    /* By a whole warp, once it has stored its part of the stage. */
    DEVICE void publish() const
    {
        publish_shared();
        __syncwarp();
        if (lane_index() == 0)
            barrier_arrive(full());
    }

    /* By a whole warp. */
    DEVICE void release() const
    {
        __syncwarp();
        if (lane_index() == 0)
            barrier_arrive(full() + BARRIER_BYTES);
    }

#if __CUDA_ARCH__ >= 900
    /* In the first so many blocks of the cluster, which fill each other's stages. */
    DEVICE void release_in_blocks(uint32_t count) const
    {
        __syncwarp();
        barrier_arrive_in(lane_index() < count, lane_index(), full() + BARRIER_BYTES);
    }
#endif

    DEVICE void advance()
    {
        if (++stage == stages) {
            stage = 0;
            round++;
        }
    }
};
