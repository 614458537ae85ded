/* The conformance suite: every call of the plugin ABI against float64 arithmetic. */
#ifndef TENON_CONFORM_CONFORM_H
#define TENON_CONFORM_CONFORM_H

#include "backend/backend.h"

/* What a case is run with. */
typedef struct conform_types {
    tenon_dtype model_dtype, cache_dtype;
    uint32_t head_size;
} conform_types;

typedef enum conform_outcome {
    CONFORM_PASSED,
    CONFORM_FAILED,
    CONFORM_SKIPPED,
} conform_outcome;

typedef struct conform_result {
    const char *name;
    conform_types types; /* for a skip, zero stands for all */
    conform_outcome outcome;
    const char *detail;     /* one line: the failure, or the reason for a skip */
    double tolerance_spent; /* the largest error as a share of the error allowed */
    double seconds;
} conform_result;

typedef struct conform_options {
    const char *cases;  /* commas between parts of names; NULL runs all */
    conform_types only; /* zero runs all */
    uint64_t seed;      /* with a case's name and types, fixes its input */
    bool quick;         /* small and few, for memory checkers and emulators */
    void (*report)(void *context, const conform_result *result);
    void *context;
} conform_options;

typedef struct conform_totals {
    uint32_t passed, failed, skipped;
} conform_totals;

/* Failed cases only count in `totals`. The call itself fails if a part of `cases` is in no name, if
 * no case ran, or if the device faulted. */
tenon_status conform_run(const backend_device *target, const conform_options *options,
                         conform_totals *totals, tenon_error *error);

#endif
