/* The plugin's conversions by bit tricks, against the core's by float64 arithmetic. */
#include "base/dtype.h"
#include "base/testing.h"
#include "cpu/number.h"

static uint32_t code_count(tenon_dtype dtype)
{
    return UINT32_C(1) << number_formats[dtype].bits;
}

static void every_code_decodes(void **state)
{
    (void)state;
    for (tenon_dtype dtype = TENON_DTYPE_FLOAT16; dtype <= TENON_DTYPE_FP8_E5M2FNUZ; dtype++) {
        for (uint32_t code = 0; code < code_count(dtype); code++) {
            const float expected = (float)dtype_decode(dtype, code);
            const float actual = number_decode(dtype, code);
            if (isnan(expected) ? !isnan(actual) : float_to_bits(actual) != float_to_bits(expected))
                FAIL_TEST("%s %#x is %a, not %a", dtype_name(dtype), code, expected, actual);
        }
    }
}

static void assert_encodes(tenon_dtype dtype, float value)
{
    const double limit = number_formats[dtype].has_infinity ? INFINITY : dtype_max(dtype);
    const uint32_t expected =
        dtype_encode(dtype, fabsf(value) > limit ? copysign(limit, value) : value);
    const uint32_t actual = number_encode(dtype, value);
    if (actual != expected)
        FAIL_TEST("%a in %s is %#x, not %#x", value, dtype_name(dtype), expected, actual);
}

static void values_at_and_beside_every_tie_encode(void **state)
{
    (void)state;
    for (tenon_dtype dtype = TENON_DTYPE_FLOAT16; dtype <= TENON_DTYPE_FP8_E5M2FNUZ; dtype++) {
        /* Every tie of these types has at most 12 bits of mantissa. */
        for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 1 << 12) {
            assert_encodes(dtype, float_from_bits((uint32_t)bits - 1));
            assert_encodes(dtype, float_from_bits((uint32_t)bits));
            assert_encodes(dtype, float_from_bits((uint32_t)bits + 1));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_decodes),
        cmocka_unit_test(values_at_and_beside_every_tie_encode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
