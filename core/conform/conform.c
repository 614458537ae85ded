#include "conform/conform.h"

#include "base/clock.h"
#include "base/dtype.h"
#include "conform/cases.h"

#include <limits.h>
#include <string.h>

static const conform_case *const case_lists[] = {
    device_cases, gemm_cases, cache_cases, attention_cases, token_cases, step_cases,
};

static const tenon_dtype model_dtypes[] = {
    TENON_DTYPE_FLOAT32,
    TENON_DTYPE_FLOAT16,
    TENON_DTYPE_BFLOAT16,
};
static const tenon_dtype cache_dtypes[] = {
    TENON_DTYPE_FLOAT32,      TENON_DTYPE_FLOAT16,  TENON_DTYPE_BFLOAT16,
    TENON_DTYPE_FP8_E4M3FN,   TENON_DTYPE_FP8_E5M2, TENON_DTYPE_FP8_E4M3FNUZ,
    TENON_DTYPE_FP8_E5M2FNUZ,
};
static const uint32_t head_sizes[] = {64, 80, 96, 128, 256};

enum {
    MODEL_DTYPES = ARRAY_LENGTH(model_dtypes),
    CACHE_DTYPES = ARRAY_LENGTH(cache_dtypes),
    HEAD_SIZES = ARRAY_LENGTH(head_sizes),
    COMBINATIONS = MODEL_DTYPES * CACHE_DTYPES * HEAD_SIZES,
};

typedef struct combination {
    uint32_t model, cache, head; /* indices into the lists above */
    bool claimed, chosen;
} combination;

typedef struct suite {
    const backend_device *target;
    const conform_options *options;
    conform_totals *totals;
    tenon_error *error;
    bool claimed_plainly[COMBINATIONS]; /* with no feature */
} suite;

bool conform_name_matches(const char *filter, const char *name)
{
    if (!filter)
        return true;
    for (const char *part = filter; *part; part += strspn(part, ",")) {
        const size_t length = strcspn(part, ",");
        if (length && memmem(name, strlen(name), part, length))
            return true;
        part += length;
    }
    return false;
}

static void report(const suite *s, const conform_result *result)
{
    s->totals->passed += result->outcome == CONFORM_PASSED;
    s->totals->failed += result->outcome == CONFORM_FAILED;
    s->totals->skipped += result->outcome == CONFORM_SKIPPED;
    s->options->report(s->options->context, result);
}

static conform_types types_of(const combination *c)
{
    return (conform_types){model_dtypes[c->model], cache_dtypes[c->cache], head_sizes[c->head]};
}

static tenon_requirements requirements_of(conform_types types, uint64_t features)
{
    return (tenon_requirements){
        .size = sizeof(tenon_requirements),
        .model_dtype = types.model_dtype,
        .cache_dtype = types.cache_dtype,
        .head_size = types.head_size,
        .features = features,
    };
}

/* ---- What the plugin claims ---- */

static bool is_wanted(conform_types only, conform_types types)
{
    return (!only.model_dtype || only.model_dtype == types.model_dtype) &&
           (!only.cache_dtype || only.cache_dtype == types.cache_dtype) &&
           (!only.head_size || only.head_size == types.head_size);
}

static combination combination_at(uint32_t index)
{
    return (combination){.model = index / HEAD_SIZES / CACHE_DTYPES,
                         .cache = index / HEAD_SIZES % CACHE_DTYPES,
                         .head = index % HEAD_SIZES};
}

static tenon_status ask(const suite *s, combination c, uint64_t features, tenon_verdict *verdict)
{
    const tenon_requirements requirements = requirements_of(types_of(&c), features);
    *verdict = (tenon_verdict){.size = sizeof *verdict};
    if (features & TENON_FEATURE_RANKS && !s->target->ops->ranks) {
        (void)snprintf(verdict->reason, sizeof verdict->reason, "the plugin has no collectives");
        return TENON_OK;
    }
    return s->target->ops->device->supports(s->target->host, &s->target->info, &requirements,
                                            verdict, s->error);
}

static tenon_status find_plain_claims(suite *s)
{
    for (uint32_t i = 0; i < COMBINATIONS; i++) {
        tenon_verdict verdict;
        TENON_TRY(ask(s, combination_at(i), 0, &verdict));
        s->claimed_plainly[i] = verdict.support != TENON_SUPPORT_UNSUPPORTED;
    }
    return TENON_OK;
}

/* The most types and sizes that it shares with a combination that the plugin claims. */
static int nearness(const suite *s, combination c)
{
    int most = 0;
    for (uint32_t i = 0; i < COMBINATIONS; i++) {
        const combination other = combination_at(i);
        const int shared =
            (other.model == c.model) + (other.cache == c.cache) + (other.head == c.head);
        if (s->claimed_plainly[i] && shared > most)
            most = shared;
    }
    return most;
}

/* Marks the wanted combinations that are claimed. If there are none, `refusal` is that of the one
 * nearest to a claim, whose reason is about what was asked for and not about the other types. */
