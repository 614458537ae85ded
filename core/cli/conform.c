/* tenon conform: runs the conformance suite on one plugin, and reports. */
#include "conform/conform.h"
#include "base/clock.h"
#include "base/dtype.h"
#include "cli/command.h"

#include <inttypes.h>
#include <json_object.h>

typedef struct conform_flags {
    const char *cases;
    tenon_dtype dtype, kv_cache_dtype;
    uint32_t head_size;
    int64_t seed;
    bool quick, verbose, json;
} conform_flags;

static const setting_choice model_dtypes[] = {
    {"all", TENON_DTYPE_NONE},
    {"float32", TENON_DTYPE_FLOAT32},
    {"float16", TENON_DTYPE_FLOAT16},
    {"bfloat16", TENON_DTYPE_BFLOAT16},
    {0},
};

static const setting_choice cache_dtypes[] = {
    {"all", TENON_DTYPE_NONE},
    {"float32", TENON_DTYPE_FLOAT32},
    {"float16", TENON_DTYPE_FLOAT16},
    {"bfloat16", TENON_DTYPE_BFLOAT16},
    {"fp8_e4m3fn", TENON_DTYPE_FP8_E4M3FN},
    {"fp8_e5m2", TENON_DTYPE_FP8_E5M2},
    {"fp8_e4m3fnuz", TENON_DTYPE_FP8_E4M3FNUZ},
    {"fp8_e5m2fnuz", TENON_DTYPE_FP8_E5M2FNUZ},
    {0},
};

static const setting_row flag_rows[] = {
    {.name = "cases",
     .type = SETTING_TEXT,
     .offset = offsetof(conform_flags, cases),
     .placeholder = "PART,...",
     .help = "Run only the cases whose names contain one of these, such as attention,graph. A "
             "whole name selects only that case."},
    {.name = "dtype",
     .type = SETTING_CHOICE,
     .offset = offsetof(conform_flags, dtype),
     .choices = model_dtypes,
     .help = "Run only this model dtype."},
    {.name = "kv_cache_dtype",
     .type = SETTING_CHOICE,
     .offset = offsetof(conform_flags, kv_cache_dtype),
     .choices = cache_dtypes,
     .help = "Run only this cache type."},
    {.name = "head_size",
     .type = SETTING_COUNT,
     .offset = offsetof(conform_flags, head_size),
     .minimum = 1,
     .help = "Run only this head size: 64, 80, 96, 128 or 256."},
    {.name = "seed",
     .type = SETTING_INTEGER,
     .offset = offsetof(conform_flags, seed),
     .default_value = "0",
     .help = "Fixes every shape and input."},
    {.name = "quick",
     .type = SETTING_BOOLEAN,
     .offset = offsetof(conform_flags, quick),
     .help = "Run fewer and smaller shapes, for a memory checker or an emulator."},
    {.name = "verbose",
     .type = SETTING_BOOLEAN,
     .offset = offsetof(conform_flags, verbose),
     .help = "List passes too, each with its time and the share of the tolerance that it used."},
    {.name = "json",
     .type = SETTING_BOOLEAN,
     .offset = offsetof(conform_flags, json),
     .help = "Print one JSON object with every result."},
};

static const char *const outcome_names[] = {
    [CONFORM_PASSED] = "pass",
    [CONFORM_FAILED] = "FAIL",
    [CONFORM_SKIPPED] = "skip",
};

/* ---- Text ---- */

typedef struct text_report {
    bool verbose;
    const char *last_skipped;
    double tolerance_spent;
} text_report;

static void print_result(void *context, const conform_result *result)
{
    text_report *report = context;
    const conform_types *types = &result->types;
    if (result->outcome == CONFORM_PASSED && result->tolerance_spent > report->tolerance_spent)
        report->tolerance_spent = result->tolerance_spent;
    if (result->outcome == CONFORM_PASSED && !report->verbose)
        return;
    /* A case that skips itself does so for all its types alike: say it once. */
    if (result->outcome == CONFORM_SKIPPED && result->seconds > 0 && !report->verbose) {
        if (result->name != report->last_skipped)
            printf("skip %s: %s\n", result->name, result->detail);
        report->last_skipped = result->name;
        return;
    }

    printf("%s %s", outcome_names[result->outcome], result->name);
    if (types->model_dtype)
        printf(" --dtype %s", dtype_name(types->model_dtype));
    if (types->cache_dtype)
        printf(" --kv-cache-dtype %s", dtype_name(types->cache_dtype));
    if (types->head_size)
        printf(" --head-size %u", types->head_size);
    if (result->outcome == CONFORM_PASSED)
        printf(": %.0f%% of the tolerance, %.0f ms\n", 100 * result->tolerance_spent,
               1000 * result->seconds);
    else
        printf(": %s\n", result->detail);
    fflush(stdout); /* the next case may crash the process */
}

