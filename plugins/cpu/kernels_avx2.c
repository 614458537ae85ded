/* The element-wise kernels for AVX2, and the test for it. */
#include "avx2.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <math.h>

AVX2 SPECIALIZED __m256i first_lanes(size_t count)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

/* `left` values remain in the array; lanes past them read as `filler`. */
AVX2 SPECIALIZED __m256 load(const float *values, size_t left, float filler)
{
    if (left >= LANES)
        return _mm256_loadu_ps(values);
    const __m256i mask = first_lanes(left);
    return _mm256_blendv_ps(_mm256_set1_ps(filler), _mm256_maskload_ps(values, mask),
                            _mm256_castsi256_ps(mask));
}

AVX2 SPECIALIZED void store(float *values, size_t left, __m256 vector)
{
    if (left >= LANES)
        _mm256_storeu_ps(values, vector);
    else
        _mm256_maskstore_ps(values, first_lanes(left), vector);
}

AVX2 SPECIALIZED __m256d lower_doubles(__m256 vector)
{
    return _mm256_cvtps_pd(_mm256_castps256_ps128(vector));
}

AVX2 SPECIALIZED __m256d upper_doubles(__m256 vector)
{
    return _mm256_cvtps_pd(_mm256_extractf128_ps(vector, 1));
}

AVX2 SPECIALIZED double sum_lanes(__m256d sums)
{
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* For x <= 0, as 2^n * exp(r) with |r| <= ln(2) / 2. Gives 0 rather than a subnormal number. */
AVX2 SPECIALIZED __m256 exponential(__m256 x)
{
    static const float taylor[] = {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
    const float ln2_high = (float)M_LN2, ln2_low = (float)(M_LN2 - ln2_high);

    const __m256 n = _mm256_round_ps(_mm256_mul_ps(x, _mm256_set1_ps((float)M_LOG2E)),
                                     _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    __m256 r = _mm256_fnmadd_ps(n, _mm256_set1_ps(ln2_high), x);
    r = _mm256_fnmadd_ps(n, _mm256_set1_ps(ln2_low), r);
    __m256 series = _mm256_set1_ps(1.0F / 5040);
#pragma GCC unroll 7
    for (size_t i = 0; i < sizeof taylor / sizeof *taylor; i++)
        series = _mm256_fmadd_ps(series, r, _mm256_set1_ps(taylor[i]));

    const __m256i exponent = _mm256_add_epi32(_mm256_cvtps_epi32(n), _mm256_set1_epi32(127));
    const __m256 power = _mm256_castsi256_ps(_mm256_slli_epi32(exponent, 23));
    const __m256 underflows = _mm256_cmp_ps(x, _mm256_set1_ps(-87), _CMP_LT_OQ);
    return _mm256_andnot_ps(underflows, _mm256_mul_ps(series, power));
}

AVX2 static float maximum(const float *values, size_t count)
{
    __m256 lanes = _mm256_set1_ps(-INFINITY);
    for (size_t i = 0; i < count; i += LANES)
        lanes = _mm256_max_ps(load(values + i, count - i, -INFINITY), lanes);
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(lanes), _mm256_extractf128_ps(lanes, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return MAX(half[0], half[1]);
}

AVX2 static double sum_squares(const float *values, size_t count)
{
    __m256d lower = _mm256_setzero_pd(), upper = lower;
    for (size_t i = 0; i < count; i += LANES) {
        const __m256 x = load(values + i, count - i, 0);
        lower = _mm256_fmadd_pd(lower_doubles(x), lower_doubles(x), lower);
        upper = _mm256_fmadd_pd(upper_doubles(x), upper_doubles(x), upper);
    }
    return sum_lanes(_mm256_add_pd(lower, upper));
}

AVX2 static double exponentiate(float *output, const float *input, float largest, float scale,
                                size_t count)
{
    __m256d sums = _mm256_setzero_pd();
    for (size_t i = 0; i < count; i += LANES) {
        const __m256 x =
            _mm256_sub_ps(load(input + i, count - i, -INFINITY), _mm256_set1_ps(largest));
        const __m256 y = exponential(_mm256_mul_ps(x, _mm256_set1_ps(scale)));
        store(output + i, count - i, y);
        sums = _mm256_add_pd(sums, _mm256_add_pd(lower_doubles(y), upper_doubles(y)));
    }
    return sum_lanes(sums);
}

/* With e = exp(-|x|), it is e / (1 + e) below zero and 1 / (1 + e) above. */
AVX2 SPECIALIZED __m256 sigmoid(__m256 x)
{
    const __m256 one = _mm256_set1_ps(1);
    const __m256 e = exponential(_mm256_or_ps(x, _mm256_set1_ps(-0.0F)));
    return _mm256_div_ps(_mm256_blendv_ps(one, e, x), _mm256_add_ps(one, e));
}

AVX2 static void gate(float *output, const float *gates, const float *up, size_t count)
{
    for (size_t i = 0; i < count; i += LANES) {
        const __m256 x = load(gates + i, count - i, 0);
        store(output + i, count - i, x * sigmoid(x) * load(up + i, count - i, 0));
    }
}

AVX2 static void activate(float *output, const float *input, tenon_nonlinearity kind, size_t count)
{
    if (kind == TENON_NONLINEARITY_GELU) { /* needs the C library's error function */
        kernels_portable()->activate(output, input, kind, count);
        return;
    }
    for (size_t i = 0; i < count; i += LANES) {
        const __m256 x = load(input + i, count - i, 0);
        if (kind == TENON_NONLINEARITY_RELU)
            store(output + i, count - i, _mm256_max_ps(_mm256_setzero_ps(), x));
        else
            store(output + i, count - i, x * sigmoid(GELU_SLOPE * x * (1 + GELU_CUBIC * x * x)));
    }
}

AVX2 static void scale_by(float *output, const float *input, float scale, size_t count)
{
    for (size_t i = 0; i < count; i += LANES)
        store(output + i, count - i,
              _mm256_mul_ps(load(input + i, count - i, 0), _mm256_set1_ps(scale)));
}

AVX2 static void weigh(float *output, const float *input, float scale, const float *weights,
                       size_t count)
{
    for (size_t i = 0; i < count; i += LANES) {
        const __m256 scaled = _mm256_mul_ps(load(input + i, count - i, 0), _mm256_set1_ps(scale));
        store(output + i, count - i, _mm256_mul_ps(scaled, load(weights + i, count - i, 0)));
    }
}

AVX2 static void mix(float *output, const float *left, float left_scale, const float *right,
                     float right_scale, size_t count)
{
    for (size_t i = 0; i < count; i += LANES) {
        const __m256 scaled =
            _mm256_mul_ps(load(left + i, count - i, 0), _mm256_set1_ps(left_scale));
        store(output + i, count - i,
              _mm256_fmadd_ps(load(right + i, count - i, 0), _mm256_set1_ps(right_scale), scaled));
    }
}

const cpu_kernels *kernels_avx2(void)
{
    static const cpu_kernels kernels = {
        .name = "avx2",
        .multiply = avx2_multiply,
        .maximum = maximum,
        .sum_squares = sum_squares,
        .exponentiate = exponentiate,
        .gate = gate,
        .activate = activate,
        .scale = scale_by,
        .weigh = weigh,
        .mix = mix,
    };
    /* Clang's builtin does not know F16C. */
    unsigned eax, ebx, ecx, edx;
    const bool has_f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
    const bool usable = has_f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    return usable ? &kernels : NULL;
}

#else

const cpu_kernels *kernels_avx2(void)
{
    return NULL;
}

#endif
