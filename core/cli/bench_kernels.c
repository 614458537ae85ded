/* tenon bench kernels: attention and matrix products, at the shapes of real models. */
#include "base/dtype.h"
#include "base/log.h"
#include "cli/bench/kernel_timer.h"
#include "cli/command.h"
#include "cli/engine_report.h"
#include "config/text.h"

#include <stdlib.h>
#include <string.h>

#define WHOLE TEST_WEIGHT_WHOLE
/* A usual row beyond this would take the host minutes. */
#define MOST_HOST_FLOPS 2e10

typedef struct kernel_flags {
    const char *cases;
    attention_shape attention;
    uint32_t rows, weight_rows, weight_columns;
    timer_settings timer;
    bool json;
} kernel_flags;

#define FLAG(flag, field) .name = (flag), .offset = offsetof(kernel_flags, field)
#define COUNT(most) .type = SETTING_COUNT, .minimum = 1, .maximum = (most)

static const setting_row flag_rows[] = {
    {FLAG("cases", cases), .type = SETTING_TEXT, .placeholder = "PART,...",
     .help = "Time only the rows whose names contain one of these, such as decode/fp8,linear."},
    {FLAG("context_len", attention.context_length), COUNT(1 << 20),
     .help = "Time attention over sequences of this length, in place of the usual shapes."},
    {FLAG("batch_size", attention.batch_size), COUNT(2048),
     .help = "With --context-len: the sequences; 1 unless given."},
    {FLAG("query_len", attention.query_length), COUNT(1 << 20),
     .help = "With --context-len: the new tokens of each; 1 unless given."},
    {FLAG("query_heads", attention.query_heads), COUNT(1024),
     .help = "With --context-len: 32 unless given."},
    {FLAG("kv_heads", attention.kv_heads), COUNT(1024),
     .help = "With --context-len: 8 unless given."},
    {FLAG("head_size", attention.head_size), COUNT(TRIAL_MAX_HEAD_SIZE),
     .help = "With --context-len: 128 unless given."},
    {FLAG("rows", rows), COUNT(1 << 20),
     .help = "Time products on this many rows, in place of the usual shapes' counts."},
    {FLAG("weight_rows", weight_rows), COUNT(1 << 20),
     .help = "With --weight-columns: time this linear weight, in place of the usual shapes."},
    {FLAG("weight_columns", weight_columns), COUNT(1 << 20), .help = "The width of its input."},
    {FLAG("rotation_bytes", timer.rotation_bytes), .type = SETTING_BYTES, .default_value = "256M",
     .help = "Calls rotate over this much cache or weights, to stay out of the device's caches."},
    {FLAG("num_iters", timer.sample_count), COUNT(1000), .default_value = "7",
     .help = "Samples to take the median of."},
    {FLAG("json", json), .type = SETTING_BOOLEAN, .help = "Print one JSON object for each row."},
};

/* Llama 3.1 8B, and one row each of Llama 2 7B and of Qwen2's experts. */
static const attention_shape attention_shapes[] = {
    {1, 1, 1024, 32, 8, 128},    {1, 1, 32768, 32, 8, 128},     {64, 1, 1536, 32, 8, 128},
    {256, 1, 1536, 32, 8, 128},  {64, 1, 1536, 32, 32, 128},    {8, 1024, 1024, 32, 8, 128},
    {2, 4096, 4096, 32, 8, 128}, {1, 16384, 16384, 32, 8, 128},
};
static const product_shape product_shapes[] = {
    {"qkv", 6144, 4096, .is_ffn = false},
    {"o", 4096, 4096, .is_ffn = false},
    {"gate_up", 28672, 4096, .is_ffn = false},
    {"down", 4096, 14336, .is_ffn = false},
    {"dense", 14336, 4096, .is_ffn = true},
    {"routed", 1408, 2048, .is_ffn = true, .expert_count = 64, .experts_per_row = 4},
};
/* Both end with 0. The second gives each expert 16 rows and 384. */
static const uint32_t dense_rows[] = {1, 16, 64, 256, 4096, 0};
static const uint32_t routed_rows[] = {256, 6144, 0};

typedef struct named_format {
    const char *name; /* NULL: the model dtype's */
    uint64_t feature;
    test_weight_format format;
} named_format;

