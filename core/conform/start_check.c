#include "conform/start_check.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "config/text.h"
#include "conform/conform.h"

static const char every_model[] = "attention.mixed,ffn.shapes,chain.plain,sample.in_flight";

static const struct {
    uint64_t features; /* any of these */
    const char *cases;
} by_feature[] = {
    {TENON_FEATURE_SLIDING_WINDOW | TENON_FEATURE_HEAD_NORM, "chain.window_and_head_norm"},
    {TENON_FEATURE_KEY_OFFSETS, "chain.key_offsets"},
    {TENON_FEATURE_FP8_WEIGHTS, "weights.fp8,chain.fp8_weights"},
    {TENON_FEATURE_INTEGER_WEIGHTS, "weights.integer,chain.integer_weights"},
    {TENON_FEATURE_RANKS, "ranks.chain,ranks.in_flight"},
    {TENON_FEATURE_ROUTED_FFN, "chain.routed"},
    {TENON_FEATURE_SHARED_EXPERT, "chain.shared_expert"},
    {TENON_FEATURE_LAYER_NORM | TENON_FEATURE_LEARNED_POSITIONS | TENON_FEATURE_UNGATED_FFN,
     "chain.gpt2"},
};

static void keep_first_failure(void *context, const conform_result *result)
{
    tenon_error *first = context;
    if (result->outcome == CONFORM_FAILED && first->message[0] == '\0')
        tenon_error_format(first, "%s: %.400s", result->name, result->detail);
}

tenon_status conform_start_check(const backend_device *backend, tenon_error *error)
{
    const tenon_requirements *needs = &backend->requirements;
    const char *name = backend->ops->name;
    tenon_verdict verdict;
    TENON_TRY(backend_supports(backend, needs, &verdict, error));
    if (!verdict.is_unproven)
        return TENON_OK;
    log_write(TENON_LOG_WARNING, "%s: %s", name, verdict.reason);

    char cases[512] = "";
    text_append(cases, sizeof cases, "%s", every_model);
    for (size_t i = 0; i < ARRAY_LENGTH(by_feature); i++)
        if (needs->features & by_feature[i].features)
            text_append(cases, sizeof cases, ",%s", by_feature[i].cases);

    tenon_error failure = {{0}};
    conform_options options = {
        .cases = cases,
        .only = {needs->model_dtype, needs->cache_dtype, needs->head_size},
        .quick = true,
        .report = keep_first_failure,
        .context = &failure,
    };
    conform_totals totals;
    const double started_at = clock_seconds();
    tenon_status status = conform_run(backend, &options, &totals, error);
    if (status == TENON_ERROR_UNSUPPORTED) { /* the suite lacks this head size */
        options.only.head_size = 0;
        status = conform_run(backend, &options, &totals, error);
    }
    if (totals.failed)
        return TENON_FAIL(
            error, TENON_ERROR_DEVICE,
            "%s failed its start-up check on %s, so its results cannot be trusted; "
            "`tenon conform --backend %s` lists every fault, of which the first is %s",
            name, backend->info.name, name, failure.message);
    if (status == TENON_OK)
        log_write(TENON_LOG_INFO, "%s passed its start-up check: %u cases in %.1f s", name,
                  totals.passed, clock_seconds() - started_at);
    return status;
}
