/* Conversions between float and the stored formats. A constant dtype folds the table away. */
#ifndef TENON_CPU_NUMBER_H
#define TENON_CPU_NUMBER_H

#include "common.h"

#include <float.h>
#include <math.h>

typedef struct number_format {
    uint32_t bits, mantissa_bits, bias;
    uint32_t max_code; /* the largest finite value */
    uint32_t nan_code; /* in the FNUZ types, the code that would be negative zero */
    bool has_infinity;
} number_format;

static const number_format number_formats[] = {
    [TENON_DTYPE_FLOAT32] = {32, 23, 127, 0x7F7FFFFF, 0x7FC00000, true},
    [TENON_DTYPE_FLOAT16] = {16, 10, 15, 0x7BFF, 0x7E00, true},
    [TENON_DTYPE_BFLOAT16] = {16, 7, 127, 0x7F7F, 0x7FC0, true},
    [TENON_DTYPE_FP8_E4M3FN] = {8, 3, 7, 0x7E, 0x7F, false},
    [TENON_DTYPE_FP8_E5M2] = {8, 2, 15, 0x7B, 0x7F, true},
    [TENON_DTYPE_FP8_E4M3FNUZ] = {8, 3, 8, 0x7F, 0x80, false},
    [TENON_DTYPE_FP8_E5M2FNUZ] = {8, 2, 16, 0x7F, 0x80, false},
    [TENON_DTYPE_UINT4] = {.bits = 4},
    [TENON_DTYPE_UINT8] = {.bits = 8},
};

/* Runs `call(DTYPE, ...)` with the floating-point type `dtype` as a constant. */
#define FOR_FLOAT_DTYPE(dtype, call, ...)                                                          \
    ((dtype) == TENON_DTYPE_FLOAT32        ? call(TENON_DTYPE_FLOAT32, __VA_ARGS__)                \
     : (dtype) == TENON_DTYPE_BFLOAT16     ? call(TENON_DTYPE_BFLOAT16, __VA_ARGS__)               \
     : (dtype) == TENON_DTYPE_FLOAT16      ? call(TENON_DTYPE_FLOAT16, __VA_ARGS__)                \
     : (dtype) == TENON_DTYPE_FP8_E4M3FN   ? call(TENON_DTYPE_FP8_E4M3FN, __VA_ARGS__)             \
     : (dtype) == TENON_DTYPE_FP8_E5M2     ? call(TENON_DTYPE_FP8_E5M2, __VA_ARGS__)               \
     : (dtype) == TENON_DTYPE_FP8_E4M3FNUZ ? call(TENON_DTYPE_FP8_E4M3FNUZ, __VA_ARGS__)           \
                                           : call(TENON_DTYPE_FP8_E5M2FNUZ, __VA_ARGS__))

/* The same for any type that a weight or the cache can have. */
#define FOR_DTYPE(dtype, call, ...)                                                                \
    ((dtype) == TENON_DTYPE_UINT4   ? call(TENON_DTYPE_UINT4, __VA_ARGS__)                         \
     : (dtype) == TENON_DTYPE_UINT8 ? call(TENON_DTYPE_UINT8, __VA_ARGS__)                         \
                                    : FOR_FLOAT_DTYPE(dtype, call, __VA_ARGS__))

static inline bool number_is_wide(tenon_dtype dtype)
{
    return dtype >= TENON_DTYPE_FLOAT32 && dtype <= TENON_DTYPE_BFLOAT16;
}

static inline bool number_is_fp8(tenon_dtype dtype)
{
    return dtype >= TENON_DTYPE_FP8_E4M3FN && dtype <= TENON_DTYPE_FP8_E5M2FNUZ;
}

static inline bool number_is_integer(tenon_dtype dtype)
{
    return dtype == TENON_DTYPE_UINT4 || dtype == TENON_DTYPE_UINT8;
}

static inline size_t number_bytes(tenon_dtype dtype, size_t count)
{
    return (count * number_formats[dtype].bits + 7) / 8;
}

static inline float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t float_to_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* For exponents from -126 to 127. */
static inline float power_of_two(int32_t exponent)
{
    return float_from_bits((uint32_t)(exponent + 127) << 23);
}

