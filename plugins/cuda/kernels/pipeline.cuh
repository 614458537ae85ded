/* A block's ring of buffers in shared memory, which some warps fill and the others drain. Each
 * warp walks it with its own copy of this cursor. */
#pragma once

#include "barrier.cuh"
#include "product_params.h"

struct pipeline {
    uint32_t base, stages, stage_bytes;
    uint32_t stage = 0, round = 0;

    __host__ __device__ static constexpr uint32_t bytes(uint32_t stages, uint32_t stage_bytes)
    {
        return stages * (stage_bytes + STAGE_BARRIER_BYTES);
    }

    DEVICE pipeline(uint32_t address, uint32_t stage_count, uint32_t bytes_each)
        : base(address), stages(stage_count), stage_bytes(bytes_each)
    {
    }

    /* By the whole block. */
    DEVICE void set_up(uint32_t filling_arrivals, uint32_t draining_warps) const
    {
        if (threadIdx.x < 4 * stages)
            barrier_init(full() + threadIdx.x * BARRIER_BYTES,
                         threadIdx.x % 4 == 1 ? draining_warps : filling_arrivals);
        publish_shared();
        __syncthreads();
    }

    DEVICE uint32_t buffer() const
    {
        return base + stage * stage_bytes;
    }

    DEVICE uint32_t end() const
    {
        return base + bytes(stages, stage_bytes);
    }

    DEVICE uint32_t full() const
    {
        return base + stages * stage_bytes + stage * STAGE_BARRIER_BYTES;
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

    /* By a whole warp. */
    DEVICE void release() const
    {
        __syncwarp();
        if (lane_index() == 0)
            barrier_arrive(full() + BARRIER_BYTES);
    }

    DEVICE void advance()
    {
        if (++stage == stages) {
            stage = 0;
            round++;
        }
    }
};
