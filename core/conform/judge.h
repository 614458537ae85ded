/* The one tolerance. Every element is judged by itself, so that none can hide in an average.
 *
 * An element's error is measured against its own magnitude plus the root mean square of its row
 * (or head), which puts large and small rows on one scale. It may be twice the largest such error
 * of the rounded reference. That maximum is taken over hundreds of elements or more, where it
 * hardly varies, and never counts as less than what one rounding or one float32 sum can cause. */
#ifndef TENON_CONFORM_JUDGE_H
#define TENON_CONFORM_JUDGE_H

#include "conform/batch.h"
#include "conform/expected.h"

typedef struct judgement {
    const char *what;
    const float *got; /* [rows][wanted->width] */
    uint32_t rows;    /* any further rows of `wanted` only help to measure the tolerance */
    const expected *wanted;
    uint32_t head_size;      /* 0: the row is not made of heads */
    tenon_dtype stored_as;   /* if set, `got` must be a value within tolerance, stored as this */
    const test_batch *batch; /* if set, names the sequence and position of a bad row */
} judgement;

/* Fails the trial unless every element matches. */
void judge(trial *t, judgement j);

/* The largest error allowed, as a share of an element's scale. */
double judge_tolerance(const expected *wanted, uint32_t head_size);
/* Raises the tolerance of `wanted` to that of the earlier steps in `*pool`, and adds this one. */
void judge_pool(expected *wanted, uint32_t head_size, double *pool);
/* The root mean square of the finite values. */
double judge_typical(const double *values, uint32_t count);

#endif
