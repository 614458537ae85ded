/* A warp's private ring of buffers in shared memory, filled ahead of it from global memory.
 * Entries are numbered from 0. Every number is either filled or skipped, in order. */
#pragma once

#include "bulk_copy.cuh"

template <uint32_t ENTRY_BYTES, uint32_t STAGES>
struct warp_ring {
    static constexpr uint32_t BYTES = STAGES * ENTRY_BYTES + 128;

    uint32_t base;

    DEVICE uint32_t buffer(uint32_t entry) const
    {
        return base + entry % STAGES * ENTRY_BYTES;
    }

#if __CUDA_ARCH__ >= 900
    DEVICE uint32_t barrier(uint32_t entry) const
    {
        return base + STAGES * ENTRY_BYTES + entry % STAGES * BARRIER_BYTES;
    }

    DEVICE explicit warp_ring(uint32_t address) : base(address)
    {
        if (lane_index() == 0)
            for (uint32_t entry = 0; entry < STAGES; entry++)
                barrier_init(barrier(entry), 1);
        publish_shared();
    }

    DEVICE void fill(uint32_t entry, const uint8_t *source) const
    {
        __syncwarp();
        if (elect_one()) {
            barrier_expect(barrier(entry), ENTRY_BYTES);
            copy_bulk(buffer(entry), source, ENTRY_BYTES, barrier(entry), {.is_read_once = true});
        }
    }

    DEVICE void skip() const
    {
    }

    DEVICE void await(uint32_t entry) const
    {
        barrier_await(barrier(entry), entry / STAGES);
    }
#else
    DEVICE explicit warp_ring(uint32_t address) : base(address)
    {
    }

    DEVICE void fill(uint32_t entry, const uint8_t *source) const
    {
        __syncwarp();
#pragma unroll
        for (uint32_t done = 0; done < ENTRY_BYTES; done += WARP_SIZE * 16)
            copy_async(buffer(entry) + done + lane_index() * 16, source + done + lane_index() * 16);
        commit_copies();
    }

    DEVICE void skip() const
    {
        commit_copies();
    }

    DEVICE void await(uint32_t) const
    {
        await_copies<STAGES - 1>();
        __syncwarp();
    }
#endif
};
