/* tenon bench serve: latency and throughput of any OpenAI server. JSON keys are those of vLLM. */
#include "base/clock.h"
#include "base/log.h"
#include "cli/bench/remote_load.h"
#include "cli/command.h"
#include "cli/engine_report.h"
#include "server/listener.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

/* Beyond this share of a core, the client may be what limits the result. */
#define BUSY_CLIENT 0.8

typedef struct serve_flags {
    load_plan plan;
    const char *base_url, *api_key;
    uint32_t timeout;
    bool json;
} serve_flags;

#define FLAG(field) .name = #field, .offset = offsetof(serve_flags, field)
#define PLAN(field) .name = #field, .offset = offsetof(serve_flags, plan.field)

static const setting_row rows[] = {
    {FLAG(base_url), .type = SETTING_TEXT, .default_value = "http://127.0.0.1:8000",
     .placeholder = "URL", .help = "The server."},
    {PLAN(endpoint), .type = SETTING_TEXT, .default_value = "/v1/completions",
     .placeholder = "PATH", .pattern = "^/[!-~]{0,200}completions$",
     .form = "/v1/completions or /v1/chat/completions", .help = "The route to call."},
    {PLAN(model), .type = SETTING_TEXT, .placeholder = "NAME",
     .help = "The model to ask for. Unset means the first that the server lists."},
    {FLAG(api_key), .type = SETTING_TEXT, .placeholder = "KEY",
     .help = "The server's key. Unset means OPENAI_API_KEY, or none."},
    {PLAN(input_len), .type = SETTING_COUNT, .minimum = 1, .maximum = 1 << 24,
     .default_value = "1024", .help = "Words, or token ids, in each random prompt."},
    {PLAN(vocab_size), .type = SETTING_COUNT, .minimum = 1,
     .help = "Send token ids below this number, in place of words."},
    {PLAN(output_len), .type = SETTING_COUNT, .minimum = 1, .maximum = 1 << 24,
     .default_value = "128", .help = "Tokens to generate for each."},
    {PLAN(num_prompts), .type = SETTING_COUNT, .minimum = 1, .default_value = "1000",
     .help = "Requests in all."},
    {PLAN(max_concurrency), .type = SETTING_COUNT, .minimum = 1,
     .help = "The most requests at once. Unset means no limit."},
    {PLAN(request_rate), .type = SETTING_NUMBER, .minimum = 0.001, .maximum = 1e9,
     .help = "Requests a second, at random times. Unset means all at the start."},
    {PLAN(temperature), .type = SETTING_NUMBER, .maximum = 100, .default_value = "0",
     .help = "0 picks the likeliest token; above 0, tokens are sampled."},
    {PLAN(ignore_eos), .type = SETTING_BOOLEAN, .default_value = "true",
     .help = "Ask for every token of output-len. Not all servers know this field."},
    {PLAN(seed), .type = SETTING_INTEGER, .default_value = "0",
     .help = "Seeds the prompts. A second run with one seed may hit the server's prefix cache."},
    {FLAG(timeout), .type = SETTING_COUNT, .minimum = 1, .maximum = 86400, .default_value = "3600",
     .help = "Seconds of silence after which a request has failed."},
    {FLAG(json), .type = SETTING_BOOLEAN, .help = "Print the result as one JSON object."},
};

static const struct {
    const char *key, *title;
} latency_names[LATENCY_KIND_COUNT] = {
    [LATENCY_FIRST_TOKEN] = {"ttft", "Time to first token"},
    [LATENCY_PER_TOKEN] = {"tpot", "Time per token"},
    [LATENCY_BETWEEN_TOKENS] = {"itl", "Time between tokens"},
    [LATENCY_END_TO_END] = {"e2el", "End to end"},
};

typedef struct load_result {
    load_totals totals;
    double seconds, client_share;
} load_result;

/* In milliseconds. */
typedef struct summary {
    double mean, median, p99;
} summary;

