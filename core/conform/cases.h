/* The cases, in one list for each part of the ABI. */
#ifndef TENON_CONFORM_CASES_H
#define TENON_CONFORM_CASES_H

#include "conform/trial.h"

/* Which of the claimed combinations of model dtype, cache type and head size a case runs with.
 * The seed picks among those that would do. */
typedef enum case_spread {
    SPREAD_ONCE,
    SPREAD_DTYPES, /* every model dtype */
    SPREAD_EACH,   /* every model dtype, every cache type and every head size */
    SPREAD_PAIRS,  /* every model dtype with every cache type, and every head size */
    SPREAD_ALL,
} case_spread;

typedef struct conform_case {
    const char *name;
    void (*run)(trial *t);
    /* An accelerator has a kernel for each combination, where the host has one for all. */
    case_spread on_accelerator, on_host_or_quick;
    uint64_t features; /* none: the case is mandatory */
    bool fp8_caches_only;
} conform_case;

/* Each ends with a case that has no name. */
extern const conform_case device_cases[];
extern const conform_case cache_cases[];
extern const conform_case attention_cases[];
extern const conform_case gemm_cases[];
extern const conform_case sweep_cases[];
extern const conform_case token_cases[];
extern const conform_case step_cases[];

/* A row of such a list. What follows the spreads is optional, and given by name. */
#define CONFORM_CASE(case_name, function, accelerator, ...)                                        \
    {                                                                                              \
        .name = (case_name), .run = (function), .on_accelerator = (accelerator),                   \
        .on_host_or_quick = __VA_ARGS__                                                            \
    }

#endif