static const named_format formats[] = {
    {0},
    {"fp8_tensor",
     TENON_FEATURE_FP8_WEIGHTS,
     {TENON_DTYPE_FP8_E4M3FN, WHOLE, WHOLE, .input_scaling = TENON_INPUT_STATIC}},
    {"fp8_row",
     TENON_FEATURE_FP8_WEIGHTS,
     {TENON_DTYPE_FP8_E4M3FN, 1, WHOLE, .input_scaling = TENON_INPUT_PER_ROW}},
    {"fp8_block",
     TENON_FEATURE_FP8_WEIGHTS,
     {TENON_DTYPE_FP8_E4M3FN, 128, 128, .input_scaling = TENON_INPUT_PER_GROUP}},
    {"int4", TENON_FEATURE_INTEGER_WEIGHTS, {TENON_DTYPE_UINT4, 1, .scale_columns = 128}},
};

typedef struct kernel_run {
    const backend_device *backend;
    const kernel_flags *flags;
    bool *has_matched; /* for each part of --cases */
    uint32_t printed, failed, too_large;
    bool faulted;
    char refusal[256]; /* the first reason that the plugin gave */
} kernel_run;

/* One trial: an attention shape, or a weight with all its row counts. */
typedef struct kernel_job {
    kernel_run *run;
    char name[96];
    const attention_shape *attention;
    const product_shape *product;
    const test_weight_format *format;
    const uint32_t *row_counts;
} kernel_job;

/* `write` may be NULL. */
static void print_row(kernel_run *run, const char *name, kernel_work work, kernel_time time,
                      const kernel_time *write)
{
    const double terabytes = work.bytes / time.seconds / 1e12;
    const double teraflops = work.flops / time.seconds / 1e12;
    run->printed++;
    if (run->flags->json) {
        json_object *row = json_object_new_object();
        json_object_object_add(row, "name", json_object_new_string(name));
        json_object_object_add(row, "backend", json_object_new_string(run->backend->ops->name));
        json_object_object_add(row, "device", json_object_new_string(run->backend->info.name));
        json_object_object_add(row, "microseconds", report_number(time.seconds * 1e6));
        json_object_object_add(row, "terabytes_per_second", report_number(terabytes));
        json_object_object_add(row, "teraflops", report_number(teraflops));
        json_object_object_add(row, "write_microseconds",
                               write ? report_number(write->seconds * 1e6) : NULL);
        json_object_object_add(row, "graph", json_object_new_boolean(time.replayed));
        report_print(row, stdout);
    } else {
        printf("%-44s %10.1f µs %7.3f TB/s %8.2f TFLOP/s", name, time.seconds * 1e6, terabytes,
               teraflops);
        if (write)
            printf("  (the write alone %.1f µs)", write->seconds * 1e6);
        puts(time.replayed ? "" : "  no graph");
    }
    fflush(stdout);
}

static bool has_custom_shape(const kernel_flags *flags)
{
    return flags->attention.context_length || flags->rows || flags->weight_rows;
}

static bool match_cases(kernel_run *run, const char *name)
{
    bool matches = !run->flags->cases, *has_matched = run->has_matched;
    char part[PATH_MAX];
    for (const char *rest = run->flags->cases; text_next_item(&rest, ',', part); has_matched++)
        if (strstr(name, part))
            matches = *has_matched = true;
    return matches;
}

static bool is_selected(kernel_run *run, const char *name, kernel_work work)
{
    if (!match_cases(run, name))
        return false;
    const bool too_large =
        run->backend->info.is_host && !has_custom_shape(run->flags) && work.flops > MOST_HOST_FLOPS;
    run->too_large += too_large;
    return !too_large;
}

static void attention_body(trial *t, const void *argument)
{
    const kernel_job *job = argument;
    const kernel_work work = attention_work(t, job->attention);
    if (!is_selected(job->run, job->name, work))
        return;
    kernel_time both, write;
    time_attention(t, &job->run->flags->timer, job->attention, &both, &write);
    print_row(job->run, job->name, work, both, &write);
}