static int compare_durations(const void *left, const void *right)
{
    const double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static double quantile(const durations *sorted, double share)
{
    const double place = share * (double)(sorted->count - 1);
    const size_t below = (size_t)place;
    const double next = sorted->values[below + (below + 1 < sorted->count)];
    return sorted->values[below] + (place - (double)below) * (next - sorted->values[below]);
}

/* Sorts the list, which is not empty. */
static summary summarize(const durations *list)
{
    qsort(list->values, list->count, sizeof(double), compare_durations);
    double sum = 0;
    for (size_t i = 0; i < list->count; i++)
        sum += list->values[i];
    return (summary){1e3 * sum / (double)list->count, 1e3 * quantile(list, 0.5),
                     1e3 * quantile(list, 0.99)};
}

static void print_text(const load_result *result)
{
    const load_totals *totals = &result->totals;
    printf(
        "Requests             %u completed and %u failed, in %.2f s; at most %u streamed at once\n",
        totals->completed, totals->failed, result->seconds, totals->most_open_streams);
    printf("Tokens               %" PRIu64 " in, %" PRIu64 " out\n", totals->input_tokens,
           totals->output_tokens);
    printf("Throughput           %.2f requests/s, %.1f total tokens/s, %.1f output tokens/s\n",
           totals->completed / result->seconds,
           (double)(totals->input_tokens + totals->output_tokens) / result->seconds,
           (double)totals->output_tokens / result->seconds);
    for (size_t i = 0; i < LATENCY_KIND_COUNT; i++) {
        if (totals->latencies[i].count == 0)
            continue;
        const summary times = summarize(&totals->latencies[i]);
        printf("%-20s mean %.2f ms, median %.2f ms, 99th percentile %.2f ms\n",
               latency_names[i].title, times.mean, times.median, times.p99);
    }
    printf("This client          used %.0f%% of a core\n", 100 * result->client_share);
}

static void add_number(json_object *report, const char *key, double value)
{
    json_object_object_add(report, key, report_number(value));
}

static void add_latency(json_object *report, const char *statistic, latency_kind kind, double value)
{
    char key[32];
    snprintf(key, sizeof key, "%s_%s_ms", statistic, latency_names[kind].key);
    add_number(report, key, value);
}

static void print_json(const load_result *result)
{
    const load_totals *totals = &result->totals;
    json_object *report = json_object_new_object();
    report_add_count(report, "completed", totals->completed);
    report_add_count(report, "failed", totals->failed);
    report_add_count(report, "max_concurrent_requests", totals->most_open_streams);
    report_add_count(report, "total_input_tokens", totals->input_tokens);
    report_add_count(report, "total_output_tokens", totals->output_tokens);
    add_number(report, "duration", result->seconds);
    add_number(report, "request_throughput", totals->completed / result->seconds);
    add_number(report, "output_throughput", (double)totals->output_tokens / result->seconds);
    add_number(report, "total_token_throughput",
               (double)(totals->input_tokens + totals->output_tokens) / result->seconds);
    for (latency_kind kind = 0; kind < LATENCY_KIND_COUNT; kind++) {
        if (totals->latencies[kind].count == 0)
            continue;
        const summary times = summarize(&totals->latencies[kind]);
        add_latency(report, "mean", kind, times.mean);
        add_latency(report, "median", kind, times.median);
        add_latency(report, "p99", kind, times.p99);
    }
    add_number(report, "client_cpu_share", result->client_share);
    report_print(report, stdout);
}

static tenon_status measure(const remote_server *server, const load_plan *plan, bool is_json,
                            load_result *result, tenon_error *error)
{
    const double started_at = clock_seconds();
    const clock_t cpu_at_start = clock();
    TENON_TRY(remote_load_run(server, plan, &result->totals, error));
    result->seconds = clock_seconds() - started_at;
    result->client_share = (double)(clock() - cpu_at_start) / CLOCKS_PER_SEC / result->seconds;

    (is_json ? print_json : print_text)(result);
    if (result->totals.failed > 0)
        return TENON_FAIL(error, TENON_ERROR_IO, "%u requests failed, the first with: %.400s",
                          result->totals.failed, result->totals.first_failure.message);
    if (result->client_share > BUSY_CLIENT)
        log_write(TENON_LOG_WARNING, "this client was busy, and may have held the server back: "
                                     "split the load between two");
    return TENON_OK;
}

static tenon_status run(const tenon_settings *settings, const void *values, tenon_error *error)
{
    (void)settings;
    const serve_flags *flags = values;
    load_plan plan = flags->plan;
    if (plan.vocab_size && load_plan_is_chat(&plan))
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "a chat takes no token ids: leave out --vocab-size");
    raise_descriptor_limit();

    remote_server server = {.timeout = flags->timeout};
    const char *api_key = flags->api_key ? flags->api_key : getenv("OPENAI_API_KEY");
    tenon_status status = remote_open(&server, flags->base_url, api_key, error);
    char *listed_model = NULL;
    if (status == TENON_OK && !plan.model) {
        status = remote_first_model(&server, &listed_model, error);
        plan.model = listed_model;
    }
    load_result result = {0};
    if (status == TENON_OK)
        status = measure(&server, &plan, flags->json, &result, error);
    load_totals_free(&result.totals);
    free(listed_model);
    remote_close(&server);
    return status;
}

const cli_command bench_serve_command = {
    .name = "bench serve",
    .summary = "Measure the latency and throughput of any OpenAI server.",
    .flags = {rows, ARRAY_LENGTH(rows)},
    .flags_size = sizeof(serve_flags),
    .run = run,
};
