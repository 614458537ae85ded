/* tenon perplexity: scores text through the cache that serving would use. */
#include "cli/command.h"
#include "cli/engine_report.h"
#include "cli/scales/corpus.h"

#include <inttypes.h>
#include <math.h>

typedef struct perplexity_flags {
    corpus_flags corpus;
    bool json;
} perplexity_flags;

static const setting_row rows[] = {
    CORPUS_FLAG_ROWS(perplexity_flags, "The text to score."),
    {.name = "json",
     .offset = offsetof(perplexity_flags, json),
     .type = SETTING_BOOLEAN,
     .help = "Print the result as one JSON object."},
};

static void print_result(const corpus_result *result, tenon_engine *engine, bool as_json)
{
    tenon_statistics statistics = {.size = sizeof statistics};
    tenon_engine_statistics(engine, &statistics);
    const double perplexity = exp(-result->logprob_sum / (double)result->scored_count);
    if (!as_json) {
        const tenon_engine_info *info = tenon_engine_describe(engine);
        printf("Perplexity           %.4f\n", perplexity);
        printf("Tokens               %" PRIu64 " scored of %" PRIu64 ", in windows of %u\n",
               result->scored_count, result->token_count, result->window);
        printf("Cache                %s on %s, with %" PRIu64 " values clipped\n",
               info->kv_cache_dtype, info->backend, statistics.saturated_values);
        return;
    }

    json_object *object = json_object_new_object();
    json_object_object_add(object, "perplexity", report_number(perplexity));
    report_add_count(object, "tokens", result->token_count);
    report_add_count(object, "scored_tokens", result->scored_count);
    report_add_count(object, "window", result->window);
    report_add_count(object, "windows", result->window_count);
    report_add_backend(object, engine);
    report_add_count(object, "saturated_values", statistics.saturated_values);
    report_print(object, stdout);
}

static tenon_status run(const tenon_settings *settings, const void *values, tenon_error *error)
{
    const perplexity_flags *flags = values;
    tenon_engine *engine = NULL;
    corpus_result result;
    const tenon_status status = corpus_run(
        settings, &flags->corpus, (corpus_purpose){.scores = true}, &engine, &result, error);
    if (status == TENON_OK)
        print_result(&result, engine, flags->json);
    tenon_engine_close(engine);
    return status;
}

const cli_command perplexity_command = {
    .name = "perplexity",
    .summary = "Score a text, through the cache type and the scales that are set.",
    .operand = "model",
    .sections = SECTION_ENGINE | SECTION_BACKEND,
    .flags = {rows, ARRAY_LENGTH(rows)},
    .flags_size = sizeof(perplexity_flags),
    .run = run,
};