static tenon_status find_claims(const suite *s, conform_types only, const conform_case *c,
                                combination all[COMBINATIONS], tenon_verdict *refusal)
{
    int best = -1;
    *refusal = (tenon_verdict){.support = TENON_SUPPORT_UNSUPPORTED, .reason = "no FP8 cache"};
    for (uint32_t i = 0; i < COMBINATIONS; i++) {
        all[i] = combination_at(i);
        const conform_types types = types_of(&all[i]);
        if (!is_wanted(only, types) || (c->fp8_caches_only && !dtype_is_fp8(types.cache_dtype)))
            continue;
        tenon_verdict verdict;
        TENON_TRY(ask(s, all[i], c->features, &verdict));
        all[i].claimed = verdict.support != TENON_SUPPORT_UNSUPPORTED;
        const int merit = all[i].claimed ? INT_MAX : nearness(s, all[i]);
        if (merit > best) {
            best = merit;
            *refusal = verdict;
        }
    }
    return TENON_OK;
}

static tenon_status report_if_unclaimed(const suite *s, conform_types types)
{
    const conform_types only = s->options->only;
    const conform_types both = {
        types.model_dtype ? types.model_dtype : only.model_dtype,
        types.cache_dtype ? types.cache_dtype : only.cache_dtype,
        types.head_size ? types.head_size : only.head_size,
    };
    if (!is_wanted(only, both))
        return TENON_OK;
    combination all[COMBINATIONS];
    tenon_verdict verdict;
    TENON_TRY(find_claims(s, both, &(conform_case){0}, all, &verdict));
    if (verdict.support == TENON_SUPPORT_UNSUPPORTED)
        report(s, &(conform_result){"*", both, CONFORM_SKIPPED, .detail = verdict.reason});
    return TENON_OK;
}

static tenon_status report_unclaimed_types(const suite *s)
{
    for (size_t i = 0; i < MODEL_DTYPES; i++)
        TENON_TRY(report_if_unclaimed(s, (conform_types){.model_dtype = model_dtypes[i]}));
    for (size_t i = 0; i < CACHE_DTYPES; i++)
        TENON_TRY(report_if_unclaimed(s, (conform_types){.cache_dtype = cache_dtypes[i]}));
    for (size_t i = 0; i < HEAD_SIZES; i++)
        TENON_TRY(report_if_unclaimed(s, (conform_types){.head_size = head_sizes[i]}));
    return TENON_OK;
}

/* ---- Choosing combinations ---- */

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

static void choose(combination all[COMBINATIONS], case_spread spread, uint64_t seed)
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

/* ---- Running ---- */

static void run_body(trial *t, const void *c)
{
    ((const conform_case *)c)->run(t);
}

static tenon_status run_case(const suite *s, const conform_case *c)
{
    combination all[COMBINATIONS];
    tenon_verdict verdict;
    TENON_TRY(find_claims(s, s->options->only, c, all, &verdict));
    if (verdict.support == TENON_SUPPORT_UNSUPPORTED) {
        report(s, &(conform_result){c->name, .outcome = CONFORM_SKIPPED, .detail = verdict.reason});
        return TENON_OK;
    }

    uint64_t seed = s->options->seed;
    for (const char *letter = c->name; *letter; letter++)
        seed = random_at(seed, (uint8_t)*letter);
    const bool thin = s->options->quick || s->target->info.is_host;
    choose(all, thin ? c->on_host_or_quick : c->on_accelerator, seed);

    for (uint32_t i = 0; i < COMBINATIONS; i++) {
        if (!all[i].chosen)
            continue;
        trial t = {
            .target = s->target,
            .backend = s->target->ops,
            .device = s->target->device,
            .requirements = requirements_of(types_of(&all[i]), c->features),
            .random = {.seed = random_at(seed, i)},
            .quick = s->options->quick,
        };
        const double start = clock_seconds();
        trial_run(&t, run_body, c);
        report(s, &(conform_result){c->name, types_of(&all[i]), t.outcome, t.detail,
                                    t.tolerance_spent, clock_seconds() - start});
        if (t.status == TENON_ERROR_DEVICE)
            return TENON_FAIL(s->error, t.status,
                              "the device faulted or hung in %s, so no later case ran", c->name);
    }
    return TENON_OK;
}

tenon_status conform_run(const backend_device *target, const conform_options *options,
                         conform_totals *totals, tenon_error *error)
{
    suite s = {target, options, totals, .error = error};
    *totals = (conform_totals){0};
    TENON_TRY(find_plain_claims(&s));
    TENON_TRY(report_unclaimed_types(&s));
    for (size_t i = 0; i < ARRAY_LENGTH(case_lists); i++)
        for (const conform_case *c = case_lists[i]; c->name; c++)
            if (conform_name_matches(options->cases, c->name))
                TENON_TRY(run_case(&s, c));
    if (totals->passed + totals->failed == 0)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "no case ran: the filters leave nothing that %s claims",
                          target->ops->name);
    return TENON_OK;
}
