/* Turns one step of a panel into floats, in registers. Part of vector_kernels.h. */
#ifndef TENON_CPU_VECTOR_WIDEN_H
#define TENON_CPU_VECTOR_WIDEN_H

#include "kernels.h"
#include "number.h"

enum {
    STEP_VECTORS = PANEL_WIDTH / LANES,
};

typedef struct panel_step {
    floats parts[STEP_VECTORS];
} panel_step;

VECTOR SPECIALIZED __m128i load_16_bytes(const uint8_t *bytes)
{
    return _mm_loadu_si128((const __m128i *)bytes);
}

/* FP8 is widened by way of float16, which leaves it too small by this factor. */
SPECIALIZED float missing_factor(tenon_dtype dtype)
{
    const bool is_e4m3 = dtype == TENON_DTYPE_FP8_E4M3FN || dtype == TENON_DTYPE_FP8_E4M3FNUZ;
    return is_e4m3 ? power_of_two(15 - (int32_t)number_formats[dtype].bias) : 1;
}

VECTOR SPECIALIZED __m256i e4m3_as_halves(tenon_dtype dtype, __m128i codes)
{
    /* Sign extension puts the sign in bit 15, and a copy to be cleared in bit 14. */
    const __m256i shifted = _mm256_slli_epi16(_mm256_cvtepi8_epi16(codes), 7);
    const __m256i halves = _mm256_andnot_si256(_mm256_set1_epi16(0x4000), shifted);
    const __m256i is_nan =
        dtype == TENON_DTYPE_FP8_E4M3FN
            ? _mm256_cmpeq_epi16(_mm256_add_epi16(halves, halves), _mm256_set1_epi16(0x7F00))
            : _mm256_cmpeq_epi16(halves, _mm256_set1_epi16(INT16_MIN));
    return _mm256_or_si256(halves, is_nan);
}

VECTOR SPECIALIZED __m256i e5m2_as_halves(tenon_dtype dtype, __m128i codes)
{
    const __m256i halves = _mm256_slli_epi16(_mm256_cvtepu8_epi16(codes), 8);
    if (dtype == TENON_DTYPE_FP8_E5M2)
        return halves;
    /* FNUZ's top binade would be infinity and NaN in float16, so it is halved as bits. */
    const __m256i magnitudes = _mm256_and_si256(halves, _mm256_set1_epi16(INT16_MAX));
    const __m256i excess =
        _mm256_min_epi16(_mm256_srli_epi16(magnitudes, 1), _mm256_set1_epi16(0x0400));
    const __m256i is_nan = _mm256_cmpeq_epi16(halves, _mm256_set1_epi16(INT16_MIN));
    return _mm256_or_si256(_mm256_sub_epi16(halves, excess), is_nan);
}

/* Lanes `part * LANES` and on. Integers still have their zero in them. */
VECTOR SPECIALIZED floats widen_part(tenon_dtype dtype, const uint8_t *step, size_t part)
{
    const uint8_t *own = step + number_bytes(dtype, part * LANES);
    switch (dtype) {
    case TENON_DTYPE_FLOAT32:
        return load_floats((const float *)own);
    case TENON_DTYPE_FLOAT16:
        return load_float16(own);
    case TENON_DTYPE_BFLOAT16:
        return load_bfloat16(own);
    case TENON_DTYPE_UINT8:
        return __builtin_convertvector(load_uint8(own), floats);
    case TENON_DTYPE_UINT4:
        return __builtin_convertvector(load_uint4(step, part), floats);
    case TENON_DTYPE_FP8_E5M2:
    case TENON_DTYPE_FP8_E5M2FNUZ:
        return widen_halves(e5m2_as_halves(dtype, load_16_bytes(step)), part);
    default:
        return widen_halves(e4m3_as_halves(dtype, load_16_bytes(step)), part);
    }
}

VECTOR SPECIALIZED panel_step load_zeros(tenon_dtype dtype, const panel_product *product,
                                         size_t panel)
{
    panel_step zeros = {0};
    if (!number_is_integer(dtype))
        return zeros;
#pragma GCC unroll 2
    for (size_t part = 0; part < STEP_VECTORS; part++)
        zeros.parts[part] =
            widen_part(TENON_DTYPE_UINT8, product->zeros + panel * PANEL_WIDTH, part);
    return zeros;
}

VECTOR SPECIALIZED panel_step load_step(tenon_dtype dtype, const uint8_t *step, panel_step zeros)
{
    panel_step wide;
#pragma GCC unroll 2
    for (size_t part = 0; part < STEP_VECTORS; part++) {
        wide.parts[part] = widen_part(dtype, step, part);
        if (number_is_integer(dtype))
            wide.parts[part] -= zeros.parts[part];
    }
    return wide;
}

#endif
