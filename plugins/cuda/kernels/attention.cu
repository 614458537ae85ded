/* The attention module: compiled once for each HEAD_SIZE, with kernels for each cache type. */
#include "decode.cuh"
#include "prefill.cuh"
#include "write.cuh"

/* A head of 256 would not fit the registers of the pipelined kernel. */
#if __CUDA_ARCH__ == 900 && HEAD_SIZE <= 128
#include "cuda-sm90/kernels/prefill.cuh"
template <tenon_dtype CACHE>
using prefill = warpgroup_prefill<CACHE>;
#else
template <tenon_dtype CACHE>
using prefill = warp_prefill<CACHE>;
#endif

#define KERNELS_FOR(name, CACHE)                                                                   \
    extern "C" {                                                                                   \
    __device__ attention_geometry geometry_##name = {                                              \
        decode_ring<CACHE>::BYTES, prefill<CACHE>::THREADS, prefill<CACHE>::BYTES,                 \
        prefill<CACHE>::QUERIES, prefill<CACHE>::IS_PERSISTENT};                                   \
    __global__ void __launch_bounds__(512) write_##name(const write_params p)                      \
    {                                                                                              \
        write_row<CACHE>(p);                                                                       \
    }                                                                                              \
    __global__ void __launch_bounds__(DECODE_MAX_WARPS *WARP_SIZE) decode_                         \
        ##name(const attention_params p)                                                           \
    {                                                                                              \
        decode<CACHE>(p);                                                                          \
    }                                                                                              \
    __global__ void __launch_bounds__(prefill<CACHE>::THREADS, 1) prefill_                         \
        ##name(const attention_params p)                                                           \
    {                                                                                              \
        prefill<CACHE>::run(p);                                                                    \
    }                                                                                              \
    }

KERNELS_FOR(float16, TENON_DTYPE_FLOAT16)
KERNELS_FOR(bfloat16, TENON_DTYPE_BFLOAT16)
KERNELS_FOR(e4m3, TENON_DTYPE_FP8_E4M3FN)
KERNELS_FOR(e5m2, TENON_DTYPE_FP8_E5M2)
