#include "conform/combination.h"

static const tenon_dtype model_dtypes[MODEL_DTYPES] = {
    TENON_DTYPE_FLOAT32,
    TENON_DTYPE_FLOAT16,
    TENON_DTYPE_BFLOAT16,
};
static const tenon_dtype cache_dtypes[CACHE_DTYPES] = {
    TENON_DTYPE_FLOAT32,      TENON_DTYPE_FLOAT16,  TENON_DTYPE_BFLOAT16,
    TENON_DTYPE_FP8_E4M3FN,   TENON_DTYPE_FP8_E5M2, TENON_DTYPE_FP8_E4M3FNUZ,
    TENON_DTYPE_FP8_E5M2FNUZ,
};
static const uint32_t head_sizes[HEAD_SIZES] = {64, 80, 96, 128, 256};

combination combination_at(uint32_t index)
{
    return (combination){.model = index / HEAD_SIZES / CACHE_DTYPES,
                         .cache = index / HEAD_SIZES % CACHE_DTYPES,
                         .head = index % HEAD_SIZES};
}

conform_types combination_types(const combination *c)
{
    return (conform_types){model_dtypes[c->model], cache_dtypes[c->cache], head_sizes[c->head]};
}

typedef struct coverage {
    bool any, models[MODEL_DTYPES], caches[CACHE_DTYPES], heads[HEAD_SIZES];
    bool pairs[MODEL_DTYPES][CACHE_DTYPES];
} coverage;

/* How many of the things that `spread` asks for this combination would be the first to cover. */
static uint32_t novelty(const coverage *seen, case_spread spread, const combination *c)
{
    if (!c->claimed || c->chosen)
        return 0;
    uint32_t count = !seen->any;
    count += spread >= SPREAD_DTYPES && !seen->models[c->model];
    count += spread >= SPREAD_EACH && !seen->caches[c->cache];
    count += spread >= SPREAD_EACH && !seen->heads[c->head];
    count += spread >= SPREAD_PAIRS && !seen->pairs[c->model][c->cache];
    return count + (spread == SPREAD_ALL);
}

void combination_choose(combination all[COMBINATIONS], case_spread spread, uint64_t seed)
{
    random_stream random = {.seed = seed};
    for (coverage seen = {0};;) {
        combination *best = NULL;
        uint64_t best_score = 0;
        for (uint32_t i = 0; i < COMBINATIONS; i++) {
            const uint64_t gain = novelty(&seen, spread, &all[i]);
            const uint64_t score = gain << 32 | random_next(&random) >> 32;
            if (gain && score > best_score) {
                best = &all[i];
                best_score = score;
            }
        }
        if (!best)
            return;
        best->chosen = seen.any = seen.pairs[best->model][best->cache] = true;
        seen.models[best->model] = seen.caches[best->cache] = seen.heads[best->head] = true;
    }
}
