/* Conversions between float and the 16- and 8-bit formats. A "pair" is two halves in one word. */
#pragma once

#include "ptx.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

constexpr float LOG2_E = 1.44269504088896341f;

__host__ __device__ constexpr bool is_fp8(tenon_dtype type)
{
    return type == TENON_DTYPE_FP8_E4M3FN || type == TENON_DTYPE_FP8_E5M2;
}

__host__ __device__ constexpr float largest_finite(tenon_dtype type)
{
    return type == TENON_DTYPE_FP8_E4M3FN ? 448.0f
           : type == TENON_DTYPE_FP8_E5M2 ? 57344.0f
           : type == TENON_DTYPE_FLOAT16  ? 65504.0f
                                          : 0x1.FEp127f;
}

DEVICE uint32_t pack_pair(tenon_dtype type, float low, float high)
{
    uint32_t pair;
    if (type == TENON_DTYPE_BFLOAT16)
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

DEVICE float2 unpack_pair(tenon_dtype type, uint32_t pair)
{
    if (type == TENON_DTYPE_BFLOAT16)
        return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xFFFF0000)};
    return {__half2float(__ushort_as_half(pair)), __half2float(__ushort_as_half(pair >> 16))};
}

DEVICE float unpack_half(tenon_dtype type, uint16_t half)
{
    return unpack_pair(type, half).x;
}

DEVICE uint16_t pack_half(tenon_dtype type, float value)
{
    return pack_pair(type, value, 0);
}

/* Two neighbouring tiles of sums, rounded into the fragment of one 16 x 16 matrix. */
template <tenon_dtype TYPE>
DEVICE void pack_fragment(uint32_t (&a)[4], const float (&low)[4], const float (&high)[4])
{
    a[0] = pack_pair(TYPE, low[0], low[1]);
    a[1] = pack_pair(TYPE, low[2], low[3]);
    a[2] = pack_pair(TYPE, high[0], high[1]);
    a[3] = pack_pair(TYPE, high[2], high[3]);
}

/* The bits of a pair of elements `index` and index + 1 that are among the first `count`. */
DEVICE uint32_t first_halves(uint32_t count, uint32_t index)
{
    return index + 1 < count ? 0xFFFFFFFF : index < count ? 0xFFFF : 0;
}

