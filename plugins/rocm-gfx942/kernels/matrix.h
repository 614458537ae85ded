/* Matrices on their way in: converting, packing, and looking up an embedding's rows. */
#pragma once

#include "numbers.h"

/* Where piece `index` of a row lies among a packed_matrix's pieces. */
DEVICE uint64_t piece_place(weight_format format, uint32_t steps, uint32_t row, uint32_t index)
{
    const uint32_t run = index / RUN_PIECES(format);
    const uint64_t step = uint64_t{row / TILE} * steps + run / 4;
    return (step * RUN_PIECES(format) + index % RUN_PIECES(format)) * WAVE_LANES + run % 4 * TILE +
           row % TILE;
}

DEVICE float read_float(tenon_dtype dtype, const void *values, uint64_t index)
{
    return dtype == TENON_DTYPE_FLOAT32
               ? static_cast<const float *>(values)[index]
               : from_half(dtype, static_cast<const uint16_t *>(values)[index]);
}

/* This and the others run a block for each row. */
KERNEL(convert_rows, BLOCK_THREADS, convert_params)
{
    const uint64_t from = uint64_t{block_x()} * p.columns;
    const uint64_t to = uint64_t{p.first_row + block_x()} * p.target_stride;
    for (uint32_t i = thread_index(); i < p.columns; i += BLOCK_THREADS) {
        const float x = read_float(p.source_dtype, p.source, from + i);
        if (p.target_dtype == TENON_DTYPE_FLOAT32)
            static_cast<float *>(p.target)[to + i] = x;
        else
            static_cast<uint16_t *>(p.target)[to + i] = to_half(p.target_dtype, x);
    }
}

/* What belongs at a place in the packed row; 0 for padding. */
DEVICE uint32_t code_at(const pack_params &p, const uint8_t *row, uint32_t place)
{
    const uint32_t within = place % p.group_room;
    const uint32_t column = place / p.group_room * p.group_columns + within;
    if (within >= p.group_columns || column >= p.columns)
        return 0;
    if (p.format == FORMAT_HALF)
        return to_half(p.dtype, read_float(p.source_dtype, row, column));
    if (p.format == FORMAT_INT4)
        return row[column / 2] >> column % 2 * 4 & 15;
    /* E4M3FN's negative zero is FNUZ's NaN. */
    return p.format != FORMAT_INT8 && row[column] == 0x80 ? 0 : row[column];
}

KERNEL(pack_rows, WAVE_LANES, pack_params)
{
    const uint8_t *row = p.source + uint64_t{block_x()} * p.row_bytes;
    const uint32_t word_codes = RUN_COLUMNS / 4 / RUN_PIECES(p.format), bits = 32 / word_codes;
    const uint32_t words = p.matrix.steps * STEP_COLUMNS / word_codes;
    for (uint32_t index = thread_index(); index < words; index += WAVE_LANES) {
        uint32_t word = 0;
        /* Of eight nibbles the first four are the bytes' low ones, so that a mask parts them. */
        for (uint32_t i = 0; i < word_codes; i++)
            word |= code_at(p, row, index * word_codes + i)
                    << (bits == 4 ? i % 4 * 8 + i / 4 * 4 : i * bits);
        const uint64_t place =
            piece_place(p.format, p.matrix.steps, p.first_row + block_x(), index / 4);
        static_cast<uint32_t *>(p.matrix.pieces)[place * 4 + index % 4] = word;
    }
}

/* Tables are packed like any weight, since a tied one is the output head too. */
KERNEL(embed, BLOCK_THREADS, embed_params)
{
    const step_row row = p.rows[block_x()];
    const uint32_t token =
        (row.token < 0 ? p.last_tokens[-1 - row.token] : row.token) - p.first_token;
    const uint32_t steps = (p.stride + STEP_COLUMNS - 1) / STEP_COLUMNS;
    for (uint32_t i = thread_index(); i < p.stride / VECTOR_HALVES; i += BLOCK_THREADS) {
        const auto look_up = [&](const uint16_t *table, uint32_t index) {
            return load_halves(p.dtype,
                               table + piece_place(FORMAT_HALF, steps, index, i) * VECTOR_HALVES);
        };
        floats8 x = token < p.token_count ? look_up(p.table, token) : floats8{};
        if (p.positions)
            x += look_up(p.positions, row.position);
        store_halves(p.dtype, p.output + uint64_t{block_x()} * p.stride + i * VECTOR_HALVES, x);
    }
}
