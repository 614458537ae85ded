/* vector_kernels.h in AVX2, with FMA and F16C. */
#include "kernels.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <immintrin.h>

#define VECTOR_NAME "avx2"
#define VECTOR __attribute__((target("avx2,fma,f16c")))

typedef __m256 floats;
typedef __m256d doubles;
typedef int32_t words __attribute__((vector_size(sizeof(floats))));

enum {
    LANES = 8,
    BLOCK_PANELS = 1, /* 12 sums, 2 weights and an input, in 16 registers */
};

VECTOR SPECIALIZED floats splat(float value)
{
    return _mm256_set1_ps(value);
}

VECTOR SPECIALIZED floats multiply_add(floats left, floats right, floats addend)
{
    return _mm256_fmadd_ps(left, right, addend);
}

/* Where either is NaN, `right`. */
VECTOR SPECIALIZED floats larger(floats left, floats right)
{
    return _mm256_max_ps(left, right);
}

VECTOR SPECIALIZED words round_to_words(floats vector)
{
    return (words)_mm256_cvtps_epi32(vector);
}

VECTOR SPECIALIZED float largest_lane(floats vector)
{
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(vector), _mm256_extractf128_ps(vector, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return MAX(half[0], half[1]);
}

VECTOR SPECIALIZED double sum_lanes(doubles vector)
{
    return (vector[0] + vector[1]) + (vector[2] + vector[3]);
}

VECTOR SPECIALIZED doubles lower_doubles(floats vector)
{
    return _mm256_cvtps_pd(_mm256_castps256_ps128(vector));
}

VECTOR SPECIALIZED doubles upper_doubles(floats vector)
{
    return _mm256_cvtps_pd(_mm256_extractf128_ps(vector, 1));
}

VECTOR SPECIALIZED floats load_floats(const float *values)
{
    return _mm256_loadu_ps(values);
}

VECTOR SPECIALIZED void store_floats(float *values, floats vector)
{
    _mm256_storeu_ps(values, vector);
}

VECTOR SPECIALIZED __m256i first_lanes(size_t count)
{
    return (__m256i)((words){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count);
}

VECTOR SPECIALIZED floats load_first(const float *values, size_t count, float filler)
{
    const __m256i mask = first_lanes(count);
    return _mm256_blendv_ps(splat(filler), _mm256_maskload_ps(values, mask), (floats)mask);
}

VECTOR SPECIALIZED void store_first(float *values, size_t count, floats vector)
{
    _mm256_maskstore_ps(values, first_lanes(count), vector);
}

VECTOR SPECIALIZED floats load_float16(const uint8_t *bytes)
{
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)bytes));
}

VECTOR SPECIALIZED floats load_bfloat16(const uint8_t *bytes)
{
    const __m256i to_upper_halves =
        _mm256_setr_epi8(-1, -1, 0, 1, -1, -1, 2, 3, -1, -1, 4, 5, -1, -1, 6, 7, /**/
                         -1, -1, 8, 9, -1, -1, 10, 11, -1, -1, 12, 13, -1, -1, 14, 15);
    const __m256i twice = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)bytes));
    return (floats)_mm256_shuffle_epi8(twice, to_upper_halves);
}

VECTOR SPECIALIZED words load_uint8(const uint8_t *bytes)
{
    return (words)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)bytes));
}

/* Lanes `part * LANES` and on of a panel's step. */
VECTOR SPECIALIZED words load_uint4(const uint8_t *step, size_t part)
{
    return part ? load_uint8(step) >> 4 : load_uint8(step) & 0xF;
}

/* The same of 16 float16 numbers. */
VECTOR SPECIALIZED floats widen_halves(__m256i halves, size_t part)
{
    return _mm256_cvtph_ps(part ? _mm256_extracti128_si256(halves, 1)
                                : _mm256_castsi256_si128(halves));
}

#include "vector_kernels.h"

const cpu_kernels *kernels_avx2(void)
{
    /* Clang's builtin does not know F16C. */
    unsigned eax, ebx, ecx, edx;
    const bool has_f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
    const bool usable = has_f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    return usable ? &vector_kernels : NULL;
}

#else

const cpu_kernels *kernels_avx2(void)
{
    return NULL;
}

#endif
