/* What token.sample may answer. Logits, biases and penalties lie on a binary grid, so their order
 * and their ties are exact in float32. Only probabilities are inexact, and wherever float32 could
 * put a token on either side of a boundary, both sides pass. */
#ifndef TENON_CONFORM_SAMPLER_H
#define TENON_CONFORM_SAMPLER_H

#include "conform/trial.h"

/* A slot's history, by token. */
typedef struct test_history {
    bool *seen;
    uint32_t *generated;
} test_history;

/* `logits` are raw, [vocab_size]. */
void sampler_judge(trial *t, const double *logits, const tenon_sampling *sampling,
                   const test_history *history, const tenon_sample *sample);

#endif
