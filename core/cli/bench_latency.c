#include "base/clock.h"
#include "base/log.h"
#include "cli/bench/load.h"
#include "cli/command.h"
#include "cli/engine_report.h"

#include <math.h>
#include <stdlib.h>

typedef struct latency_flags {
    uint32_t batch_size, input_len, output_len;
    uint32_t num_iters, num_iters_warmup;
    double temperature;
    bool json;
} latency_flags;

#define FLAG(field) .name = #field, .offset = offsetof(latency_flags, field)

static const setting_row rows[] = {
    {FLAG(batch_size), .type = SETTING_COUNT, .minimum = 1, .default_value = "8",
     .help = "Requests that run together."},
    {FLAG(input_len), .type = SETTING_COUNT, .minimum = 1, .maximum = 1 << 24,
     .default_value = "32", .help = "Tokens in each random prompt."},
    {FLAG(output_len), .type = SETTING_COUNT, .minimum = 1, .maximum = 1 << 24,
     .default_value = "128", .help = "Tokens to generate for each."},
    {FLAG(num_iters), .type = SETTING_COUNT, .minimum = 1, .default_value = "5",
     .help = "Batches to measure, each with new prompts."},
    {FLAG(num_iters_warmup), .type = SETTING_COUNT, .default_value = "1",
     .help = "Batches to run first, unmeasured."},
    {FLAG(temperature), .type = SETTING_NUMBER, .maximum = 100, .default_value = "0",
     .help = "0 picks the likeliest token; above 0, tokens are sampled."},
    {FLAG(json), .type = SETTING_BOOLEAN, .help = "Print the result as one JSON object."},
};

/* In seconds. */
typedef struct timings {
    double *latencies; /* [num_iters] */
    size_t batch_count;
    double first_token_sum; /* over requests */
    double *decode_steps;   /* those in which every request got a token, and none its first */
    size_t decode_count;
    double context_sum; /* over the requests of those steps */
} timings;

static tenon_status run_batch(const latency_flags *flags, bench_load *load, tenon_engine *engine,
                              timings *times, tenon_error *error)
{
    const double started_at = clock_seconds();
    TENON_TRY(bench_load_add(load, engine, flags->batch_size, error));

    double previous = started_at;
    while (tenon_engine_is_busy(engine)) {
        load->first_tokens = load->later_tokens = load->later_context = 0;
        TENON_TRY(bench_load_step(load, engine, error));
        const double now = clock_seconds();

        times->first_token_sum += (double)load->first_tokens * (now - started_at);
        if (load->first_tokens == 0 && load->later_tokens == flags->batch_size) {
            times->decode_steps[times->decode_count++] = now - previous;
            times->context_sum += (double)load->later_context;
        }
        previous = now;
    }
    times->latencies[times->batch_count++] = previous - started_at;
    return TENON_OK;
}

