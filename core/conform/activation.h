/* An activation that is poisoned wherever a step has no business, with guard rows at its end. */
#ifndef TENON_CONFORM_ACTIVATION_H
#define TENON_CONFORM_ACTIVATION_H

#include "conform/expected.h"

typedef struct test_activation {
    const char *name;
    tenon_activation *handle;
    uint32_t rows, width;
    float *values; /* [rows][width], as last imported or exported */
} test_activation;

/* All start poisoned. */
test_activation *test_activation_create(trial *t, const char *name, uint32_t width);
test_activation *test_activation_split(trial *t, const char *name, uint32_t width,
                                       rank_split split);
test_activation *test_logits_create(trial *t);

/* Imports the first `rows` rows of `input`, and poisons the rest. */
void test_activation_load(trial *t, test_activation *activation, const expected *input,
                          uint32_t rows);
void test_activation_poison(trial *t, test_activation *activation);

/* Exports, and fails unless the rows from `padded_rows` on still hold their poison. */
const float *test_activation_fetch(trial *t, test_activation *activation, uint32_t padded_rows);
/* Fetches, and judges the first `rows` rows. */
void test_activation_check(trial *t, test_activation *activation, const expected *wanted,
                           uint32_t rows, uint32_t padded_rows);

#endif
