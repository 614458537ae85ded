#include "server/metrics.h"

#include "text/unicode.h"

#include <math.h>
#include <string.h>

typedef struct page {
    FILE *text;
    const char *model_name;
} page;

typedef struct histogram_name {
    histogram_id id;
    const char *name, *help;
} histogram_name;

static const histogram_name histogram_names[] = {
    {HISTOGRAM_FIRST_TOKEN, "vllm:time_to_first_token_seconds", "From arrival to the first token."},
    {HISTOGRAM_BETWEEN_TOKENS, "vllm:inter_token_latency_seconds", "From one token to the next."},
    {HISTOGRAM_BETWEEN_TOKENS, "vllm:time_per_output_token_seconds",
     "The older name of inter_token_latency_seconds."},
    {HISTOGRAM_PER_OUTPUT_TOKEN, "vllm:request_time_per_output_token_seconds",
     "A request's mean time between tokens."},
    {HISTOGRAM_END_TO_END, "vllm:e2e_request_latency_seconds", "From arrival to the last token."},
    {HISTOGRAM_QUEUE, "vllm:request_queue_time_seconds", "From arrival to the first step."},
    {HISTOGRAM_PREFILL, "vllm:request_prefill_time_seconds",
     "From the first step to the first token."},
    {HISTOGRAM_DECODE, "vllm:request_decode_time_seconds", "From the first token to the last."},
    {HISTOGRAM_INFERENCE, "vllm:request_inference_time_seconds",
     "From the first step to the last token."},
    {HISTOGRAM_PROMPT_TOKENS, "vllm:request_prompt_tokens", "Tokens in a request's prompt."},
    {HISTOGRAM_GENERATED_TOKENS, "vllm:request_generation_tokens",
     "Tokens generated for a request."},
    {HISTOGRAM_STEP_TOKENS, "vllm:iteration_tokens_total", "Tokens in a step."},
};

static void put_label_value(FILE *text, const char *value)
{
    for (text_span rest = span_of(value); rest.length > 0;) {
        const character next = character_first(rest);
        if (next.code == '"' || next.code == '\\' || next.code == '\n')
            fprintf(text, "\\%c", next.code == '\n' ? 'n' : next.code);
        else if (next.code < 0)
            fputc('?', text);
        else
            fwrite(rest.bytes, 1, next.length, text);
        rest = span_slice(rest, next.length, rest.length);
    }
}

static void put_heading(const page *out, const char *name, const char *suffix, const char *type,
                        const char *help)
{
    fprintf(out->text, "# HELP %s%s %s\n# TYPE %s%s %s\n", name, suffix, help, name, suffix, type);
}

/* `labels` is NULL, or names and values in turn that end with NULL. */
static void put_sample(const page *out, const char *name, const char *suffix,
                       const char *const *labels, double value)
{
    fprintf(out->text, "%s%s{engine=\"0\",model_name=\"", name, suffix);
    put_label_value(out->text, out->model_name);
    for (; labels && *labels; labels += 2) {
        fprintf(out->text, "\",%s=\"", labels[0]);
        put_label_value(out->text, labels[1]);
    }
    fprintf(out->text, "\"} %.15g\n", value);
}

static void put_gauge(const page *out, const char *name, const char *help, double value)
{
    put_heading(out, name, "", "gauge", help);
    put_sample(out, name, "", NULL, value);
}

static void put_counter(const page *out, const char *name, const char *help, uint64_t value)
{
    put_heading(out, name, "", "counter", help);
    put_sample(out, name, "", NULL, (double)value);
}

/* Only a counter's name may end in _total, so such a histogram goes as three untyped series. */
static void put_histogram(const page *out, const histogram_name *named, const histogram *values)
{
    const bool is_untyped = strstr(named->name, "_total") != NULL;
    put_heading(out, named->name, is_untyped ? "_bucket" : "", is_untyped ? "untyped" : "histogram",
                named->help);
    const double *bounds = histogram_bounds(named->id);
    uint64_t count = 0;
    for (size_t i = 0; i == 0 || isfinite(bounds[i - 1]); i++) {
        char bound[32] = "+Inf";
        if (isfinite(bounds[i]))
            snprintf(bound, sizeof bound, "%g%s", bounds[i],
                     bounds[i] == floor(bounds[i]) ? ".0" : "");
        count += values->counts[i];
        put_sample(out, named->name, "_bucket", (const char *[]){"le", bound, NULL}, (double)count);
    }
    if (is_untyped)
        put_heading(out, named->name, "_sum", "untyped", named->help);
    put_sample(out, named->name, "_sum", NULL, values->sum);
    if (is_untyped)
        put_heading(out, named->name, "_count", "untyped", named->help);
    put_sample(out, named->name, "_count", NULL, (double)count);
}