static int compare_times(const void *left, const void *right)
{
    const double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

static double median(double *values, size_t count)
{
    if (count == 0)
        return NAN;
    qsort(values, count, sizeof *values, compare_times);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static void print_result(const latency_flags *flags, tenon_engine *engine, const timings *times)
{
    double latency = 0;
    for (size_t i = 0; i < times->batch_count; i++)
        latency += times->latencies[i] / (double)times->batch_count;
    const double median_latency = median(times->latencies, times->batch_count);
    const double first_token_ms =
        1000 * times->first_token_sum / (double)(times->batch_count * flags->batch_size);
    const double step_ms = 1000 * median(times->decode_steps, times->decode_count);
    const double context = times->context_sum / (double)(times->decode_count * flags->batch_size);
    if (times->decode_count == 0)
        log_write(TENON_LOG_NOTICE, "in no step was the whole batch decoding: raise --output-len");

    if (!flags->json) {
        bench_print_engine(engine);
        printf("Batch                %u of %u + %u tokens, %u times\n", flags->batch_size,
               flags->input_len, flags->output_len, flags->num_iters);
        printf("Latency              %.4f s mean, %.4f s median\n", latency, median_latency);
        printf("Time to first token  %.2f ms mean\n", first_token_ms);
        if (times->decode_count > 0)
            printf("Decode step          %.3f ms, median of %zu at a mean context of %.1f\n",
                   step_ms, times->decode_count, context);
        return;
    }

    json_object *result = json_object_new_object();
    report_add_count(result, "batch_size", flags->batch_size);
    report_add_count(result, "input_len", flags->input_len);
    report_add_count(result, "output_len", flags->output_len);
    json_object_object_add(result, "avg_latency", report_number(latency));
    json_object_object_add(result, "median_latency", report_number(median_latency));
    json_object_object_add(result, "time_to_first_token_ms", report_number(first_token_ms));
    json_object_object_add(result, "decode_step_ms", report_number(step_ms));
    json_object_object_add(result, "decode_context", report_number(context));
    report_add_count(result, "decode_steps", times->decode_count);
    report_add_statistics(result, engine);
    report_print(result, stdout);
}

/* A batch that ran in turns would be another measurement. */
static tenon_status check_batch_fits(const latency_flags *flags, const tenon_engine_info *info,
                                     tenon_error *error)
{
    const uint64_t rows_each = (uint64_t)flags->input_len + flags->output_len - 1;
    const uint64_t blocks_each = (rows_each + info->block_size - 1) / info->block_size;
    if (flags->batch_size > info->max_num_seqs)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "--batch-size is %u, but max_num_seqs is %u: raise --max-num-seqs",
                          flags->batch_size, info->max_num_seqs);
    if (flags->batch_size * blocks_each > info->block_count)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "the cache holds %u such sequences, not %u: lower --batch-size or the "
                          "lengths, or enlarge the cache",
                          (uint32_t)(info->block_count / blocks_each), flags->batch_size);
    return TENON_OK;
}

static tenon_status measure(const latency_flags *flags, bench_load *load, tenon_engine *engine,
                            timings *times, tenon_error *error)
{
    TENON_TRY(check_batch_fits(flags, tenon_engine_describe(engine), error));
    for (uint32_t i = 0; i < flags->num_iters_warmup; i++) {
        timings discarded = *times;
        TENON_TRY(run_batch(flags, load, engine, &discarded, error));
    }
    for (uint32_t i = 0; i < flags->num_iters; i++)
        TENON_TRY(run_batch(flags, load, engine, times, error));
    print_result(flags, engine, times);
    return TENON_OK;
}

static tenon_status run(const tenon_settings *settings, const void *values, tenon_error *error)
{
    const latency_flags *flags = values;
    bench_load load = {
        .input_length = flags->input_len,
        .output_length = flags->output_len,
        .temperature = (float)flags->temperature,
        .draws = {.seed = (uint64_t)settings->seed},
    };
    timings times = {
        .latencies = calloc(flags->num_iters, sizeof(double)),
        .decode_steps = calloc((size_t)flags->num_iters * flags->output_len, sizeof(double)),
    };
    tenon_engine *engine = NULL;
    tenon_status status = TENON_OK;
    if (!times.latencies || !times.decode_steps)
        status = FAIL_NO_MEMORY(error, "the timings");
    if (status == TENON_OK)
        status = tenon_engine_open(settings, &engine, error);
    if (status == TENON_OK)
        status = measure(flags, &load, engine, &times, error);
    tenon_engine_close(engine);
    free(times.latencies);
    free(times.decode_steps);
    return status;
}

const cli_command bench_latency_command = {
    .name = "bench latency",
    .summary = "Measure how long one batch takes, and each of its decode steps.",
    .operand = "model",
    .sections = SECTION_ENGINE | SECTION_BACKEND,
    .flags = {rows, ARRAY_LENGTH(rows)},
    .flags_size = sizeof(latency_flags),
    .run = run,
};
