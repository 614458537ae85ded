/* Packed integers, from each format's order of words into rows: [rows][ceil(columns * bits / 32)]
 * words, lowest field first. Sources have any alignment. */
#ifndef TENON_CHECKPOINT_REPACK_H
#define TENON_CHECKPOINT_REPACK_H

#include "checkpoint/host_part.h"
#include "checkpoint/quantization.h"

typedef enum word_layout {
    WORDS_BY_ROW,     /* already the order of the result */
    WORDS_TRANSPOSED, /* GPTQ: [words][rows] */
    WORDS_AWQ,        /* [columns][ceil(rows / 8)], each holding eight rows of one column */
} word_layout;

/* Which of its eight rows an AWQ word holds in each field. */
static inline uint32_t awq_row(uint32_t field)
{
    return field % 4 * 2 + field / 4;
}

static inline uint32_t packed_words(uint32_t count, tenon_dtype dtype)
{
    return tile_count(count, 32 / quantized_bits(dtype));
}

/* The type that packs `count` values into `words`; the configured one if neither does. */
static inline tenon_dtype packed_dtype(uint32_t count, uint64_t words,
                                       const quantization_config *quantization)
{
    const bool is_8 = quantization->dtype == TENON_DTYPE_UINT8;
    const tenon_dtype usual = is_8 ? TENON_DTYPE_UINT8 : TENON_DTYPE_UINT4;
    const tenon_dtype other = is_8 ? TENON_DTYPE_UINT4 : TENON_DTYPE_UINT8;
    return packed_words(count, usual) != words && packed_words(count, other) == words ? other
                                                                                      : usual;
}

/* Gives `target` its data, with the columns in its column_order if it has one. */
tenon_status repack(const uint8_t *source, word_layout layout, host_part *target,
                    tenon_error *error);

#endif