static tenon_status run_as_text(const backend_device *backend, conform_options options,
                                bool verbose, conform_totals *totals, tenon_error *error)
{
    text_report report = {.verbose = verbose};
    options.report = print_result;
    options.context = &report;
    const double start = clock_seconds();
    const tenon_status status = conform_run(backend, &options, totals, error);
    printf("%s on %s, seed %" PRId64 "%s: %u passed, %u failed, %u skipped in %.1f s; the closest "
           "pass used %.0f%% of its tolerance\n",
           backend->ops->name, backend->info.name, (int64_t)options.seed,
           options.quick ? ", quick" : "", totals->passed, totals->failed, totals->skipped,
           clock_seconds() - start, 100 * report.tolerance_spent);
    return status;
}

/* ---- JSON ---- */

static json_object *dtype_or_null(tenon_dtype dtype)
{
    return dtype ? json_object_new_string(dtype_name(dtype)) : NULL;
}

static void append_result(void *results, const conform_result *result)
{
    static const char *const outcomes[] = {
        [CONFORM_PASSED] = "passed", [CONFORM_FAILED] = "failed", [CONFORM_SKIPPED] = "skipped"};
    const conform_types *types = &result->types;
    json_object *item = json_object_new_object();
    json_object_object_add(item, "case", json_object_new_string(result->name));
    json_object_object_add(item, "dtype", dtype_or_null(types->model_dtype));
    json_object_object_add(item, "kv_cache_dtype", dtype_or_null(types->cache_dtype));
    json_object_object_add(item, "head_size",
                           types->head_size ? json_object_new_int64(types->head_size) : NULL);
    json_object_object_add(item, "outcome", json_object_new_string(outcomes[result->outcome]));
    json_object_object_add(item, "detail", json_object_new_string(result->detail));
    json_object_object_add(item, "tolerance_spent",
                           json_object_new_double(result->tolerance_spent));
    json_object_object_add(item, "seconds", json_object_new_double(result->seconds));
    json_object_array_add(results, item);
}

static tenon_status run_as_json(const backend_device *backend, conform_options options,
                                conform_totals *totals, tenon_error *error)
{
    json_object *results = json_object_new_array();
    options.report = append_result;
    options.context = results;
    const tenon_status status = conform_run(backend, &options, totals, error);

    json_object *root = json_object_new_object();
    json_object_object_add(root, "backend", json_object_new_string(backend->ops->name));
    json_object_object_add(root, "device", json_object_new_string(backend->info.name));
    json_object_object_add(root, "seed", json_object_new_int64((int64_t)options.seed));
    json_object_object_add(root, "quick", json_object_new_boolean(options.quick));
    json_object_object_add(root, "passed", json_object_new_int64(totals->passed));
    json_object_object_add(root, "failed", json_object_new_int64(totals->failed));
    json_object_object_add(root, "skipped", json_object_new_int64(totals->skipped));
    json_object_object_add(root, "error",
                           status == TENON_OK ? NULL : json_object_new_string(error->message));
    json_object_object_add(root, "results", results);
    puts(json_object_to_json_string_ext(root, JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(root);
    return status;
}

static tenon_status run(const tenon_settings *settings, const void *values, tenon_error *error)
{
    const conform_flags *flags = values;
    const conform_options options = {
        .cases = flags->cases,
        .only = {flags->dtype, flags->kv_cache_dtype, flags->head_size},
        .seed = (uint64_t)flags->seed,
        .quick = flags->quick,
    };
    backend_device *backend = NULL;
    TENON_TRY(backend_open(settings, NULL, &backend, error));
    conform_totals totals;
    tenon_status status = flags->json
                              ? run_as_json(backend, options, &totals, error)
                              : run_as_text(backend, options, flags->verbose, &totals, error);
    if (status == TENON_OK && totals.failed)
        status = TENON_FAIL(error, TENON_ERROR_INVALID,
                            "%s does not conform; to repeat one failure, give its name to --cases "
                            "and add the flags on its line",
                            backend->ops->name);
    backend_close(backend);
    return status;
}

const cli_command conform_command = {
    .name = "conform",
    .summary = "Check every call of a plugin against float64 arithmetic.",
    .operand = "backend",
    .sections = SECTION_BACKEND,
    .settings = (const char *const[]){"tensor_parallel_size", NULL},
    .flags = {flag_rows, ARRAY_LENGTH(flag_rows)},
    .flags_size = sizeof(conform_flags),
    .run = run,
};
