/* The number formats, against their published definitions and the processor's own float. */
#include "base/dtype.h"
#include "base/random.h"

#include "testing.h"

#include <math.h>

typedef enum special_codes {
    LIKE_IEEE,       /* the top exponent holds infinity and NaN */
    ONLY_TOP_IS_NAN, /* FN */
    ZERO_IS_NAN,     /* FNUZ: NaN takes the place of negative zero */
} special_codes;

typedef struct definition {
    tenon_dtype dtype;
    int exponent_bits, mantissa_bits, bias;
    special_codes specials;
    double largest;
    const char *name;
} definition;

static const definition definitions[] = {
    {TENON_DTYPE_FP8_E4M3FN, 4, 3, 7, ONLY_TOP_IS_NAN, 448, "fp8_e4m3fn"},
    {TENON_DTYPE_FP8_E5M2, 5, 2, 15, LIKE_IEEE, 57344, "fp8_e5m2"},
    {TENON_DTYPE_FP8_E4M3FNUZ, 4, 3, 8, ZERO_IS_NAN, 240, "fp8_e4m3fnuz"},
    {TENON_DTYPE_FP8_E5M2FNUZ, 5, 2, 16, ZERO_IS_NAN, 57344, "fp8_e5m2fnuz"},
    {TENON_DTYPE_FLOAT16, 5, 10, 15, LIKE_IEEE, 65504, "float16"},
    {TENON_DTYPE_BFLOAT16, 8, 7, 127, LIKE_IEEE, 0x1.FEp127, "bfloat16"},
};
static const definition *const definitions_end = definitions + ARRAY_LENGTH(definitions);

static uint32_t sign_bit(const definition *type)
{
    return 1U << (type->exponent_bits + type->mantissa_bits);
}

/* The value if no code were special, and the exponent had no end. */
static double plain_value(const definition *type, uint32_t magnitude)
{
    const int exponent = (int)(magnitude >> type->mantissa_bits);
    const double fraction = ldexp(magnitude % (1U << type->mantissa_bits), -type->mantissa_bits);
    return exponent ? ldexp(1 + fraction, exponent - type->bias) : ldexp(fraction, 1 - type->bias);
}

static double defined_value(const definition *type, uint32_t code)
{
    const uint32_t magnitude = code % sign_bit(type);
    const uint32_t top_exponent = sign_bit(type) - (1U << type->mantissa_bits);
    double value = plain_value(type, magnitude);
    if (type->specials == LIKE_IEEE && magnitude >= top_exponent)
        value = magnitude == top_exponent ? INFINITY : NAN;
    if ((type->specials == ONLY_TOP_IS_NAN && magnitude == sign_bit(type) - 1) ||
        (type->specials == ZERO_IS_NAN && code == sign_bit(type)))
        value = NAN;
    return code == magnitude ? value : -value;
}

static void assert_same(double actual, double expected)
{
    if (isnan(expected) ? !isnan(actual)
                        : actual != expected || !signbit(actual) != !signbit(expected))
        FAIL_TEST("%a is not %a", actual, expected);
}

static void every_code_decodes_as_defined(void **state)
{
    (void)state;
    for (const definition *type = definitions; type < definitions_end; type++) {
        assert_string_equal(dtype_name(type->dtype), type->name);
        assert_int_equal(1U << (8 * dtype_bytes(type->dtype)), 2 * sign_bit(type));
        assert_int_equal(dtype_is_fp8(type->dtype), sign_bit(type) == 0x80);
        assert_same(dtype_max(type->dtype), type->largest);
        for (uint32_t code = 0; code < 2 * sign_bit(type); code++) {
            const double value = defined_value(type, code);
            assert_same(dtype_decode(type->dtype, code), value);
            if (!isnan(value))
                assert_int_equal(dtype_encode(type->dtype, value), code);
        }
    }
}

static void assert_rounds(const definition *type, double value, double nearest)
{
    if (nearest > type->largest)
        nearest = type->specials == LIKE_IEEE ? INFINITY : NAN;
    assert_same(dtype_round(type->dtype, value), nearest);
    assert_same(dtype_round(type->dtype, -value),
                nearest == 0 && type->specials == ZERO_IS_NAN ? 0 : -nearest);
}

static void every_midpoint_rounds_to_even(void **state)
{
    (void)state;
    for (const definition *type = definitions; type < definitions_end; type++) {
        for (uint32_t code = 0; plain_value(type, code) <= type->largest; code++) {
            const double below = plain_value(type, code), above = plain_value(type, code + 1);
            const double middle = (below + above) / 2;
            assert_rounds(type, nextafter(middle, 0), below);
            assert_rounds(type, middle, code % 2 ? above : below);
            assert_rounds(type, nextafter(middle, INFINITY), above);
        }
        assert_rounds(type, 0x1p-1074, 0);
        assert_rounds(type, 1e300, INFINITY);
        assert_rounds(type, INFINITY, INFINITY);
        assert_rounds(type, NAN, NAN);
    }
}

static void float32_agrees_with_the_processor(void **state)
{
    (void)state;
    random_stream random = {.seed = 1};
    for (int i = 0; i < 100000; i++) {
        const double value =
            ldexp((double)(int64_t)random_next(&random), (int)random_below(&random, 284) - 220);
        assert_same(dtype_round(TENON_DTYPE_FLOAT32, value), (float)value);
    }
}

static void elements_need_no_alignment_and_spare_their_neighbours(void **state)
{
    (void)state;
    uint8_t bytes[] = {9, 9, 9, 9, 9, 9};
    dtype_store(TENON_DTYPE_FLOAT16, bytes + 1, 1, -2);
    assert_memory_equal(bytes, "\x09\x09\x09\x00\xC0\x09", sizeof bytes);
    assert_same(dtype_load(TENON_DTYPE_FLOAT16, bytes + 1, 1), -2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_decodes_as_defined),
        cmocka_unit_test(every_midpoint_rounds_to_even),
        cmocka_unit_test(float32_agrees_with_the_processor),
        cmocka_unit_test(elements_need_no_alignment_and_spare_their_neighbours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
