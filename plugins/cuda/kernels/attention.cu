/* The attention module: compiled once for each HEAD_SIZE, with kernels for each cache type. */
#include "decode.cuh"
#include "merge.cuh"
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

#define LAYER const __grid_constant__ layer_params layer
#define KERNELS_FOR(name, CACHE)                                                                   \
    extern "C" {                                                                                   \
    __device__ attention_geometry geometry_##name = {WARP_HEADS,                                   \
                                                     DECODE_WARP_BYTES<CACHE>,                     \
                                                     prefill<CACHE>::THREADS,                      \
                                                     prefill<CACHE>::BYTES,                        \
                                                     prefill<CACHE>::QUERIES,                      \
                                                     prefill<CACHE>::IS_PERSISTENT};               \
    __global__ void __launch_bounds__(WRITE_THREADS, 4) write_##name(LAYER)                        \
    {                                                                                              \
        write_rows<CACHE>(layer);                                                                  \
    }                                                                                              \
    __global__ void __launch_bounds__(DECODE_MAX_THREADS) decode_##name(LAYER)                     \
    {                                                                                              \
        decode<CACHE>(layer);                                                                      \
    }                                                                                              \
    __global__ void __launch_bounds__(prefill<CACHE>::THREADS, 1) prefill_##name(LAYER)            \
    {                                                                                              \
        prefill<CACHE>::run(layer);                                                                \
    }                                                                                              \
    }

KERNELS_FOR(float16, TENON_DTYPE_FLOAT16)
KERNELS_FOR(bfloat16, TENON_DTYPE_BFLOAT16)
KERNELS_FOR(e4m3, TENON_DTYPE_FP8_E4M3FN)
KERNELS_FOR(e5m2, TENON_DTYPE_FP8_E5M2)
