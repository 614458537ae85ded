/* Number formats, and the matrix instructions that take them. */
#pragma once

#include "wave.h"

constexpr tenon_dtype FLOAT16 = TENON_DTYPE_FLOAT16, BFLOAT16 = TENON_DTYPE_BFLOAT16;
constexpr tenon_dtype E4M3 = TENON_DTYPE_FP8_E4M3FNUZ, E5M2 = TENON_DTYPE_FP8_E5M2FNUZ;
constexpr float LOG2_E = 1.44269504F, INFINITE = __builtin_inff();

using halves4 = vec<uint32_t, 2>; /* a lane's part of a 16-bit MFMA operand */

constexpr bool is_fp8(tenon_dtype type)
{
    return type == E4M3 || type == E5M2;
}

constexpr float largest_finite(tenon_dtype type)
{
    return type == E4M3 ? 240 : type == E5M2 ? 57344 : type == FLOAT16 ? 65504 : 0x1.FEp127F;
}

/* NaN stays. */
DEVICE float saturate(float x, float limit)
{
    return x > limit ? limit : x < -limit ? -limit : x;
}

DEVICE float power_of_two(float x)
{
    return __builtin_amdgcn_exp2f(x);
}

DEVICE float binary_log(float x)
{
    return __builtin_amdgcn_logf(x);
}

DEVICE float sigmoid(float x)
{
    return 1 / (1 + power_of_two(-x * LOG2_E));
}

/* ---- Halves ---- */

template <int COUNT>
DEVICE vec<float, COUNT> from_halves(tenon_dtype type, vec<uint16_t, COUNT> halves)
{
    using floats = vec<float, COUNT>;
    if (type == FLOAT16)
        return __builtin_convertvector(bits_as<vec<_Float16, COUNT>>(halves), floats);
    return bits_as<floats>(__builtin_convertvector(halves, vec<uint32_t, COUNT>) << 16);
}

/* To nearest even. gfx942 has no instruction that does so for bfloat16. */
template <int COUNT>
DEVICE vec<uint16_t, COUNT> to_halves(tenon_dtype type, vec<float, COUNT> x)
{
    using halves = vec<uint16_t, COUNT>;
    if (type == FLOAT16)
        return bits_as<halves>(__builtin_convertvector(x, vec<_Float16, COUNT>));
    const auto bits = bits_as<vec<uint32_t, COUNT>>(x);
    return __builtin_convertvector((x == x ? bits + 0x7FFF + (bits >> 16 & 1) : 0x7FC00000) >> 16,
                                   halves);
}

DEVICE float from_half(tenon_dtype type, uint16_t half)
{
    return from_halves<2>(type, half).x;
}

DEVICE uint16_t to_half(tenon_dtype type, float x)
{
    return to_halves<2>(type, x).x;
}

template <int COUNT = VECTOR_HALVES>
DEVICE vec<float, COUNT> load_halves(tenon_dtype type, const uint16_t *aligned)
{
    return from_halves<COUNT>(type, *reinterpret_cast<const vec<uint16_t, COUNT> *>(aligned));
}

template <int COUNT = VECTOR_HALVES>
DEVICE void store_halves(tenon_dtype type, uint16_t *aligned, vec<float, COUNT> x)
{
    *reinterpret_cast<vec<uint16_t, COUNT> *>(aligned) = to_halves<COUNT>(type, x);
}

/* Zeroes what lies beyond a row's width, given the first element's column. */
DEVICE floats8 without_padding(floats8 x, uint32_t column, uint32_t width)
{
    return vec<uint32_t, 8>{0, 1, 2, 3, 4, 5, 6, 7} + column < width ? x : 0;
}

/* For inner loops: bfloat16 rounds ties away from zero, which takes a third of the instructions. */
template <tenon_dtype TYPE>
DEVICE halves4 to_operand(floats4 x)
{
    if constexpr (TYPE == FLOAT16)
        return bits_as<halves4>(to_halves<4>(TYPE, x));
    const piece bits = bits_as<piece>(x) + 0x8000;
    return bits.even >> 16 | (bits.odd & 0xFFFF0000);
}

/* ---- FP8, which is FNUZ on this GPU ---- */

template <tenon_dtype TYPE>
DEVICE floats4 from_fp8(uint32_t codes)
{
    floats4 x;
    if constexpr (TYPE == E4M3) {
        x.lo = __builtin_amdgcn_cvt_pk_f32_fp8(codes, false);
        x.hi = __builtin_amdgcn_cvt_pk_f32_fp8(codes, true);
    } else {
        x.lo = __builtin_amdgcn_cvt_pk_f32_bf8(codes, false);
        x.hi = __builtin_amdgcn_cvt_pk_f32_bf8(codes, true);
    }
    return x;
}

/* Two codes. The caller saturates, since the instruction turns what is out of range into NaN. */
DEVICE uint16_t to_fp8(tenon_dtype type, float low, float high)
{
    return type == E4M3 ? __builtin_amdgcn_cvt_pk_fp8_f32(low, high, 0, false)
                        : __builtin_amdgcn_cvt_pk_bf8_f32(low, high, 0, false);
}

/* ---- MFMA ---- */

/* sums += A B, over 16 terms in 16 bits or 32 in FP8. See lane_line for who holds what. */
template <tenon_dtype TYPE>
DEVICE floats4 mfma(vec<uint32_t, 2> a, vec<uint32_t, 2> b, floats4 sums)
{
    if constexpr (TYPE == FLOAT16)
        return __builtin_amdgcn_mfma_f32_16x16x16f16(bits_as<vec<_Float16, 4>>(a),
                                                     bits_as<vec<_Float16, 4>>(b), sums, 0, 0, 0);
    else if constexpr (TYPE == BFLOAT16)
        return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(bits_as<vec<short, 4>>(a),
                                                         bits_as<vec<short, 4>>(b), sums, 0, 0, 0);
    else
        return __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(bits_as<long>(a), bits_as<long>(b), sums,
                                                          0, 0, 0);
}