static void product_body(trial *t, const void *argument)
{
    const kernel_job *job = argument;
    const timer_settings *timer = &job->run->flags->timer;
    struct {
        char name[128];
        uint32_t rows;
        kernel_work work;
    } selected[ARRAY_LENGTH(dense_rows)];
    size_t count = 0;
    for (const uint32_t *rows = job->row_counts; *rows; rows++) {
        (void)snprintf(selected[count].name, sizeof selected->name, "%s/%u_rows", job->name, *rows);
        selected[count].rows = *rows;
        selected[count].work = product_work(t, job->product, job->format, *rows);
        count += is_selected(job->run, selected[count].name, selected[count].work);
    }
    if (!count)
        return;
    const product_bench *bench =
        product_bench_create(t, timer, job->product, job->format, selected[count - 1].rows);
    for (size_t i = 0; i < count; i++)
        print_row(job->run, selected[i].name, selected[i].work,
                  time_product(t, timer, bench, selected[i].rows), NULL);
}

static void run_job(const kernel_job *job, tenon_requirements requirements)
{
    kernel_run *run = job->run;
    if (run->faulted)
        return;
    trial t = {
        .target = run->backend,
        .backend = run->backend->ops,
        .device = run->backend->device,
        .requirements = requirements,
    };
    trial_run(&t, job->attention ? attention_body : product_body, job);
    if (t.outcome != CONFORM_PASSED)
        log_write(t.outcome == CONFORM_FAILED ? TENON_LOG_ERROR : TENON_LOG_INFO, "%s: %s",
                  job->name, t.detail);
    if (t.outcome == CONFORM_SKIPPED && !run->refusal[0])
        (void)snprintf(run->refusal, sizeof run->refusal, "%.255s", t.detail);
    run->failed += t.outcome == CONFORM_FAILED;
    run->faulted = t.status == TENON_ERROR_DEVICE;
}

static tenon_requirements base_requirements(const kernel_run *run)
{
    tenon_requirements requirements = run->backend->requirements;
    requirements.head_size = 128;
    requirements.block_size = run->backend->settings.block_size;
    return requirements;
}

/* In the cache type that was asked for; with auto, in the model dtype and in every FP8 type. */
static void run_attention(kernel_run *run, const attention_shape *shape)
{
    tenon_requirements requirements = base_requirements(run);
    const tenon_dtype types[] = {requirements.cache_dtype, TENON_DTYPE_FP8_E4M3FN,
                                 TENON_DTYPE_FP8_E5M2, TENON_DTYPE_FP8_E4M3FNUZ,
                                 TENON_DTYPE_FP8_E5M2FNUZ};
    const size_t count =
        run->backend->settings.kv_cache_dtype == CACHE_AUTO ? ARRAY_LENGTH(types) : 1;
    requirements.head_size = shape->head_size;
    for (size_t i = 0; i < count; i++) {
        kernel_job job = {run, .attention = shape};
        char chunk[16] = "";
        if (shape->query_length != 1 && shape->query_length != shape->context_length)
            (void)snprintf(chunk, sizeof chunk, "%u_of_", shape->query_length);
        (void)snprintf(job.name, sizeof job.name, "%s/%s/%ux%s%u/%uq%ukv%u",
                       shape->query_length == 1 ? "decode" : "prefill", dtype_name(types[i]),
                       shape->batch_size, chunk, shape->context_length, shape->query_heads,
                       shape->kv_heads, shape->head_size);
        requirements.cache_dtype = types[i];
        run_job(&job, requirements);
    }
}

static void run_product(kernel_run *run, const product_shape *shape, const named_format *format)
{
    const uint32_t custom_rows[] = {run->flags->rows, 0};
    const uint32_t *usual_rows = shape->expert_count ? routed_rows : dense_rows;
    kernel_job job = {run, .product = shape, .format = &format->format,
                      .row_counts = run->flags->rows ? custom_rows : usual_rows};
    tenon_requirements requirements = base_requirements(run);
    requirements.features = format->feature | (shape->expert_count ? TENON_FEATURE_ROUTED_FFN : 0);
    (void)snprintf(job.name, sizeof job.name, "%s/%s/%s", shape->is_ffn ? "ffn" : "linear",
                   format->name ? format->name : dtype_name(requirements.model_dtype), shape->name);
    run_job(&job, requirements);
}

