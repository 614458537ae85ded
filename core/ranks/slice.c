#include "ranks/slice.h"

#include "base/dtype.h"
#include "base/weight_part.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static uint64_t bytes_of(tenon_dtype dtype, uint64_t columns)
{
    if (dtype == TENON_DTYPE_UINT4)
        return howmany(columns, 2);
    return dtype == TENON_DTYPE_UINT8 ? columns : columns * dtype_bytes(dtype);
}

/* The largest tile of the slice that lies within one tile of the whole. */
static uint32_t retile(uint32_t tile, split_span cut)
{
    if (cut.first / tile == (cut.first + cut.count - 1) / tile)
        return cut.count;
    for (uint32_t other = cut.first; other;) {
        const uint32_t rest = tile % other;
        tile = other;
        other = rest;
    }
    return tile;
}

static tenon_status slice_scales(const tenon_weight_part *whole, uint32_t width, split_span rows,
                                 const uint32_t *order, split_span columns, part_slice *slice,
                                 tenon_error *error)
{
    if (!whole->scales)
        return TENON_OK;
    tenon_weight_part *part = &slice->part;
    const bool scatters_tiles = order && whole->scale_rows < whole->rows;
    part->scale_rows = scatters_tiles ? 1 : retile(whole->scale_rows, rows);
    part->scale_columns = retile(whole->scale_columns, columns);
    const size_t down = howmany(rows.count, part->scale_rows);
    const size_t across = howmany(columns.count, part->scale_columns);
    part->scales = slice->scales = malloc(down * across * sizeof(float));
    part->zeros = slice->zeros = whole->zeros ? malloc(down * across) : NULL;
    if (!slice->scales || (whole->zeros && !slice->zeros))
        return FAIL_NO_MEMORY(error, "a rank's scales");

    for (size_t i = 0; i < down; i++) {
        const size_t row = rows.first + i * part->scale_rows;
        for (size_t j = 0; j < across; j++) {
            const size_t tile = weight_part_tile(whole, width, order ? order[row] : row,
                                                 columns.first + j * part->scale_columns);
            slice->scales[i * across + j] = whole->scales[tile];
            if (whole->zeros)
                slice->zeros[i * across + j] = whole->zeros[tile];
        }
    }
    return TENON_OK;
}

static tenon_status gather_rows(const tenon_weight_part *whole, uint32_t width,
                                const uint32_t *rows, part_slice *slice, tenon_error *error)
{
    tenon_weight_part *part = &slice->part;
    part->row_bytes = bytes_of(whole->dtype, width);
    part->data = slice->data = malloc(part->rows * part->row_bytes);
    part->bias = slice->bias = whole->bias ? malloc(part->rows * sizeof(float)) : NULL;
    if (!slice->data || (whole->bias && !slice->bias))
        return FAIL_NO_MEMORY(error, "a rank's rows of a weight");
    for (size_t i = 0; i < part->rows; i++) {
        memcpy((uint8_t *)slice->data + i * part->row_bytes,
               (const uint8_t *)whole->data + rows[i] * whole->row_bytes, part->row_bytes);
        if (whole->bias)
            slice->bias[i] = whole->bias[rows[i]];
    }
    return TENON_OK;
}

tenon_status slice_rows(const tenon_weight_part *whole, uint32_t width, split_span rows,
                        const uint32_t *order, part_slice *slice, tenon_error *error)
{
    *slice = (part_slice){.part = *whole};
    slice->part.rows = rows.count;
    if (order) {
        TENON_TRY(gather_rows(whole, width, order + rows.first, slice, error));
    } else {
        slice->part.data = (const uint8_t *)whole->data + rows.first * whole->row_bytes;
        slice->part.bias = whole->bias ? whole->bias + rows.first : NULL;
    }
    return slice_scales(whole, width, rows, order, (split_span){0, width}, slice, error);
}

/* Under a column order, some inputs are an uneven few of each group, which no tile describes. */
static tenon_status widen_columns(const tenon_weight_part *whole, uint32_t width,
                                  split_span columns, part_slice *slice, tenon_error *error)
{
    float *values = slice->data = calloc(whole->rows, columns.count * sizeof *values);
    if (!values)
        return FAIL_NO_MEMORY(error, "a rank's columns of a weight");
    slice->part = (tenon_weight_part){
        .size = sizeof slice->part,
        .dtype = TENON_DTYPE_FLOAT32,
        .rows = whole->rows,
        .data = values,
        .row_bytes = columns.count * sizeof *values,
        .bias = slice->part.bias,
    };
    for (size_t row = 0; row < whole->rows; row++, values += columns.count) {
        for (uint32_t column = 0; column < width; column++) {
            const uint32_t input = whole->column_order[column] - columns.first;
            if (input < columns.count)
                values[input] = (float)weight_part_value(whole, width, row, column);
        }
    }
    return TENON_OK;
}

tenon_status slice_columns(const tenon_weight_part *whole, uint32_t width, split_span columns,
                           part_slice *slice, tenon_error *error)
{
    *slice = (part_slice){.part = *whole};
    if (columns.first > 0)
        slice->part.bias = NULL;
    if (whole->column_order && columns.count < width)
        return widen_columns(whole, width, columns, slice, error);
    slice->part.data = (const uint8_t *)whole->data + bytes_of(whole->dtype, columns.first);
    return slice_scales(whole, width, (split_span){0, whole->rows}, NULL, columns, slice, error);
}

void slice_release(part_slice *slice)
{
    free(slice->data);
    free(slice->bias);
    free(slice->scales);
    free(slice->zeros);
    *slice = (part_slice){0};
}
