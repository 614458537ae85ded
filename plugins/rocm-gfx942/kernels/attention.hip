/* The module of attention: a kernel for each head size and cache type. */
#include "decode.h"
#include "prefill.h"

#define FOR_CACHE(size, name, type)                                                                \
    KERNEL(decode_##size##_##name, WAVE_LANES, attention_params,                                   \
           WAVES_PER_SIMD(size <= 128 ? 2 : 1))                                                    \
    {                                                                                              \
        decode<size, type>(p);                                                                     \
    }                                                                                              \
    KERNEL(prefill_##size##_##name, BLOCK_THREADS, attention_params,                               \
           WAVES_PER_SIMD(size <= 128 ? 2 : 1))                                                    \
    {                                                                                              \
        prefill<size, type>(p);                                                                    \
    }

#define FOR_HEAD(size)                                                                             \
    FOR_CACHE(size, float16, FLOAT16)                                                              \
    FOR_CACHE(size, bfloat16, BFLOAT16)                                                            \
    FOR_CACHE(size, e4m3, E4M3)                                                                    \
    FOR_CACHE(size, e5m2, E5M2)                                                                    \
    KERNEL(merge_##size, BLOCK_THREADS, attention_params)                                          \
    {                                                                                              \
        merge<size>(p);                                                                            \
    }

HEAD_SIZES(FOR_HEAD)