template <tenon_dtype TYPE>
DEVICE uint32_t larger_pair(uint32_t a, uint32_t b)
{
    if constexpr (TYPE == TENON_DTYPE_BFLOAT16)
        asm("max.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    else
        asm("max.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

template <tenon_dtype TYPE>
DEVICE uint4 add_halves(uint4 a, uint4 b)
{
    const auto pair = [](uint32_t x, uint32_t y) {
        if constexpr (TYPE == TENON_DTYPE_BFLOAT16)
            asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(x) : "r"(0x3F803F80), "r"(y));
        else
            asm("add.rn.f16x2 %0, %0, %1;" : "+r"(x) : "r"(y));
        return x;
    };
    return {pair(a.x, b.x), pair(a.y, b.y), pair(a.z, b.z), pair(a.w, b.w)};
}

/* A positive number to divide many others by. */
struct divisor {
    float value, inverse;

    DEVICE explicit divisor(float x) : value(x), inverse(__frcp_rn(x))
    {
    }

    /* One correction makes the product round as the much slower division would. The bounds keep
     * an infinite quotient from turning into NaN. */
    DEVICE float divide(float x) const
    {
        const float quotient = x * inverse;
        const float excess = fmaxf(fminf(fmaf(quotient, value, -x), 0x1p100f), -0x1p100f);
        return fmaf(-excess, inverse, quotient);
    }
};

/* Sixteen bytes of halves, as floats. */
struct vector {
    float at[VECTOR_HALVES];

    DEVICE static vector unpack(tenon_dtype type, uint4 bits)
    {
        const float2 a = unpack_pair(type, bits.x), b = unpack_pair(type, bits.y);
        const float2 c = unpack_pair(type, bits.z), d = unpack_pair(type, bits.w);
        return {{a.x, a.y, b.x, b.y, c.x, c.y, d.x, d.y}};
    }

    DEVICE static vector load(tenon_dtype type, const uint16_t *halves)
    {
        return unpack(type, *reinterpret_cast<const uint4 *>(halves));
    }

    DEVICE uint4 pack(tenon_dtype type) const
    {
        return {pack_pair(type, at[0], at[1]), pack_pair(type, at[2], at[3]),
                pack_pair(type, at[4], at[5]), pack_pair(type, at[6], at[7])};
    }

    /* Saturates, and leaves NaN alone. */
    DEVICE uint4 pack_finite_float16() const
    {
        const auto pair = [&](int i) {
            uint32_t bits;
            asm("cvt.rn.satfinite.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(at[i + 1]), "f"(at[i]));
            return bits;
        };
        return {pair(0), pair(2), pair(4), pair(6)};
    }

    DEVICE void store(tenon_dtype type, uint16_t *halves) const
    {
        *reinterpret_cast<uint4 *>(halves) = pack(type);
    }

    DEVICE vector operator*(const vector &by) const
    {
        vector products;
        for (int i = 0; i < VECTOR_HALVES; i++)
            products.at[i] = at[i] * by.at[i];
        return products;
    }

    DEVICE vector operator*(float by) const
    {
        return *this * vector{{by, by, by, by, by, by, by, by}};
    }

    DEVICE vector operator/(const divisor &by) const
    {
        vector quotients;
        for (int i = 0; i < VECTOR_HALVES; i++)
            quotients.at[i] = by.divide(at[i]);
        return quotients;
    }

    DEVICE float sum_of_squares() const
    {
        float sum = 0;
        for (float x : at)
            sum += x * x;
        return sum;
    }

    DEVICE float largest_magnitude() const
    {
        float largest = 0;
        for (float x : at)
            largest = fmaxf(largest, fabsf(x));
        return largest;
    }
};

/* Spaces whole vectors `period` apart, which leaves room to interleave others; 0 changes nothing.
 */
DEVICE uint32_t spread(uint32_t index, uint32_t period)
{
    return period ? index / VECTOR_HALVES * period + index % VECTOR_HALVES : index;
}

/* ---- FP8 ---- */

#define HAS_FP8_INSTRUCTIONS (__CUDA_ARCH__ >= 890)

/* Rounds to nearest even and saturates, as the instruction does. */
template <tenon_dtype TYPE>
DEVICE uint32_t narrow_in_software(float x)
{
    constexpr int MANTISSA = TYPE == TENON_DTYPE_FP8_E4M3FN ? 3 : 2;
    constexpr int BIAS = TYPE == TENON_DTYPE_FP8_E4M3FN ? 7 : 15;
    constexpr int DROPPED = 23 - MANTISSA;
    constexpr uint32_t SMALLEST_NORMAL = (128 - BIAS) << 23;
    /* A float whose last bit weighs one subnormal step, so that adding to it rounds. */
    constexpr uint32_t ROUNDER = SMALLEST_NORMAL + (DROPPED << 23);

    const float magnitude = fminf(fabsf(x), largest_finite(TYPE));
    const uint32_t bits = __float_as_uint(magnitude);
    const uint32_t rounded = bits + (1 << (DROPPED - 1)) - 1 + (bits >> DROPPED & 1);
    const uint32_t code = bits < SMALLEST_NORMAL
                              ? __float_as_uint(magnitude + __uint_as_float(ROUNDER)) - ROUNDER
                              : (rounded >> DROPPED) - ((127 - BIAS) << MANTISSA);
    return isnan(x) ? 0x7F : code | (__float_as_uint(x) >> 24 & 0x80);
}

/* Two codes, in the low 16 bits. */
template <tenon_dtype TYPE>
DEVICE uint32_t narrow_pair(float low, float high)
{
#if HAS_FP8_INSTRUCTIONS
    uint16_t codes;
    if constexpr (TYPE == TENON_DTYPE_FP8_E4M3FN)
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(codes) : "f"(high), "f"(low));
    else
        asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(codes) : "f"(high), "f"(low));
    return codes;
#else
    return narrow_in_software<TYPE>(low) | narrow_in_software<TYPE>(high) << 8;
#endif
}

template <tenon_dtype TYPE>
DEVICE uint2 narrow(const vector &v)
{
    return {narrow_pair<TYPE>(v.at[0], v.at[1]) | narrow_pair<TYPE>(v.at[2], v.at[3]) << 16,
            narrow_pair<TYPE>(v.at[4], v.at[5]) | narrow_pair<TYPE>(v.at[6], v.at[7]) << 16};
}

/* The scale with which a product's FP8 input just holds `largest`. */
DEVICE float input_scale_for(float largest)
{
    return fmaxf(largest / largest_finite(TENON_DTYPE_FP8_E4M3FN), 0x1p-100f);
}

/* For a kernel that rounds its own results for a product with a static input scale. */
struct input_rounder {
    float factor;

    DEVICE explicit input_rounder(float scale) : factor(__fdividef(1, scale))
    {
    }

    DEVICE uint32_t pair(float low, float high) const
    {
        return narrow_pair<TENON_DTYPE_FP8_E4M3FN>(low * factor, high * factor);
    }

    DEVICE uint2 halves(tenon_dtype type, uint4 bits) const
    {
        return narrow<TENON_DTYPE_FP8_E4M3FN>(vector::unpack(type, bits) * factor);
    }
};

/* What `widen` leaves for the caller to fold into a scale. */
template <tenon_dtype TYPE>
constexpr float WIDEN_FACTOR = TYPE == TENON_DTYPE_FP8_E4M3FN && !HAS_FP8_INSTRUCTIONS ? 256 : 1;

/* Four codes become two float16 pairs: codes 0 and 2, and codes 1 and 3. It is exact. */
template <tenon_dtype TYPE>
DEVICE void widen(uint32_t codes, uint32_t &even, uint32_t &odd)
{
    if constexpr (TYPE == TENON_DTYPE_FP8_E5M2) {
        even = __byte_perm(codes, 0, 0x2404);
        odd = codes & 0xFF00FF00;
    } else {
#if HAS_FP8_INSTRUCTIONS
        const uint32_t sorted = __byte_perm(codes, 0, 0x3120);
        asm("{.reg .b16 low, high; mov.b32 {low, high}, %2;"
            "cvt.rn.f16x2.e4m3x2 %0, low; cvt.rn.f16x2.e4m3x2 %1, high;}"
            : "=r"(even), "=r"(odd)
            : "r"(sorted));
#else
        /* The seven bits sit one place lower than E5M2's, under float16's larger bias. */
        even = (codes << 8 & 0x80008000) | (codes << 7 & 0x3F803F80);
        odd = (codes & 0x80008000) | (codes >> 1 & 0x3F803F80);
#endif
    }
}

#if HAS_FP8_INSTRUCTIONS
/* Eight codes become eight float16 values, in order. */
template <tenon_dtype TYPE>
DEVICE uint4 widen_in_order(uint32_t first, uint32_t second)
{
    if constexpr (TYPE == TENON_DTYPE_FP8_E5M2)
        return {__byte_perm(first, 0, 0x1404), __byte_perm(first, 0, 0x3424),
                __byte_perm(second, 0, 0x1404), __byte_perm(second, 0, 0x3424)};
    uint4 halves;
    asm("{.reg .b16 a, b, c, d; mov.b32 {a, b}, %4; mov.b32 {c, d}, %5;"
        "cvt.rn.f16x2.e4m3x2 %0, a; cvt.rn.f16x2.e4m3x2 %1, b;"
        "cvt.rn.f16x2.e4m3x2 %2, c; cvt.rn.f16x2.e4m3x2 %3, d;}"
        : "=r"(halves.x), "=r"(halves.y), "=r"(halves.z), "=r"(halves.w)
        : "r"(first), "r"(second));
    return halves;
}
#endif
