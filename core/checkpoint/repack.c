/* Works on one strip of rows at a time, small enough to stay in the cache. A strip holds word w of
 * all its rows side by side, so that every shift and mask serves many rows at once. */
#include "checkpoint/repack.h"

#include "checkpoint/parallel.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    STRIP_ROWS = 128,
    LINE_WORDS = 16, /* a cache line */
    AWQ_STRIP_WORDS = STRIP_ROWS / 8,
};

typedef struct strip_word {
    uint32_t of_row[STRIP_ROWS];
} strip_word;

typedef struct strip {
    strip_word *words;
    size_t word_count;
    size_t first_row, row_count;
} strip;

typedef struct repack_job {
    const uint8_t *source;
    word_layout layout;
    const host_part *target;
} repack_job;

static void load_rows(const strip *self, const uint8_t *source)
{
    for (size_t first = 0; first < self->word_count; first += LINE_WORDS)
        for (size_t row = 0; row < self->row_count; row++)
            for (size_t word = first; word < MIN(first + LINE_WORDS, self->word_count); word++)
                memcpy(&self->words[word].of_row[row],
                       source + 4 * ((self->first_row + row) * self->word_count + word), 4);
}

static void store_rows(const strip *self, uint32_t *target)
{
    for (size_t first = 0; first < self->word_count; first += LINE_WORDS)
        for (size_t row = 0; row < self->row_count; row++)
            for (size_t word = first; word < MIN(first + LINE_WORDS, self->word_count); word++)
                target[(self->first_row + row) * self->word_count + word] =
                    self->words[word].of_row[row];
}

static void load_transposed(const strip *self, const uint8_t *source, size_t rows)
{
    for (size_t word = 0; word < self->word_count; word++)
        memcpy(&self->words[word], source + 4 * (word * rows + self->first_row),
               4 * self->row_count);
}

static inline void exchange(uint32_t *restrict low, uint32_t *restrict high, uint32_t shift,
                            uint32_t mask)
{
    for (size_t i = 0; i < AWQ_STRIP_WORDS; i++) {
        const uint32_t difference = (low[i] >> shift ^ high[i]) & mask;
        low[i] ^= difference << shift;
        high[i] ^= difference;
    }
}

/* Each eight words are 8 x 8 nibbles: exchanges halves, then quarters, then single ones. */
static void transpose_nibbles(uint32_t squares[8][AWQ_STRIP_WORDS])
{
    static const uint32_t masks[] = {[4] = 0x0000FFFF, [2] = 0x00FF00FF, [1] = 0x0F0F0F0F};
    for (uint32_t distance = 4; distance > 0; distance /= 2)
        for (uint32_t low = 0; low < 8; low++)
            if (!(low & distance))
                exchange(squares[low], squares[low + distance], 4 * distance, masks[distance]);
}

static void load_awq(const strip *self, const uint8_t *source, size_t rows, size_t columns)
{
    const size_t column_words = (rows + 7) / 8, strip_words = (self->row_count + 7) / 8;
    for (size_t word = 0; word < self->word_count; word++) {
        uint32_t squares[8][AWQ_STRIP_WORDS] = {0};
        for (size_t column = 8 * word; column < MIN(8 * word + 8, columns); column++)
            memcpy(squares[column % 8], source + 4 * (column * column_words + self->first_row / 8),
                   4 * strip_words);
        transpose_nibbles(squares);
        for (uint32_t field = 0; field < 8; field++)
            for (size_t i = 0; i < AWQ_STRIP_WORDS; i++)
                self->words[word].of_row[8 * i + awq_row(field)] = squares[field][i];
    }
}

static void reorder(const strip_word *restrict source, strip_word *restrict target,
                    const host_part *weight)
{
    const uint32_t bits = quantized_bits(weight->part.dtype);
    const uint32_t fields = 32 / bits, mask = (1U << bits) - 1;
    for (uint32_t column = 0; column < weight->columns; column++) {
        const uint32_t input = weight->part.column_order[column];
        const uint32_t from = input % fields * bits, to = column % fields * bits;
        if (to == 0)
            target[column / fields] = (strip_word){{0}};
        for (size_t row = 0; row < STRIP_ROWS; row++)
            target[column / fields].of_row[row] |=
                (source[input / fields].of_row[row] >> from & mask) << to;
    }
}

static tenon_status repack_strips(const void *argument, size_t first, size_t end,
                                  tenon_error *error)
{
    const repack_job *job = argument;
    const host_part *target = job->target;
    const size_t rows = target->part.rows, word_count = target->part.row_bytes / 4;
    strip_word *scratch = calloc(2 * word_count, sizeof *scratch);
    if (!scratch)
        return FAIL_NO_MEMORY(error, "a weight");

    for (size_t row = first * STRIP_ROWS; row < end * STRIP_ROWS; row += STRIP_ROWS) {
        strip next = {scratch, word_count, row, MIN(STRIP_ROWS, rows - row)};
        if (job->layout == WORDS_BY_ROW)
            load_rows(&next, job->source);
        else if (job->layout == WORDS_TRANSPOSED)
            load_transposed(&next, job->source, rows);
        else
            load_awq(&next, job->source, rows, target->columns);
        if (target->part.column_order) {
            next.words = scratch + word_count;
            reorder(scratch, next.words, target);
        }
        store_rows(&next, target->buffer);
    }
    free(scratch);
    return TENON_OK;
}

tenon_status repack(const uint8_t *source, word_layout layout, host_part *target,
                    tenon_error *error)
{
    const uint32_t rows = target->part.rows;
    const uint64_t row_bytes = UINT64_C(4) * packed_words(target->columns, target->part.dtype);
    if (layout == WORDS_BY_ROW && !target->part.column_order) {
        target->part.data = source;
        target->part.row_bytes = row_bytes;
        return TENON_OK;
    }
    if (!host_part_add_data(target, row_bytes))
        return FAIL_NO_MEMORY(error, "a weight");
    return parallel_run(repack_strips, &(repack_job){source, layout, target},
                        tile_count(rows, STRIP_ROWS), rows * row_bytes, error);
}
