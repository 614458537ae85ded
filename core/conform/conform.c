#include "conform/conform.h"

#include "base/clock.h"
#include "base/dtype.h"
#include "config/text.h"
#include "conform/combination.h"

#include <limits.h>
#include <string.h>

static const conform_case *const case_lists[] = {
    device_cases, gemm_cases, cache_cases, attention_cases, token_cases, step_cases, sweep_cases,
};

typedef struct suite {
    const backend_device *target;
    const conform_options *options;
    conform_totals *totals;
    tenon_error *error;
    bool claimed_plainly[COMBINATIONS]; /* with no feature */
} suite;

static void report(const suite *s, const conform_result *result)
{
    s->totals->passed += result->outcome == CONFORM_PASSED;
    s->totals->failed += result->outcome == CONFORM_FAILED;
    s->totals->skipped += result->outcome == CONFORM_SKIPPED;
    s->options->report(s->options->context, result);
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

static tenon_status ask(const suite *s, combination c, uint64_t features, tenon_verdict *verdict)
{
    const tenon_requirements requirements = requirements_of(combination_types(&c), features);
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
        const conform_types types = combination_types(&all[i]);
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
    for (combination c = {0}; c.model < MODEL_DTYPES; c.model++)
        TENON_TRY(report_if_unclaimed(
            s, (conform_types){.model_dtype = combination_types(&c).model_dtype}));
    for (combination c = {0}; c.cache < CACHE_DTYPES; c.cache++)
        TENON_TRY(report_if_unclaimed(
            s, (conform_types){.cache_dtype = combination_types(&c).cache_dtype}));
    for (combination c = {0}; c.head < HEAD_SIZES; c.head++)
        TENON_TRY(
            report_if_unclaimed(s, (conform_types){.head_size = combination_types(&c).head_size}));
    return TENON_OK;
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
    combination_choose(all, thin ? c->on_host_or_quick : c->on_accelerator, seed);

    for (uint32_t i = 0; i < COMBINATIONS; i++) {
        if (!all[i].chosen)
            continue;
        trial t = {
            .target = s->target,
            .backend = s->target->ops,
            .device = s->target->device,
            .requirements = requirements_of(combination_types(&all[i]), c->features),
            .random = {.seed = random_at(seed, i)},
            .quick = s->options->quick,
        };
        const double start = clock_seconds();
        trial_run(&t, run_body, c);
        report(s, &(conform_result){c->name, combination_types(&all[i]), t.outcome, t.detail,
                                    t.tolerance_spent, clock_seconds() - start});
        if (t.status == TENON_ERROR_DEVICE)
            return TENON_FAIL(s->error, t.status,
                              "the device faulted or hung in %s, so no later case ran", c->name);
    }
    return TENON_OK;
}

static bool matches(const char *name, const char *part, bool wholly)
{
    return wholly ? strcmp(name, part) == 0 : strstr(name, part) != NULL;
}

static bool any_case_matches(const char *part, bool wholly)
{
    for (size_t i = 0; i < ARRAY_LENGTH(case_lists); i++)
        for (const conform_case *c = case_lists[i]; c->name; c++)
            if (matches(c->name, part, wholly))
                return true;
    return false;
}

/* A case's whole name selects it alone, even if other names contain it. */
static bool is_selected(const char *filter, const char *name)
{
    char part[PATH_MAX];
    for (const char *rest = filter; text_next_item(&rest, ',', part);)
        if (matches(name, part, any_case_matches(part, true)))
            return true;
    return !filter;
}

static tenon_status check_filter(const char *filter, tenon_error *error)
{
    char part[PATH_MAX];
    for (const char *rest = filter; text_next_item(&rest, ',', part);)
        if (!any_case_matches(part, false))
            return TENON_FAIL(error, TENON_ERROR_SETTING,
                              "--cases: no case has \"%s\" in its name; a run with --quick and "
                              "--verbose lists the names",
                              part);
    return TENON_OK;
}

tenon_status conform_run(const backend_device *target, const conform_options *options,
                         conform_totals *totals, tenon_error *error)
{
    suite s = {target, options, totals, .error = error};
    *totals = (conform_totals){0};
    TENON_TRY(check_filter(options->cases, error));
    TENON_TRY(find_plain_claims(&s));
    TENON_TRY(report_unclaimed_types(&s));
    for (size_t i = 0; i < ARRAY_LENGTH(case_lists); i++)
        for (const conform_case *c = case_lists[i]; c->name; c++)
            if (is_selected(options->cases, c->name))
                TENON_TRY(run_case(&s, c));
    if (totals->passed + totals->failed == 0)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "no case ran: the filters leave nothing that %s claims",
                          target->ops->name);
    return TENON_OK;
}
