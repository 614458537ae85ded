/* Rows of numbers, worked out twice: in float64, which is the truth, and rounded as PyTorch would
 * round, which measures how far from the truth a right result may lie. */
#ifndef TENON_CONFORM_EXPECTED_H
#define TENON_CONFORM_EXPECTED_H

#include "conform/reference.h"
#include "conform/trial.h"

typedef enum track {
    TRACK_EXACT,
    TRACK_ROUNDED,
    TRACK_COUNT,
} track;

typedef struct expected {
    uint32_t rows, width;
    double least_error; /* what PyTorch's error counts as, however lucky this rounding was */
    double *values[TRACK_COUNT];
} expected;

static inline double *expected_row(const expected *e, track which, uint32_t row)
{
    return e->values[which] + (size_t)row * e->width;
}

static inline tenon_dtype track_dtype(const trial *t, track which)
{
    return which == TRACK_EXACT ? REFERENCE_EXACT : t->requirements.model_dtype;
}

/* Input. Its values are always those that the model dtype can hold. */
expected expected_zeros(trial *t, uint32_t rows, uint32_t width);
expected expected_random(trial *t, uint32_t rows, uint32_t width);
void expected_set(const trial *t, const expected *e, uint32_t row, uint32_t column, double value);

/* Room for a result that is computed from `source` in the model dtype. */
expected expected_result(trial *t, const expected *source, uint32_t width);
/* These raise least_error: to what one rounding can cause, and to the usual error of a float32
 * sum, whose actual error depends on an order that each plugin is free to choose. */
void expected_note_rounding(expected *e, tenon_dtype dtype);
void expected_note_sum(expected *e, uint32_t terms);

/* Copies. */
expected expected_columns(trial *t, const expected *e, uint32_t first, uint32_t count);
expected expected_gather(trial *t, const expected *e, const uint32_t *rows, uint32_t count);
/* A view. */
expected expected_rows(const expected *e, uint32_t first, uint32_t count);

#endif
