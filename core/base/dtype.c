#include "base/dtype.h"

#include "base/error.h"

#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "weight files are little-endian");

typedef struct number_format {
    const char *name;
    int bits, mantissa_bits, bias;
    uint32_t max_code; /* the largest finite value */
    uint32_t nan_code; /* in the FNUZ types, the code that would be negative zero */
    bool has_infinity;
} number_format;

static const number_format formats[] = {
    [TENON_DTYPE_NONE] = {.name = "none"},
    [TENON_DTYPE_FLOAT32] = {"float32", 32, 23, 127, 0x7F7FFFFF, 0x7FC00000, true},
    [TENON_DTYPE_FLOAT16] = {"float16", 16, 10, 15, 0x7BFF, 0x7E00, true},
    [TENON_DTYPE_BFLOAT16] = {"bfloat16", 16, 7, 127, 0x7F7F, 0x7FC0, true},
    [TENON_DTYPE_FP8_E4M3FN] = {"fp8_e4m3fn", 8, 3, 7, 0x7E, 0x7F, false},
    [TENON_DTYPE_FP8_E5M2] = {"fp8_e5m2", 8, 2, 15, 0x7B, 0x7F, true},
    [TENON_DTYPE_FP8_E4M3FNUZ] = {"fp8_e4m3fnuz", 8, 3, 8, 0x7F, 0x80, false},
    [TENON_DTYPE_FP8_E5M2FNUZ] = {"fp8_e5m2fnuz", 8, 2, 16, 0x7F, 0x80, false},
    [TENON_DTYPE_UINT4] = {.name = "uint4"},
    [TENON_DTYPE_UINT8] = {.name = "uint8"},
};

static uint32_t sign_bit(const number_format *format)
{
    return UINT32_C(1) << (format->bits - 1);
}

static double power_of_two(int exponent)
{
    const uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

const char *dtype_name(tenon_dtype dtype)
{
    return (size_t)dtype < ARRAY_LENGTH(formats) ? formats[dtype].name : "unknown";
}

bool dtype_is_fp8(tenon_dtype dtype)
{
    return (size_t)dtype < ARRAY_LENGTH(formats) && formats[dtype].bits == 8;
}

size_t dtype_bytes(tenon_dtype dtype)
{
    return (size_t)formats[dtype].bits / 8;
}

double dtype_max(tenon_dtype dtype)
{
    return dtype_decode(dtype, formats[dtype].max_code);
}

double dtype_decode(tenon_dtype dtype, uint32_t code)
{
    const number_format *format = &formats[dtype];
    const uint32_t magnitude = code & (sign_bit(format) - 1);
    const double sign = code & sign_bit(format) ? -1 : 1;
    if (format->has_infinity && magnitude == format->max_code + 1)
        return sign * INFINITY;
    if (code == format->nan_code || magnitude > format->max_code)
        return NAN;

    const uint32_t one = UINT32_C(1) << format->mantissa_bits;
    const int exponent = (int)(magnitude >> format->mantissa_bits);
    const uint32_t significand = exponent ? one + (magnitude & (one - 1)) : magnitude;
    return sign * significand *
           power_of_two((exponent ? exponent : 1) - format->bias - format->mantissa_bits);
}

/* Codes count upwards through the binades, so a carry out of the mantissa needs no care. */
static uint64_t encode_magnitude(const number_format *format, double magnitude)
{
    if (magnitude > 0x1p128)
        return UINT64_MAX;
    const int lowest = 1 - format->bias;
    const int exponent = magnitude < power_of_two(lowest) ? lowest : ilogb(magnitude);
    const double steps = rint(magnitude * power_of_two(format->mantissa_bits - exponent));
    return ((uint64_t)(exponent - lowest) << format->mantissa_bits) + (uint64_t)steps;
}

uint32_t dtype_encode(tenon_dtype dtype, double value)
{
    const number_format *format = &formats[dtype];
    if (isnan(value))
        return format->nan_code;

    const uint32_t sign = signbit(value) ? sign_bit(format) : 0;
    const uint64_t magnitude = encode_magnitude(format, fabs(value));
    if (magnitude > format->max_code)
        return format->has_infinity ? sign | (format->max_code + 1) : format->nan_code;
    const uint32_t code = sign | (uint32_t)magnitude;
    return code == format->nan_code ? 0 : code;
}

double dtype_round(tenon_dtype dtype, double value)
{
    return dtype_decode(dtype, dtype_encode(dtype, value));
}

double dtype_round_up(tenon_dtype dtype, double value)
{
    const uint32_t nearest = dtype_encode(dtype, value);
    return dtype_decode(dtype, nearest + (dtype_decode(dtype, nearest) < value));
}

double dtype_load(tenon_dtype dtype, const void *array, size_t index)
{
    const size_t bytes = dtype_bytes(dtype);
    uint32_t code = 0;
    memcpy(&code, (const char *)array + index * bytes, bytes);
    return dtype_decode(dtype, code);
}

void dtype_store(tenon_dtype dtype, void *array, size_t index, double value)
{
    const size_t bytes = dtype_bytes(dtype);
    const uint32_t code = dtype_encode(dtype, value);
    memcpy((char *)array + index * bytes, &code, bytes);
}