static void run_rows(kernel_run *run)
{
    const kernel_flags *flags = run->flags;
    if (flags->attention.context_length)
        run_attention(run, &flags->attention);
    for (size_t i = 0; !has_custom_shape(flags) && i < ARRAY_LENGTH(attention_shapes); i++)
        run_attention(run, &attention_shapes[i]);

    char name[32];
    (void)snprintf(name, sizeof name, "%ux%u", flags->weight_rows, flags->weight_columns);
    const product_shape custom = {name, flags->weight_rows,
                                  .weight_columns = flags->weight_columns};
    const bool usual_products = !flags->weight_rows && (flags->rows || !has_custom_shape(flags));
    for (size_t f = 0; f < ARRAY_LENGTH(formats); f++) {
        if (flags->weight_rows)
            run_product(run, &custom, &formats[f]);
        for (size_t i = 0; usual_products && i < ARRAY_LENGTH(product_shapes); i++)
            run_product(run, &product_shapes[i], &formats[f]);
    }
}

static tenon_status complete_flags(kernel_flags *flags, tenon_error *error)
{
    attention_shape *shape = &flags->attention;
    if (!flags->weight_rows != !flags->weight_columns)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "give --weight-rows and --weight-columns together");
    if (!shape->context_length) {
        if (shape->batch_size || shape->query_length || shape->query_heads || shape->kv_heads ||
            shape->head_size)
            return TENON_FAIL(error, TENON_ERROR_SETTING,
                              "a shape for attention needs --context-len as well");
        return TENON_OK;
    }
    shape->batch_size = larger(shape->batch_size, 1);
    shape->query_length = larger(shape->query_length, 1);
    shape->query_heads = shape->query_heads ? shape->query_heads : 32;
    shape->kv_heads = shape->kv_heads ? shape->kv_heads : 8;
    shape->head_size = shape->head_size ? shape->head_size : 128;
    if (shape->query_length > shape->context_length)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "--query-len %u exceeds --context-len %u, which includes it",
                          shape->query_length, shape->context_length);
    if (shape->query_heads % shape->kv_heads)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "--query-heads %u is no multiple of --kv-heads %u", shape->query_heads,
                          shape->kv_heads);
    return TENON_OK;
}

static tenon_status conclude(const kernel_run *run, tenon_error *error)
{
    if (run->too_large)
        log_write(TENON_LOG_NOTICE,
                  "left out %u rows that would take the host minutes; --rows and --context-len "
                  "time any shape",
                  run->too_large);
    if (run->failed)
        return TENON_FAIL(error, TENON_ERROR_DEVICE, "%u shapes could not be timed", run->failed);
    if (!run->printed)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED, "nothing was timed: %s",
                          run->refusal[0] ? run->refusal : "--cases leaves no row");

    const bool *has_matched = run->has_matched;
    char part[PATH_MAX];
    for (const char *rest = run->flags->cases; text_next_item(&rest, ',', part); has_matched++)
        if (!*has_matched)
            return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                              "--cases: no row that this plugin can run has \"%s\" in its name; "
                              "correct or remove that part",
                              part);
    return TENON_OK;
}

static tenon_status run(const tenon_settings *settings, const void *values, tenon_error *error)
{
    kernel_flags flags = *(const kernel_flags *)values;
    TENON_TRY(complete_flags(&flags, error));
    const size_t most_parts = 1 + (flags.cases ? strlen(flags.cases) : 0);
    bool *has_matched = calloc(most_parts, sizeof *has_matched);
    if (!has_matched)
        return FAIL_NO_MEMORY(error, "the parts of --cases");

    const tenon_requirements needs = {.size = sizeof needs, .model_dtype = TENON_DTYPE_BFLOAT16};
    backend_device *backend = NULL;
    tenon_status status = backend_open(settings, &needs, &backend, error);
    if (status == TENON_OK) {
        kernel_run state = {.backend = backend, .flags = &flags, .has_matched = has_matched};
        run_rows(&state);
        backend_close(backend);
        status = conclude(&state, error);
    }
    free(has_matched);
    return status;
}

static const char *const engine_settings[] = {"dtype", "kv_cache_dtype", "block_size", NULL};

const cli_command bench_kernels_command = {
    .name = "bench kernels",
    .summary = "Time attention and matrix products through the plugin ABI alone.",
    .sections = SECTION_BACKEND,
    .settings = engine_settings,
    .flags = {flag_rows, ARRAY_LENGTH(flag_rows)},
    .flags_size = sizeof(kernel_flags),
    .run = run,
};