/* A choice by masks, which compilers vectorize where they would not a branch. */
static inline uint32_t select_bits(bool condition, uint32_t if_true, uint32_t if_false)
{
    const uint32_t mask = 0U - condition;
    return (if_true & mask) | (if_false & ~mask);
}

SPECIALIZED float number_decode(tenon_dtype dtype, uint32_t code)
{
    const number_format format = number_formats[dtype];
    if (format.bias == 127)
        return float_from_bits(code << (32 - format.bits));

    const uint32_t sign = code & 1U << (format.bits - 1), magnitude = code ^ sign;
    const uint32_t normal =
        (magnitude << (23 - format.mantissa_bits)) + ((127 - format.bias) << 23);
    const float step = power_of_two(1 - (int32_t)(format.bias + format.mantissa_bits));
    const uint32_t subnormal = float_to_bits((float)(int32_t)magnitude * step);
    uint32_t bits = select_bits(magnitude >> format.mantissa_bits, normal, subnormal);
    bits = select_bits((magnitude > format.max_code) | (code == format.nan_code), 0x7FC00000, bits);
    if (format.has_infinity)
        bits = select_bits(magnitude == format.max_code + 1, 0x7F800000, bits);
    return float_from_bits(bits | sign << (32 - format.bits));
}

/* Rounds to nearest even. Overflow gives infinity, or the largest value of a type without one. */
SPECIALIZED uint32_t number_encode(tenon_dtype dtype, float value)
{
    const number_format format = number_formats[dtype];
    const uint32_t bits = float_to_bits(value), magnitude = bits & 0x7FFFFFFF;
    if (dtype == TENON_DTYPE_FLOAT32)
        return bits;

    const uint32_t dropped = 23 - format.mantissa_bits;
    const uint32_t half = ((1U << dropped) - 1) / 2 + (magnitude >> dropped & 1);
    const uint32_t normal =
        ((magnitude + half) >> dropped) - ((127 - format.bias) << format.mantissa_bits);
    /* Adding this leaves the subnormal code in the low bits, rounded by the processor. */
    const float aligner = power_of_two(24 - (int32_t)(format.bias + format.mantissa_bits));
    const uint32_t subnormal = float_to_bits(fabsf(value) + aligner) - float_to_bits(aligner);

    uint32_t code = select_bits(magnitude < (128 - format.bias) << 23, subnormal, normal);
    code = MIN(code, format.max_code + format.has_infinity) | bits >> 31 << (format.bits - 1);
    code = select_bits(code == format.nan_code, 0, code);
    return select_bits(magnitude > 0x7F800000, format.nan_code, code);
}

/* Element `index` of an array of any alignment, as its bits. */
SPECIALIZED uint32_t number_load_code(tenon_dtype dtype, const uint8_t *array, size_t index)
{
    uint32_t word;
    uint16_t half;
    switch (number_formats[dtype].bits) {
    case 32:
        memcpy(&word, array + index * sizeof word, sizeof word);
        return word;
    case 16:
        memcpy(&half, array + index * sizeof half, sizeof half);
        return half;
    case 8:
        return array[index];
    default:
        return (uint32_t)array[index / 2] >> (index % 2 * 4) & 0xF;
    }
}

/* For types of 8 bits or more. */
SPECIALIZED void number_store_code(tenon_dtype dtype, uint8_t *array, size_t index, uint32_t code)
{
    const uint16_t half = (uint16_t)code;
    switch (number_formats[dtype].bits) {
    case 32:
        memcpy(array + index * sizeof code, &code, sizeof code);
        break;
    case 16:
        memcpy(array + index * sizeof half, &half, sizeof half);
        break;
    default:
        array[index] = (uint8_t)code;
    }
}

SPECIALIZED float number_load(tenon_dtype dtype, const uint8_t *array, size_t index)
{
    return number_decode(dtype, number_load_code(dtype, array, index));
}

static inline float number_round(tenon_dtype dtype, float value)
{
    return number_decode(dtype, number_encode(dtype, value));
}

#endif
