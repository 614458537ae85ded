/* Hopper's copy engine: from global to shared memory, completing on a barrier. */
#pragma once

#include "barrier.cuh"

#if __CUDA_ARCH__ >= 900

/* How the copy engine reads. Data that is read once should leave L2 first, and so displace nothing
 * that will be reused. Other data gets no policy, not even the normal one: only then does the GPU
 * merge the reads of processors that want the same at about the same time. */
struct copy_manner {
    bool is_read_once = false;
    bool is_for_pair = false; /* to the same place, and barrier, in both blocks of a cluster */
};

/* Each manner is an instruction of its own. `source` names the last arguments, from %4 on. */
#define COPY_AS(kind, source, modifiers, last_operands, ...)                                       \
    asm volatile("cp.async.bulk" kind                                                              \
                 ".shared::cluster.global.mbarrier::complete_tx::bytes" modifiers " [%0], " source \
                 ", [%1]" last_operands ";" ::"r"(target),                                         \
                 "r"(barrier), "h"(uint16_t{3}), "l"(evict_first()), __VA_ARGS__                   \
                 : "memory")
#define COPY_IN_MANNER(kind, source, ...)                                                          \
    if (manner.is_read_once && manner.is_for_pair)                                                 \
        COPY_AS(kind, source, ".multicast::cluster.L2::cache_hint", ", %2, %3", __VA_ARGS__);      \
    else if (manner.is_read_once)                                                                  \
        COPY_AS(kind, source, ".L2::cache_hint", ", %3", __VA_ARGS__);                             \
    else if (manner.is_for_pair)                                                                   \
        COPY_AS(kind, source, ".multicast::cluster", ", %2", __VA_ARGS__);                         \
    else                                                                                           \
        COPY_AS(kind, source, "", "", __VA_ARGS__)

DEVICE uint64_t evict_first()
{
    uint64_t policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
    return policy;
}

DEVICE void copy_bulk(uint32_t target, const void *source, uint32_t bytes, uint32_t barrier,
                      copy_manner manner = {})
{
    COPY_IN_MANNER("", "[%4], %5", "l"(source), "r"(bytes));
}

/* One box of a matrix that a tensor map describes. What the matrix lacks arrives as zeros, slowly.
 */
DEVICE void copy_box(uint32_t target, const uint64_t *map, uint32_t byte, uint32_t row,
                     uint32_t barrier, copy_manner manner)
{
    COPY_IN_MANNER(".tensor.2d", "[%4, {%5, %6}]", "l"(map), "r"(byte), "r"(row));
}

DEVICE void prefetch_map(const uint64_t *map)
{
    asm volatile("prefetch.tensormap [%0];" ::"l"(map));
}

#endif
