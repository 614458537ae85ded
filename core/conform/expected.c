#include "conform/expected.h"

#include <math.h>
#include <string.h>

expected expected_zeros(trial *t, uint32_t rows, uint32_t width)
{
    expected e = {.rows = rows, .width = width};
    for (track which = 0; which < TRACK_COUNT; which++)
        e.values[which] = trial_alloc(t, (size_t)rows * width, sizeof(double));
    return e;
}

void expected_set(const trial *t, const expected *e, uint32_t row, uint32_t column, double value)
{
    const double held = reference_round(t->requirements.model_dtype, value);
    for (track which = 0; which < TRACK_COUNT; which++)
        expected_row(e, which, row)[column] = held;
}

expected expected_random(trial *t, uint32_t rows, uint32_t width)
{
    const expected e = expected_zeros(t, rows, width);
    for (uint32_t row = 0; row < rows; row++)
        for (uint32_t column = 0; column < width; column++)
            expected_set(t, &e, row, column, trial_normal(t));
    return e;
}

void expected_note_rounding(expected *e, tenon_dtype dtype)
{
    e->least_error = fmax(e->least_error, reference_roundoff(dtype) / 2);
}

void expected_note_sum(expected *e, uint32_t terms)
{
    e->least_error = fmax(e->least_error, reference_roundoff(TENON_DTYPE_FLOAT32) * sqrt(terms));
}

expected expected_result(trial *t, const expected *source, uint32_t width)
{
    expected e = expected_zeros(t, source->rows, width);
    e.least_error = source->least_error;
    expected_note_rounding(&e, t->requirements.model_dtype);
    return e;
}

expected expected_columns(trial *t, const expected *e, uint32_t first, uint32_t count)
{
    expected copy = expected_zeros(t, e->rows, count);
    copy.least_error = e->least_error;
    for (track which = 0; which < TRACK_COUNT; which++)
        for (uint32_t row = 0; row < e->rows; row++)
            memcpy(expected_row(&copy, which, row), expected_row(e, which, row) + first,
                   count * sizeof(double));
    return copy;
}

expected expected_gather(trial *t, const expected *e, const uint32_t *rows, uint32_t count)
{
    expected copy = expected_zeros(t, count, e->width);
    copy.least_error = e->least_error;
    for (track which = 0; which < TRACK_COUNT; which++)
        for (uint32_t row = 0; row < count; row++)
            memcpy(expected_row(&copy, which, row), expected_row(e, which, rows[row]),
                   e->width * sizeof(double));
    return copy;
}

expected expected_rows(const expected *e, uint32_t first, uint32_t count)
{
    expected view = *e;
    view.rows = count;
    for (track which = 0; which < TRACK_COUNT; which++)
        view.values[which] = expected_row(e, which, first);
    return view;
}