static void put_requests(const page *out, const request_timings *timings)
{
    static const char name[] = "vllm:request_success_total";
    static const char *const reasons[] = {[TENON_FINISH_STOP] = "stop",
                                          [TENON_FINISH_LENGTH] = "length",
                                          [TENON_FINISH_ABORT] = "abort",
                                          [TENON_FINISH_ERROR] = "error"};
    put_heading(out, name, "", "counter", "Requests that have ended, by the reason.");
    for (size_t i = TENON_FINISH_STOP; i < ARRAY_LENGTH(reasons); i++)
        put_sample(out, name, "", (const char *[]){"finished_reason", reasons[i], NULL},
                   (double)timings->finished[i]);
    for (size_t i = 0; i < ARRAY_LENGTH(histogram_names); i++)
        put_histogram(out, &histogram_names[i], &timings->histograms[histogram_names[i].id]);
}

static void put_configuration(const page *out, const served_model *model)
{
    const tenon_engine_info *info = model->info;
    char block_size[16], block_count[16], utilization[32];
    snprintf(block_size, sizeof block_size, "%u", info->block_size);
    snprintf(block_count, sizeof block_count, "%u", info->block_count);
    snprintf(utilization, sizeof utilization, "%g", model->settings->gpu_memory_utilization);
    /* clang-format off */
    const char *const cache[] = {
        "block_size", block_size,
        "cache_dtype", info->kv_cache_dtype,
        "enable_prefix_caching", model->settings->enable_prefix_caching ? "True" : "False",
        "gpu_memory_utilization", utilization,
        "num_gpu_blocks", block_count,
        NULL,
    };
    const char *const backend[] = {
        "backend", info->backend,
        "device", info->device,
        "dtype", info->dtype,
        "kv_cache_dtype", info->kv_cache_dtype,
        "version", tenon_version(),
        NULL,
    };
    /* clang-format on */
    put_heading(out, "vllm:cache_config_info", "", "gauge", "The cache's settings, as labels.");
    put_sample(out, "vllm:cache_config_info", "", cache, 1);
    put_heading(out, "tenon_backend_info", "", "gauge", "What runs the model, as labels.");
    put_sample(out, "tenon_backend_info", "", backend, 1);
}

static void put_engine(const page *out, const served_model *model, const tenon_statistics *now)
{
    const double usage = (double)now->blocks_used / model->info->block_count;
    put_gauge(out, "vllm:num_requests_running", "Sequences that are running.", now->running);
    put_gauge(out, "vllm:num_requests_waiting", "Sequences that are waiting.", now->waiting);
    put_gauge(out, "vllm:kv_cache_usage_perc", "The share of the cache in use, from 0 to 1.",
              usage);
    put_gauge(out, "vllm:gpu_cache_usage_perc", "The older name of kv_cache_usage_perc.", usage);
    put_counter(out, "vllm:prompt_tokens_total", "Prompt tokens.", now->prompt_tokens);
    put_counter(out, "vllm:generation_tokens_total", "Generated tokens.", now->generated_tokens);
    put_counter(out, "vllm:num_preemptions_total", "Times that a sequence gave up its blocks.",
                now->preemptions);
    put_counter(out, "vllm:prefix_cache_queries_total", "Prompt tokens sought in the prefix cache.",
                model->settings->enable_prefix_caching ? now->prompt_tokens : 0);
    put_counter(out, "vllm:prefix_cache_hits_total", "Prompt tokens that were not computed again.",
                now->prefix_hit_tokens);

    put_gauge(out, "tenon_kv_cache_free_blocks", "Blocks that no sequence holds.",
              now->blocks_free);
    put_counter(out, "tenon_kv_cache_saturated_values_total",
                "Keys and values that were clipped to the range of an FP8 cache.",
                now->saturated_values);
    put_counter(out, "tenon_swaps_total", "Preemptions that swapped.", now->swaps);
    put_counter(out, "tenon_steps_total", "Steps of the engine.", now->steps);
    put_counter(out, "tenon_graph_replays_total", "Steps that replayed a graph.",
                now->graph_replays);
    put_counter(out, "tenon_compiled_schemas_total", "JSON schemas that were not in their cache.",
                now->compiled_schemas);
}

static void put_http(const page *out, const service *source)
{
    put_gauge(out, "tenon_ready", "1 while requests are accepted.", source->phase == PHASE_READY);
    put_gauge(out, "tenon_open_requests", "HTTP requests whose reply has not all left.",
              (double)source->exchanges.open_count - 1);
    put_gauge(out, "tenon_queued_requests", "What counts against max_queued_requests.",
              source->queue.count);
    put_gauge(out, "tenon_queued_bytes", "What counts against max_queued_bytes.",
              (double)source->queue.bytes);

    static const char name[] = "tenon_http_responses_total";
    put_heading(out, name, "", "counter", "HTTP replies, by their status.");
    for (int status = STATUS_OK; status < STATUS_LIMIT; status++) {
        const uint64_t count = source->exchanges.replies[status];
        if (count == 0 && status != STATUS_OK && status != STATUS_TOO_MANY)
            continue;
        char code[16];
        snprintf(code, sizeof code, "%d", status);
        put_sample(out, name, "", (const char *[]){"code", code, NULL}, (double)count);
    }
}

void metrics_write(FILE *text, const service *source)
{
    const page out = {text, source->model.names.names[0]};
    put_http(&out, source);
    if (!source->model.engine)
        return;
    put_configuration(&out, &source->model);
    put_engine(&out, &source->model, &source->statistics);
    put_requests(&out, &source->timings);
}
