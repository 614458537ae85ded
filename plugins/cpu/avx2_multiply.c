/* The panel product for AVX2. Stored numbers are widened in registers. Where that is costly and
 * the rows are many, they share one widened copy of each panel, which gives the same bits. */
#include "avx2.h"
#include "number.h"

#ifdef __x86_64__

enum {
    BLOCK_ROWS = 6,  /* 12 sums, 2 weights and an input fit the 16 registers */
    PAIRED_ROWS = 2, /* so few rows take two panels at once, to hide the latency of an FMA */
    PREFETCH_BYTES = 1024,
};

typedef struct panel_step {
    __m256 low, high;
} panel_step;

AVX2 SPECIALIZED __m128i load_16_bytes(const uint8_t *bytes)
{
    return _mm_loadu_si128((const __m128i *)bytes);
}

AVX2 SPECIALIZED __m256i load_8_unsigned(const uint8_t *bytes)
{
    return _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)bytes));
}

AVX2 SPECIALIZED __m256 load_8_bfloat16(const uint8_t *bytes)
{
    const __m256i to_upper_halves =
        _mm256_setr_epi8(-1, -1, 0, 1, -1, -1, 2, 3, -1, -1, 4, 5, -1, -1, 6, 7, /**/
                         -1, -1, 8, 9, -1, -1, 10, 11, -1, -1, 12, 13, -1, -1, 14, 15);
    const __m256i twice = _mm256_broadcastsi128_si256(load_16_bytes(bytes));
    return _mm256_castsi256_ps(_mm256_shuffle_epi8(twice, to_upper_halves));
}

AVX2 SPECIALIZED panel_step widen_halves(__m256i halves)
{
    return (panel_step){_mm256_cvtph_ps(_mm256_castsi256_si128(halves)),
                        _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1))};
}

/* FP8 is widened by way of float16, which leaves it too small by this factor. */
SPECIALIZED float missing_factor(tenon_dtype dtype)
{
    const bool is_e4m3 = dtype == TENON_DTYPE_FP8_E4M3FN || dtype == TENON_DTYPE_FP8_E4M3FNUZ;
    return is_e4m3 ? power_of_two(15 - (int32_t)number_formats[dtype].bias) : 1;
}

AVX2 SPECIALIZED panel_step load_e4m3(tenon_dtype dtype, const uint8_t *bytes)
{
    /* Sign extension puts the sign in bit 15, and a copy to be cleared in bit 14. */
    const __m256i shifted = _mm256_slli_epi16(_mm256_cvtepi8_epi16(load_16_bytes(bytes)), 7);
    const __m256i halves = _mm256_andnot_si256(_mm256_set1_epi16(0x4000), shifted);
    const __m256i is_nan =
        dtype == TENON_DTYPE_FP8_E4M3FN
            ? _mm256_cmpeq_epi16(_mm256_add_epi16(halves, halves), _mm256_set1_epi16(0x7F00))
            : _mm256_cmpeq_epi16(halves, _mm256_set1_epi16(INT16_MIN));
    return widen_halves(_mm256_or_si256(halves, is_nan));
}

/* The top binade would be infinity and NaN in float16, so normal numbers are halved as bits. */
AVX2 SPECIALIZED panel_step load_e5m2fnuz(const uint8_t *bytes)
{
    const __m256i codes = _mm256_slli_epi16(_mm256_cvtepu8_epi16(load_16_bytes(bytes)), 8);
    const __m256i magnitudes = _mm256_and_si256(codes, _mm256_set1_epi16(INT16_MAX));
    const __m256i excess =
        _mm256_min_epi16(_mm256_srli_epi16(magnitudes, 1), _mm256_set1_epi16(0x0400));
    const __m256i is_nan = _mm256_cmpeq_epi16(codes, _mm256_set1_epi16(INT16_MIN));
    return widen_halves(_mm256_or_si256(_mm256_sub_epi16(codes, excess), is_nan));
}

