/* Instructions that CUDA C++ has no words for. Shared memory is addressed by 32-bit offsets. */
#pragma once

#include "params.h"

#define DEVICE __device__ __forceinline__

constexpr uint32_t ALL_LANES = 0xFFFFFFFF;

DEVICE uint32_t lane_index()
{
    return threadIdx.x % WARP_SIZE;
}

/* By the whole warp: it is broadcast, so that the compiler knows that all lanes agree. */
DEVICE uint32_t warp_index()
{
    return __shfl_sync(ALL_LANES, threadIdx.x / WARP_SIZE, 0);
}

DEVICE uint32_t shared_address(const void *pointer)
{
    return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

/* On Hopper a kernel starts while those before it still run. Until it has awaited them it may read
 * only what they do not write: weights, the step's plan, the cache's earlier tokens, and routing
 * that await_row has seen complete. Every kernel must await, or the next would not. */
DEVICE void let_next_kernel_start()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

DEVICE void await_earlier_kernels()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

DEVICE float fast_exp2(float x)
{
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

DEVICE void store_shared(uint32_t address, uint4 bits)
{
    asm volatile("st.shared.v4.b32 [%0], {%1,%2,%3,%4};" ::"r"(address), "r"(bits.x), "r"(bits.y),
                 "r"(bits.z), "r"(bits.w)
                 : "memory");
}

/* To global memory, with no branch: the compiler's would keep neighbouring work from overlapping.
 */
DEVICE void store_if(bool is_due, void *target, uint4 bits)
{
    asm volatile(
        "{.reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.v4.b32 [%1], {%2,%3,%4,%5};}" ::"r"(
            int{is_due}),
        "l"(target), "r"(bits.x), "r"(bits.y), "r"(bits.z), "r"(bits.w)
        : "memory");
}

DEVICE void store_if(bool is_due, void *target, uint2 bits)
{
    asm volatile("{.reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.v2.b32 [%1], {%2,%3};}" ::"r"(
                     int{is_due}),
                 "l"(target), "r"(bits.x), "r"(bits.y)
                 : "memory");
}

DEVICE uint4 load_shared(uint32_t address)
{
    uint4 bits;
    asm volatile("ld.shared.v4.b32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
                 : "r"(address)
                 : "memory");
    return bits;
}

/* In a matrix of 128-byte rows, whose 16-byte pieces are permuted so that a column spans all banks.
 */
DEVICE uint32_t swizzled(uint32_t row, uint32_t piece)
{
    return row * 128 + (piece ^ row % 8) * 16;
}

/* ---- Asynchronous copies of 16 bytes a thread ---- */

/* Stores zeros, and reads nothing, unless `present`. */
DEVICE void copy_async(uint32_t target, const void *source, bool present = true)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source),
                 "r"(present ? 16 : 0)
                 : "memory");
}

DEVICE void commit_copies()
{
    asm volatile("cp.async.commit_group;" ::: "memory");
}

template <int GROUPS_LEFT>
DEVICE void await_copies()
{
    asm volatile("cp.async.wait_group %0;" ::"n"(GROUPS_LEFT) : "memory");
}

/* ---- Tensor cores. Lane 4g + t holds columns 2t and 2t + 1 of row g of each 8 x 8 matrix. ---- */

/* Lanes 8m to 8m + 7 give the addresses of the rows of matrix m. */
template <bool TRANSPOSE>
DEVICE void load_matrices(uint32_t (&m)[4], uint32_t address)
{
    if constexpr (TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                     : "r"(address)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                     : "r"(address)
                     : "memory");
}

template <bool TRANSPOSE>
DEVICE void load_matrices(uint32_t (&m)[2], uint32_t address)
{
    if constexpr (TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];"
                     : "=r"(m[0]), "=r"(m[1])
                     : "r"(address)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0,%1}, [%2];"
                     : "=r"(m[0]), "=r"(m[1])
                     : "r"(address)
                     : "memory");
}

#if __CUDA_ARCH__ >= 900
template <bool TRANSPOSE = false>
DEVICE void store_matrices(const uint32_t (&m)[4], uint32_t address)
{
    if constexpr (TRANSPOSE)
        asm volatile(
            "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(address),
            "r"(m[0]), "r"(m[1]), "r"(m[2]), "r"(m[3])
            : "memory");
    else
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};" ::"r"(address),
                     "r"(m[0]), "r"(m[1]), "r"(m[2]), "r"(m[3])
                     : "memory");
}
#endif

/* sum[16 x 8] += a[16 x k] * b[k x 8], where k spans 32 bytes. */
template <tenon_dtype TYPE>
DEVICE void multiply_add(float (&sum)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1)
{
    if constexpr (TYPE == TENON_DTYPE_FP8_E4M3FN)
        asm("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 "
            "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
    else if constexpr (TYPE == TENON_DTYPE_BFLOAT16)
        asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
            "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
    else
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
            "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}
