/* vector_kernels.h in AVX-512 F, BW, DQ and VL. */
#include "kernels.h"

#ifdef __x86_64__

#include <immintrin.h>

#define VECTOR_NAME "avx512"
#define VECTOR __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))

typedef __m512 floats;
typedef __m512d doubles;
typedef int32_t words __attribute__((vector_size(sizeof(floats))));

enum {
    LANES = 16,
    BLOCK_PANELS = 4, /* 24 sums, 4 weights and an input, in 32 registers */
};

VECTOR SPECIALIZED floats splat(float value)
{
    return _mm512_set1_ps(value);
}

VECTOR SPECIALIZED floats multiply_add(floats left, floats right, floats addend)
{
    return _mm512_fmadd_ps(left, right, addend);
}

VECTOR SPECIALIZED floats larger(floats left, floats right)
{
    return _mm512_max_ps(left, right);
}

VECTOR SPECIALIZED words round_to_words(floats vector)
{
    return (words)_mm512_cvtps_epi32(vector);
}

VECTOR SPECIALIZED float largest_lane(floats vector)
{
    return _mm512_reduce_max_ps(vector);
}

VECTOR SPECIALIZED double sum_lanes(doubles vector)
{
    return _mm512_reduce_add_pd(vector);
}

VECTOR SPECIALIZED doubles lower_doubles(floats vector)
{
    return _mm512_cvtps_pd(_mm512_castps512_ps256(vector));
}

VECTOR SPECIALIZED doubles upper_doubles(floats vector)
{
    return _mm512_cvtps_pd(_mm512_extractf32x8_ps(vector, 1));
}

VECTOR SPECIALIZED floats load_floats(const float *values)
{
    return _mm512_loadu_ps(values);
}

VECTOR SPECIALIZED void store_floats(float *values, floats vector)
{
    _mm512_storeu_ps(values, vector);
}

VECTOR SPECIALIZED __mmask16 first_lanes(size_t count)
{
    return (__mmask16)((1U << count) - 1);
}

VECTOR SPECIALIZED floats load_first(const float *values, size_t count, float filler)
{
    return _mm512_mask_loadu_ps(splat(filler), first_lanes(count), values);
}

VECTOR SPECIALIZED void store_first(float *values, size_t count, floats vector)
{
    _mm512_mask_storeu_ps(values, first_lanes(count), vector);
}

VECTOR SPECIALIZED floats load_float16(const uint8_t *bytes)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)bytes));
}

VECTOR SPECIALIZED floats load_bfloat16(const uint8_t *bytes)
{
    const words to_upper_halves = (words){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
                                  << 16;
    const __m512i halves = _mm512_castsi256_si512(_mm256_loadu_si256((const __m256i *)bytes));
    return (floats)_mm512_maskz_permutexvar_epi16(0xAAAAAAAA, (__m512i)to_upper_halves, halves);
}

VECTOR SPECIALIZED words load_uint8(const uint8_t *bytes)
{
    return (words)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)bytes));
}

VECTOR SPECIALIZED words load_uint4(const uint8_t *step, size_t part)
{
    (void)part;
    const words shifts = {0, 0, 0, 0, 0, 0, 0, 0, 4, 4, 4, 4, 4, 4, 4, 4};
    const __m128i twice = _mm_broadcastq_epi64(_mm_loadl_epi64((const __m128i *)step));
    return (words)_mm512_cvtepu8_epi32(twice) >> shifts & 0xF;
}

VECTOR SPECIALIZED floats widen_halves(__m256i halves, size_t part)
{
    (void)part;
    return _mm512_cvtph_ps(halves);
}

#include "vector_kernels.h"

const cpu_kernels *kernels_avx512(void)
{
    const bool usable = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return usable ? &vector_kernels : NULL;
}

#else

const cpu_kernels *kernels_avx512(void)
{
    return NULL;
}

#endif