AVX2 SPECIALIZED panel_step load_zeros(tenon_dtype dtype, const panel_product *product,
                                       size_t panel)
{
    if (!number_is_integer(dtype))
        return (panel_step){_mm256_setzero_ps(), _mm256_setzero_ps()};
    const uint8_t *zeros = product->zeros + panel * PANEL_WIDTH;
    return (panel_step){_mm256_cvtepi32_ps(load_8_unsigned(zeros)),
                        _mm256_cvtepi32_ps(load_8_unsigned(zeros + LANES))};
}

AVX2 SPECIALIZED panel_step center(__m256i low, __m256i high, panel_step zeros)
{
    return (panel_step){_mm256_sub_ps(_mm256_cvtepi32_ps(low), zeros.low),
                        _mm256_sub_ps(_mm256_cvtepi32_ps(high), zeros.high)};
}

AVX2 SPECIALIZED panel_step load_step(tenon_dtype dtype, const uint8_t *bytes, panel_step zeros)
{
    switch (dtype) {
    case TENON_DTYPE_FLOAT32:
        return (panel_step){_mm256_loadu_ps((const float *)bytes),
                            _mm256_loadu_ps((const float *)bytes + LANES)};
    case TENON_DTYPE_FLOAT16:
        return (panel_step){_mm256_cvtph_ps(load_16_bytes(bytes)),
                            _mm256_cvtph_ps(load_16_bytes(bytes + 16))};
    case TENON_DTYPE_BFLOAT16:
        return (panel_step){load_8_bfloat16(bytes), load_8_bfloat16(bytes + 16)};
    case TENON_DTYPE_FP8_E5M2:
        return widen_halves(_mm256_slli_epi16(_mm256_cvtepu8_epi16(load_16_bytes(bytes)), 8));
    case TENON_DTYPE_FP8_E5M2FNUZ:
        return load_e5m2fnuz(bytes);
    case TENON_DTYPE_UINT4:
        return center(_mm256_and_si256(load_8_unsigned(bytes), _mm256_set1_epi32(0xF)),
                      _mm256_srli_epi32(load_8_unsigned(bytes), 4), zeros);
    case TENON_DTYPE_UINT8:
        return center(load_8_unsigned(bytes), load_8_unsigned(bytes + LANES), zeros);
    default:
        return load_e4m3(dtype, bytes);
    }
}

AVX2 SPECIALIZED void store_sums(const panel_product *product, float factor, size_t row,
                                 size_t column, __m256 sums)
{
    float *output = product->output + row * product->output_stride + column;
    __m256 scales = _mm256_set1_ps(factor);
    if (product->scales)
        scales = _mm256_mul_ps(scales, _mm256_loadu_ps(product->scales + column));
    const __m256 before = product->accumulate ? _mm256_loadu_ps(output) : _mm256_setzero_ps();
    _mm256_storeu_ps(output, _mm256_fmadd_ps(sums, scales, before));
}

/* A block of the output whose sums stay in registers. The first three arguments are constants. */
AVX2 SPECIALIZED void multiply_block(tenon_dtype dtype, size_t row_count, size_t panel_count,
                                     const panel_product *product, float factor, size_t first_row,
                                     size_t first_panel)
{
    const float *input = product->input + first_row * product->input_stride;
    const uint8_t *step = product->panels + first_panel * product->panel_bytes;
    const panel_step zeros[2] = {load_zeros(dtype, product, first_panel),
                                 load_zeros(dtype, product, first_panel + panel_count - 1)};
    /* The first rows bring a panel in from memory, so later ones can fetch what follows it. */
    const size_t ahead = first_row ? product->depth * product->step_bytes : PREFETCH_BYTES;
    panel_step sums[BLOCK_ROWS]; /* [panel_count][row_count] */
#pragma GCC unroll 6
    for (size_t i = 0; i < panel_count * row_count; i++)
        sums[i] = (panel_step){_mm256_setzero_ps(), _mm256_setzero_ps()};

#pragma GCC unroll 2
    for (size_t k = 0; k < product->depth; k++, step += product->step_bytes) {
#pragma GCC unroll 2
        for (size_t panel = 0; panel < panel_count; panel++) {
            const uint8_t *bytes = step + panel * product->panel_bytes;
            const panel_step weights = load_step(dtype, bytes, zeros[panel]);
            __builtin_prefetch(bytes + ahead);
#pragma GCC unroll 6
            for (size_t row = 0; row < row_count; row++) {
                const __m256 x = _mm256_set1_ps(input[row * product->input_stride + k]);
                panel_step *sum = &sums[panel * row_count + row];
                sum->low = _mm256_fmadd_ps(x, weights.low, sum->low);
                sum->high = _mm256_fmadd_ps(x, weights.high, sum->high);
            }
        }
    }

    const panel_product target = *product; /* a copy, which the stores cannot alias */
#pragma GCC unroll 6
    for (size_t i = 0; i < panel_count * row_count; i++) {
        const size_t row = first_row + i % row_count;
        const size_t column = (first_panel + i / row_count) * PANEL_WIDTH;
        store_sums(&target, factor, row, column, sums[i].low);
        store_sums(&target, factor, row, column + LANES, sums[i].high);
    }
}

