#include "conform/judge.h"

#include <math.h>

typedef struct miss {
    uint32_t row, column;
    double got, wanted, allowed;
    double excess; /* the error as a multiple of the error allowed */
} miss;

typedef struct misses {
    size_t count;
    miss first, worst;
    uint32_t row_count, last_row;
    uint32_t lowest_column, highest_column;
} misses;

double judge_typical(const double *values, uint32_t count)
{
    double squares = 0;
    for (uint32_t i = 0; i < count; i++)
        squares += isfinite(values[i]) ? values[i] * values[i] : 0;
    return sqrt(squares / count);
}

double judge_tolerance(const expected *wanted, uint32_t head_size)
{
    const uint32_t span = head_size ? head_size : wanted->width;
    const double *exact = wanted->values[TRACK_EXACT], *rounded = wanted->values[TRACK_ROUNDED];
    double largest = wanted->least_error;
    for (size_t start = 0; start < (size_t)wanted->rows * wanted->width; start += span) {
        const double typical = judge_typical(exact + start, span);
        for (size_t i = start; i < start + span; i++) {
            const double error = fabs(rounded[i] - exact[i]) / (fabs(exact[i]) + typical);
            if (isfinite(error) && error > largest)
                largest = error;
        }
    }
    return 2 * largest;
}

void judge_pool(expected *wanted, uint32_t head_size, double *pool)
{
    wanted->least_error = fmax(wanted->least_error, *pool);
    *pool = judge_tolerance(wanted, head_size) / 2;
}

static bool matches(tenon_dtype stored_as, double got, double wanted, double allowed)
{
    if (isnan(wanted))
        return isnan(got);
    return got >= reference_store(stored_as, wanted - allowed) &&
           got <= reference_store(stored_as, wanted + allowed);
}

static void record(misses *all, miss one)
{
    if (all->count++ == 0) {
        all->first = all->worst = one;
        all->lowest_column = one.column;
    }
    if (one.excess > all->worst.excess)
        all->worst = one;
    all->row_count += all->count == 1 || one.row != all->last_row;
    all->last_row = one.row;
    all->lowest_column = smaller(all->lowest_column, one.column);
    all->highest_column = larger(all->highest_column, one.column);
}

typedef struct phrase {
    char text[256];
} phrase;

static phrase describe(const judgement *j, const miss *m)
{
    char sequence[64] = "", column[48];
    if (j->batch)
        (void)snprintf(sequence, sizeof sequence, " (sequence %u position %u)",
                       j->batch->sequence_of[m->row], j->batch->position_of[m->row]);
    if (j->head_size)
        (void)snprintf(column, sizeof column, "head %u column %u", m->column / j->head_size,
                       m->column % j->head_size);
    else
        (void)snprintf(column, sizeof column, "column %u", m->column);

    phrase p;
    (void)snprintf(p.text, sizeof p.text, "row %u%s %s got %.7g wanted %.7g +-%.2g", m->row,
                   sequence, column, m->got, m->wanted, m->allowed);
    return p;
}

void judge(trial *t, judgement j)
{
    const uint32_t width = j.wanted->width, span = j.head_size ? j.head_size : width;
    const double tolerance = judge_tolerance(j.wanted, j.head_size);
    misses all = {0};
    for (uint32_t row = 0; row < j.rows; row++) {
        const double *exact = expected_row(j.wanted, TRACK_EXACT, row);
        double typical = 0;
        for (uint32_t column = 0; column < width; column++) {
            if (column % span == 0)
                typical = judge_typical(exact + column, span);
            const double got = j.got[(size_t)row * width + column], wanted = exact[column];
            const double allowed = isfinite(wanted) ? tolerance * (fabs(wanted) + typical) : 0;
            const double excess = fabs(got - wanted) / allowed;
            if (!j.stored_as && excess > t->tolerance_spent && isfinite(excess))
                t->tolerance_spent = excess;
            if (!(excess <= 1) && !matches(j.stored_as, got, wanted, allowed))
                record(&all, (miss){row, column, got, wanted, allowed,
                                    isnan(excess) ? INFINITY : excess});
        }
    }
    if (all.count)
        trial_fail(t,
                   "%s: %zu of %u x %u are wrong, in %u rows from %u to %u and columns %u to %u; "
                   "first %s; worst %s",
                   j.what, all.count, j.rows, width, all.row_count, all.first.row, all.last_row,
                   all.lowest_column, all.highest_column, describe(&j, &all.first).text,
                   describe(&j, &all.worst).text);
}
