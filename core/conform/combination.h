/* The model dtypes, cache types and head sizes of the suite, and which of them a case runs with. */
#ifndef TENON_CONFORM_COMBINATION_H
#define TENON_CONFORM_COMBINATION_H

#include "conform/cases.h"

enum {
    MODEL_DTYPES = 3,
    CACHE_DTYPES = 7,
    HEAD_SIZES = 5,
    COMBINATIONS = MODEL_DTYPES * CACHE_DTYPES * HEAD_SIZES,
};

typedef struct combination {
    uint32_t model, cache, head; /* each below its count */
    bool claimed, chosen;
} combination;

combination combination_at(uint32_t index);
conform_types combination_types(const combination *c);
/* Marks enough of the claimed ones to cover what `spread` asks for. */
void combination_choose(combination all[COMBINATIONS], case_spread spread, uint64_t seed);

#endif