AVX2 SPECIALIZED void multiply_panels(tenon_dtype dtype, size_t row_count,
                                      const panel_product *product, float factor, size_t first_row)
{
    size_t panel = 0;
    if (row_count <= PAIRED_ROWS)
        for (; panel + 2 <= product->panel_count; panel += 2)
            multiply_block(dtype, row_count, 2, product, factor, first_row, panel);
    for (; panel < product->panel_count; panel++)
        multiply_block(dtype, row_count, 1, product, factor, first_row, panel);
}

AVX2 SPECIALIZED void multiply_rows(tenon_dtype dtype, const panel_product *product, float factor,
                                    size_t first_row, size_t row_count)
{
    switch (row_count) {
    case 1:
        multiply_panels(dtype, 1, product, factor, first_row);
        break;
    case 2:
        multiply_panels(dtype, 2, product, factor, first_row);
        break;
    case 3:
        multiply_panels(dtype, 3, product, factor, first_row);
        break;
    case 4:
        multiply_panels(dtype, 4, product, factor, first_row);
        break;
    case 5:
        multiply_panels(dtype, 5, product, factor, first_row);
        break;
    default:
        multiply_panels(dtype, BLOCK_ROWS, product, factor, first_row);
    }
}

AVX2 static void multiply_stored(const panel_product *product, float factor)
{
    for (size_t row = 0, count; row < product->rows; row += count) {
        /* A last block of one or two rows would wait on its own sums. */
        const size_t left = product->rows - row;
        count = left > BLOCK_ROWS && left <= BLOCK_ROWS + 2 ? 4 : MIN(left, BLOCK_ROWS);
        FOR_DTYPE(product->dtype, multiply_rows, product, factor, row, count);
    }
}

AVX2 SPECIALIZED void widen(tenon_dtype dtype, const panel_product *product, size_t panel,
                            panel_step *wide)
{
    const uint8_t *step = product->panels + panel * product->panel_bytes;
    const size_t depth = product->depth, step_bytes = product->step_bytes;
    const panel_step zeros = load_zeros(dtype, product, panel);
    for (size_t k = 0; k < depth; k++, step += step_bytes) {
        __builtin_prefetch(step + PREFETCH_BYTES);
        wide[k] = load_step(dtype, step, zeros);
    }
}

AVX2 static void multiply_widened(const panel_product *product, float factor)
{
    _Alignas(CACHE_LINE_BYTES) panel_step wide[MAX_DEPTH];
    panel_product one = *product;
    one.dtype = TENON_DTYPE_FLOAT32;
    one.panels = (const uint8_t *)wide;
    one.panel_count = 1;
    one.step_bytes = sizeof *wide;
    for (size_t panel = 0; panel < product->panel_count; panel++) {
        FOR_DTYPE(product->dtype, widen, product, panel, wide);
        one.output = product->output + panel * PANEL_WIDTH;
        one.scales = product->scales ? product->scales + panel * PANEL_WIDTH : NULL;
        multiply_stored(&one, factor);
    }
}

AVX2 void avx2_multiply(const panel_product *product)
{
    const float factor = missing_factor(product->dtype);
    if (product->rows > BLOCK_ROWS && !number_is_wide(product->dtype))
        multiply_widened(product, factor);
    else
        multiply_stored(product, factor);
}

#endif
