/* Barriers in shared memory, on which asynchronous copies can complete. */
#pragma once

#include "ptx.cuh"

constexpr uint32_t BARRIER_BYTES = 8;

DEVICE void barrier_init(uint32_t barrier, uint32_t arrivals)
{
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

DEVICE void barrier_arrive(uint32_t barrier)
{
    asm volatile("{.reg .b64 state; mbarrier.arrive.shared.b64 state, [%0];}" ::"r"(barrier)
                 : "memory");
}

/* Arrives once this thread's copy_async calls have landed. */
DEVICE void barrier_arrive_after_copies(uint32_t barrier)
{
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(barrier) : "memory");
}

#if __CUDA_ARCH__ >= 900
#define BARRIER_TEST "mbarrier.try_wait.parity.shared.b64"
#else
#define BARRIER_TEST "mbarrier.test_wait.parity.shared.b64"
#endif

/* Waits until the barrier has completed for the `round`th time, counting from 0. */
DEVICE void barrier_await(uint32_t barrier, uint32_t round)
{
    uint32_t done;
    do {
        asm volatile("{.reg .pred p; " BARRIER_TEST " p, [%1], %2; selp.u32 %0, 1, 0, p;}"
                     : "=r"(done)
                     : "r"(barrier), "r"(round & 1)
                     : "memory");
    } while (!done);
}

/* Makes this thread's stores to shared memory visible to Hopper's copy engine and to wgmma. */
DEVICE void publish_shared()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

#if __CUDA_ARCH__ >= 900

/* By a whole warp: true in one lane, in a way that lets the compiler keep its work uniform. */
DEVICE bool elect_one()
{
    uint32_t elected;
    asm volatile("{.reg .pred p; elect.sync _|p, 0xFFFFFFFF; selp.u32 %0, 1, 0, p;}"
                 : "=r"(elected));
    return elected;
}

/* As barrier_await on each, in the time of one. */
DEVICE void barrier_await_both(uint32_t first, uint32_t second, uint32_t round)
{
    uint32_t done;
    do {
        asm volatile("{.reg .pred p, q; " BARRIER_TEST " p, [%1], %3; " BARRIER_TEST " q, [%2], %3;"
                     "and.pred p, p, q; selp.u32 %0, 1, 0, p;}"
                     : "=r"(done)
                     : "r"(first), "r"(second), "r"(round & 1)
                     : "memory");
    } while (!done);
}

/* Arrives, and holds the barrier open until bulk copies of so many bytes have landed. */
DEVICE void barrier_expect(uint32_t barrier, uint32_t bytes)
{
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

/* At the same barrier in one of the cluster's blocks. */
DEVICE void barrier_arrive_in(bool is_due, uint32_t block, uint32_t barrier)
{
    asm volatile("{.reg .pred p; .reg .b32 there; setp.ne.b32 p, %0, 0;"
                 "mapa.shared::cluster.u32 there, %1, %2;"
                 "@p mbarrier.arrive.shared::cluster.b64 _, [there];}" ::"r"(int{is_due}),
                 "r"(barrier), "r"(block)
                 : "memory");
}

/* By all threads of the cluster, before any uses another block's new barriers. */
DEVICE void meet_cluster()
{
    asm volatile("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed.aligned;"
                 "barrier.cluster.wait.aligned;" ::
                     : "memory");
}

#endif
