/* The fast conversions against plain arithmetic, at every value or at awkward sizes. */
#include "../base/testing.h"
#include "base/dtype.h"
#include "base/random.h"
#include "checkpoint/float_rows.h"
#include "checkpoint/parallel.h"
#include "checkpoint/repack.h"

#include <math.h>

enum {
    CODE_COUNT = 1 << 16,
};

static uint16_t codes[CODE_COUNT];
static float values[CODE_COUNT];

static void widen_every_code(tenon_dtype dtype)
{
    for (uint32_t code = 0; code < CODE_COUNT; code++)
        codes[code] = (uint16_t)code;
    floats_widen(dtype, codes, 7, values);
    floats_widen(dtype, codes + 7, CODE_COUNT - 7, values + 7);
}

static void every_16_bit_code_widens_exactly(void **state)
{
    (void)state;
    for (tenon_dtype dtype = TENON_DTYPE_FLOAT16; dtype <= TENON_DTYPE_BFLOAT16; dtype++) {
        widen_every_code(dtype);
        for (uint32_t code = 0; code < CODE_COUNT; code++)
            assert_int_equal(dtype_encode(TENON_DTYPE_FLOAT32, values[code]),
                             dtype_encode(TENON_DTYPE_FLOAT32, dtype_decode(dtype, code)));
    }
}

static void every_half_rounds_to_the_nearest_fp8(void **state)
{
    (void)state;
    static uint8_t narrow[CODE_COUNT];
    static const float scales[] = {1, 0.37F, 1e-3F, 512};
    widen_every_code(TENON_DTYPE_FLOAT16);
    for (size_t i = 0; i < ARRAY_LENGTH(scales); i++) {
        floats_to_fp8(values, CODE_COUNT, scales[i], narrow);
        for (uint32_t code = 0; code < CODE_COUNT; code++) {
            const double clamped = fmax(-448, fmin(448, values[code] / scales[i]));
            if (isfinite(values[code]))
                assert_int_equal(narrow[code], dtype_encode(TENON_DTYPE_FP8_E4M3FN, clamped));
        }
    }
}

static void one_bad_value_is_found_anywhere(void **state)
{
    (void)state;
    enum {
        COUNT = 150
    };
    for (size_t place = 0; place < COUNT; place++) {
        uint8_t narrow[COUNT];
        float wide[COUNT] = {-3};
        memset(narrow, 0xFE, COUNT);
        narrow[place] = place % 2 ? 0x7F : 0xFF;
        wide[place] = place % 2 ? NAN : -INFINITY;
        assert_true(fp8_has_nan(narrow, COUNT) && !fp8_has_nan(narrow, place));
        assert_true(!isfinite(floats_largest(wide, COUNT)));
        assert_true(floats_largest(wide, place) == (place ? 3 : 0));
    }
}

static uint32_t field_at(const uint8_t *words, size_t word, uint32_t field, uint32_t bits)
{
    return (uint32_t)words[4 * word + field * bits / 8] >> (field * bits % 8) & ((1U << bits) - 1);
}

static uint32_t stored_value(const uint8_t *source, word_layout layout, const host_part *weight,
                             uint32_t row, uint32_t column)
{
    static const uint32_t awq_field[] = {0, 4, 1, 5, 2, 6, 3, 7};
    const uint32_t bits = quantized_bits(weight->part.dtype), fields = 32 / bits;
    const size_t rows = weight->part.rows, words = tile_count(weight->columns, fields);
    if (layout == WORDS_AWQ)
        return field_at(source, column * ((rows + 7) / 8) + row / 8, awq_field[row % 8], bits);
    const size_t word = column / fields;
    return field_at(source, layout == WORDS_BY_ROW ? row * words + word : word * rows + row,
                    column % fields, bits);
}

static void repacking_moves_every_field_at_any_size(void **state)
{
    (void)state;
    random_stream random = {.seed = 3};
    for (uint32_t round = 0; round < 60; round++) {
        const word_layout layout = (word_layout)(round % 3);
        const uint32_t least = round < 3 ? 1100 : 1; /* large enough for threads */
        const uint32_t rows = least + random_below(&random, 300);
        const uint32_t columns = least + random_below(&random, 200);
        const bool is_8 = layout != WORDS_AWQ && round % 4 < 2;
        host_part weight = {
            .part = {.dtype = is_8 ? TENON_DTYPE_UINT8 : TENON_DTYPE_UINT4, .rows = rows},
            .columns = columns,
        };
        uint32_t *order = round % 2 ? malloc(columns * sizeof *order) : NULL;
        for (uint32_t column = 0; order && column < columns; column++)
            order[column] = random_below(&random, columns);
        weight.part.column_order = order;
        const size_t bytes =
            4 * (layout == WORDS_AWQ ? (size_t)columns * tile_count(rows, 8)
                                     : (size_t)rows * packed_words(columns, weight.part.dtype));
        uint8_t *unaligned = malloc(1 + bytes), *source = unaligned + 1;
        for (size_t i = 0; i < bytes; i++)
            source[i] = (uint8_t)random_next(&random);

        tenon_error error;
        assert_int_equal(repack(source, layout, &weight, &error), TENON_OK);
        for (uint32_t row = 0; row < rows; row++)
            for (uint32_t column = 0; column < columns; column++)
                assert_int_equal(
                    stored_value(weight.part.data, WORDS_BY_ROW, &weight, row, column),
                    stored_value(source, layout, &weight, row, order ? order[column] : column));
        host_part_release(&weight);
        free(unaligned);
    }
}

static tenon_status count_items(const void *job, size_t first, size_t end, tenon_error *error)
{
    uint8_t *counts = *(uint8_t *const *)job;
    for (size_t item = first; item < end; item++)
        if (counts[item]++)
            return TENON_FAIL(error, TENON_ERROR_INVALID, "item %zu again", item);
    return TENON_OK;
}

static void threads_do_each_item_once_and_report_the_first_failure(void **state)
{
    (void)state;
    for (size_t count = 1; count < 20; count++) {
        uint8_t counts[20] = {0}, *const job = counts;
        tenon_error error;
        assert_int_equal(parallel_run(count_items, &job, count, UINT64_MAX, &error), TENON_OK);
        assert_ptr_equal(memchr(counts, 0, sizeof counts), counts + count);
        assert_int_equal(parallel_run(count_items, &job, count, UINT64_MAX, &error),
                         TENON_ERROR_INVALID);
        ASSERT_MENTIONS(error.message, "item 0 again");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_16_bit_code_widens_exactly),
        cmocka_unit_test(every_half_rounds_to_the_nearest_fp8),
        cmocka_unit_test(one_bad_value_is_found_anywhere),
        cmocka_unit_test(repacking_moves_every_field_at_any_size),
        cmocka_unit_test(threads_do_each_item_once_and_report_the_first_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
