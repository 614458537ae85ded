/* Reads single elements of a quantized tenon_weight_part that is `width` columns wide. */
#ifndef TENON_BASE_WEIGHT_PART_H
#define TENON_BASE_WEIGHT_PART_H

#include "base/dtype.h"

/* The index of an element's scale and zero. */
static inline size_t weight_part_tile(const tenon_weight_part *part, size_t width, size_t row,
                                      size_t column)
{
    const size_t across = (width + part->scale_columns - 1) / part->scale_columns;
    return row / part->scale_rows * across + column / part->scale_columns;
}

/* `column` counts stored columns, whatever their order. */
static inline double weight_part_value(const tenon_weight_part *part, size_t width, size_t row,
                                       size_t column)
{
    const size_t tile = weight_part_tile(part, width, row, column);
    const uint8_t *codes = (const uint8_t *)part->data + row * part->row_bytes;
    if (part->dtype == TENON_DTYPE_FP8_E4M3FN)
        return dtype_decode(part->dtype, codes[column]) * part->scales[tile];
    const uint32_t bits = part->dtype == TENON_DTYPE_UINT4 ? 4 : 8;
    const uint32_t code =
        (uint32_t)codes[column * bits / 8] >> (column * bits % 8) & ((1U << bits) - 1);
    const double zero = part->zeros ? part->zeros[tile] : 1U << (bits - 1);
    return (code - zero) * part->scales[tile];
}

#endif
