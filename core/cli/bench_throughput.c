#include "base/clock.h"
#include "base/log.h"
#include "cli/bench/load.h"
#include "cli/command.h"
#include "cli/engine_report.h"
#include "cli/progress.h"

typedef struct throughput_flags {
    uint32_t input_len, output_len, num_prompts;
    double temperature;
    bool json;
} throughput_flags;

#define FLAG(field) .name = #field, .offset = offsetof(throughput_flags, field)

static const setting_row rows[] = {
    {FLAG(input_len), .type = SETTING_COUNT, .minimum = 1, .maximum = 1 << 24,
     .default_value = "1024", .help = "Tokens in each random prompt."},
    {FLAG(output_len), .type = SETTING_COUNT, .minimum = 1, .maximum = 1 << 24,
     .default_value = "128", .help = "Tokens to generate for each."},
    {FLAG(num_prompts), .type = SETTING_COUNT, .minimum = 1, .default_value = "1000",
     .help = "Requests, which all arrive at the start."},
    {FLAG(temperature), .type = SETTING_NUMBER, .maximum = 100, .default_value = "0",
     .help = "0 picks the likeliest token; above 0, tokens are sampled."},
    {FLAG(json), .type = SETTING_BOOLEAN, .help = "Print the result as one JSON object."},
};

static void print_result(const throughput_flags *flags, tenon_engine *engine, double seconds)
{
    tenon_statistics done = {.size = sizeof done};
    tenon_engine_statistics(engine, &done);
    const double request_rate = flags->num_prompts / seconds;
    const double total_rate = (double)(done.prompt_tokens + done.generated_tokens) / seconds;
    const double output_rate = (double)done.generated_tokens / seconds;
    if (!flags->json) {
        bench_print_engine(engine);
        printf("Requests             %u of %u + %u tokens, in %.2f s\n", flags->num_prompts,
               flags->input_len, flags->output_len, seconds);
        printf("Throughput           %.2f requests/s, %.1f total tokens/s, %.1f output tokens/s\n",
               request_rate, total_rate, output_rate);
        return;
    }

    json_object *result = json_object_new_object();
    report_add_count(result, "num_requests", flags->num_prompts);
    report_add_count(result, "input_len", flags->input_len);
    report_add_count(result, "output_len", flags->output_len);
    json_object_object_add(result, "elapsed_time", report_number(seconds));
    json_object_object_add(result, "requests_per_second", report_number(request_rate));
    json_object_object_add(result, "tokens_per_second", report_number(total_rate));
    json_object_object_add(result, "output_tokens_per_second", report_number(output_rate));
    report_add_statistics(result, engine);
    report_print(result, stdout);
}

static tenon_status measure(const throughput_flags *flags, bench_load *load, tenon_engine *engine,
                            tenon_error *error)
{
    const double started_at = clock_seconds();
    TENON_TRY(bench_load_add(load, engine, flags->num_prompts, error));

    double reported_at = started_at;
    while (tenon_engine_is_busy(engine)) {
        TENON_TRY(bench_load_step(load, engine, error));
        if (!progress_is_due(&reported_at))
            continue;
        tenon_statistics now = {.size = sizeof now};
        tenon_engine_statistics(engine, &now);
        log_write(TENON_LOG_INFO, "%u running, %u waiting, %u blocks used", now.running,
                  now.waiting, now.blocks_used);
    }
    print_result(flags, engine, clock_seconds() - started_at);
    return TENON_OK;
}

static tenon_status run(const tenon_settings *settings, const void *values, tenon_error *error)
{
    const throughput_flags *flags = values;
    bench_load load = {
        .input_length = flags->input_len,
        .output_length = flags->output_len,
        .temperature = (float)flags->temperature,
        .draws = {.seed = (uint64_t)settings->seed},
    };
    tenon_engine *engine = NULL;
    TENON_TRY(tenon_engine_open(settings, &engine, error));
    const tenon_status status = measure(flags, &load, engine, error);
    tenon_engine_close(engine);
    return status;
}

const cli_command bench_throughput_command = {
    .name = "bench throughput",
    .summary = "Measure tokens a second over many requests that arrive at once.",
    .operand = "model",
    .sections = SECTION_ENGINE | SECTION_BACKEND,
    .flags = {rows, ARRAY_LENGTH(rows)},
    .flags_size = sizeof(throughput_flags),
    .run = run,
};
