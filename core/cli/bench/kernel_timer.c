#include "cli/bench/kernel_timer.h"

#include "base/clock.h"
#include "base/dtype.h"
#include "conform/batch.h"
#include "conform/palette.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    INPUT_VARIETY = 1021, /* distinct rows of input */
    RANDOM_RUN = 1000003, /* random elements, after which an array repeats them */
    RANDOM_BLOCKS = 4,    /* of the cache; the rest are copies */
    MOST_COPIES = 256,
    MOST_CALLS = 1024, /* in a sample */
};

/* Long enough to hide the launch and the wait. */
#define SAMPLE_SECONDS 0.005

/* Queues one call, on one copy of its weights or cache. */
typedef struct timed_call {
    void (*queue)(trial *t, const void *context, uint32_t copy);
    const void *context;
    uint32_t copies;
} timed_call;

/* ---- Timing ---- */

/* A wait with no time limit need not poll, so it returns soonest. */
static double clock_when_idle(trial *t)
{
    uint64_t mark = 0;
    TRIAL_CALL(t, device, mark, &mark);
    TRIAL_CALL(t, device, wait, mark, UINT32_MAX);
    return clock_seconds();
}

static void queue_calls(trial *t, const timed_call *call, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        call->queue(t, call->context, i % call->copies);
    trial_end_step(t);
}

/* Replays `graph`, or without one queues the calls. */
static double sample(trial *t, test_batch *batch, const timed_call *call, uint32_t count,
                     tenon_graph *graph)
{
    test_batch_plan(t, batch);
    const double start = clock_when_idle(t);
    if (graph)
        trial_replay(t, graph);
    else
        queue_calls(t, call, count);
    return (clock_when_idle(t) - start) / count;
}

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static kernel_time measure(trial *t, const timer_settings *settings, test_batch *batch,
                           timed_call call)
{
    sample(t, batch, &call, call.copies, NULL);
    const double round_seconds = sample(t, batch, &call, call.copies, NULL) * call.copies;
    const uint32_t most_rounds = MOST_CALLS / call.copies;
    const uint32_t count =
        call.copies * (uint32_t)fmin(ceil(SAMPLE_SECONDS / round_seconds), most_rounds);

    tenon_graph *graph = NULL;
    if (t->backend->graph && batch->plan.graph_key) {
        test_batch_plan(t, batch);
        trial_capture_begin(t);
        queue_calls(t, &call, count);
        graph = trial_capture_end(t);
        sample(t, batch, &call, count, graph);
    }

    const uint32_t samples = settings->sample_count;
    double *seconds = trial_alloc(t, samples, sizeof *seconds);
    for (uint32_t i = 0; i < samples; i++)
        seconds[i] = sample(t, batch, &call, count, graph);
    qsort(seconds, samples, sizeof *seconds, ascending);
    return (kernel_time){(seconds[(samples - 1) / 2] + seconds[samples / 2]) / 2, graph != NULL};
}

static uint32_t copies_for(const timer_settings *settings, double bytes)
{
    return (uint32_t)fmin(fmax(ceil((double)settings->rotation_bytes / bytes), 1), MOST_COPIES);
}

/* ---- Random input ---- */

static void *random_array(trial *t, tenon_dtype dtype, size_t count, double deviation)
{
    const bool is_packed = dtype == TENON_DTYPE_UINT4; /* then `count` is in bytes */
    const size_t element_bytes = is_packed ? 1 : dtype_bytes(dtype);
    const size_t bytes = count * element_bytes;
    const size_t run = (count < RANDOM_RUN ? count : RANDOM_RUN) * element_bytes;
    uint8_t *array = trial_alloc(t, bytes, 1);
    for (size_t i = 0; is_packed && i < run; i++)
        array[i] = (uint8_t)random_next(&t->random);
    if (!is_packed)
        palette_fill(t, palette_create(t, dtype, 0, deviation), array, run / element_bytes);
    for (size_t done = run; done < bytes; done += run)
        memcpy(array + done, array, bytes - done < run ? bytes - done : run);
    return array;
}

static tenon_weight_part random_part(trial *t, const test_weight_format *format, uint32_t rows,
                                     uint32_t columns, double deviation)
{
    const tenon_dtype dtype = format->dtype ? format->dtype : t->requirements.model_dtype;
    const bool is_packed = dtype == TENON_DTYPE_UINT4;
    const size_t row_elements = is_packed ? divide_up(columns, 2) : columns;
    const double stored_deviation = is_packed ? 4.6 : format->dtype ? 100 : deviation;
    tenon_weight_part part = {
        .size = sizeof part,
        .dtype = dtype,
        .rows = rows,
        .data = random_array(t, dtype, rows * row_elements, stored_deviation),
        .row_bytes = is_packed ? row_elements : row_elements * dtype_bytes(dtype),
    };
    if (!format->dtype)
        return part;

    part.scale_rows = smaller(format->scale_rows, rows);
    part.scale_columns = smaller(format->scale_columns, columns);
    part.input_scaling = format->input_scaling;
    part.input_scale = TEST_WEIGHT_INPUT_SCALE;
    const size_t count =
        (size_t)divide_up(rows, part.scale_rows) * divide_up(columns, part.scale_columns);
    float *scales = trial_alloc(t, count, sizeof *scales);
    for (size_t i = 0; i < count; i++)
        scales[i] = (float)((0.75 + random_unit(&t->random) / 2) * deviation / stored_deviation);
    part.scales = scales;
    return part;
}

/* Every part of every expert has the same values. */
static tenon_weight *prepare(trial *t, tenon_weight_role role, const tenon_weight_part *part,
                             uint32_t columns, uint32_t expert_count)
{
    const uint32_t part_count = role == TENON_ROLE_GATE_UP ? 2 : 1;
    const uint32_t total = part_count * larger(expert_count, 1);
    const tenon_weight_part **parts = trial_alloc(t, total, sizeof(const tenon_weight_part *));
    for (uint32_t i = 0; i < total; i++)
        parts[i] = part;
    const tenon_weight_args args = {
        .size = sizeof args,
        .role = role,
        .columns = columns,
        .part_count = part_count,
        .parts = parts,
        .expert_count = expert_count,
    };
    tenon_weight *weight = NULL;
    TRIAL_CALL(t, gemm, prepare, &args, &weight);
    trial_hold(t, TRIAL_WEIGHT, weight);
    return weight;
}

static tenon_activation *create_activation(trial *t, uint32_t width)
{
    const tenon_activation_args args = {
        .size = sizeof args, .rows = t->shape.max_rows, .width = width};
    tenon_activation *activation = NULL;
    TRIAL_CALL(t, device, activation_create, &args, &activation);
    trial_hold(t, TRIAL_ACTIVATION, activation);
    return activation;
}

/* [max_rows][hidden_size], filled on the device by embedding, which is far faster than import. */
static tenon_activation *random_input(trial *t, test_batch *largest)
{
    const uint32_t width = t->shape.hidden_size;
    const tenon_weight_part part =
        random_part(t, &(test_weight_format){0}, t->shape.vocab_size, width, 1);
    const tenon_weight *table = prepare(t, TENON_ROLE_EMBEDDING, &part, width, 0);
    const tenon_embed_args args = {
        .size = sizeof args, .table = table, .output = create_activation(t, width)};
    test_batch_plan(t, largest);
    TRIAL_CALL(t, token, embed, &args);
    trial_end_step(t);
    return args.output;
}

/* Arithmetic on NaN or zeros draws less power, and so runs at a higher clock. */
static void check_output(trial *t, const tenon_activation *output, uint32_t width)
{
    float *row = trial_alloc(t, width, sizeof *row);
    TRIAL_CALL(t, device, activation_export, output, row, 1);
    double sum = 0;
    for (uint32_t i = 0; i < width; i++)
        sum += fabsf(row[i]);
    if (!isfinite(sum) || sum == 0)
        trial_fail(t, "the result is zero or not finite; run tenon conform");
}

/* ---- Attention ---- */

typedef struct attention_bench {
    tenon_cache *cache;
    tenon_activation *qkv, *output;
} attention_bench;

kernel_work attention_work(const trial *t, const attention_shape *shape)
{
    const double tokens = (double)shape->batch_size * shape->context_length;
    const double rows = (double)shape->batch_size * shape->query_length;
    const double mean_context = shape->context_length - (shape->query_length - 1) / 2.0;
    const double query_width = (double)shape->query_heads * shape->head_size;
    return (kernel_work){
        .bytes = 2 * tokens * shape->kv_heads * shape->head_size *
                     (double)dtype_bytes(t->requirements.cache_dtype) +
                 2 * rows * query_width * (double)dtype_bytes(t->requirements.model_dtype),
        .flops = 4 * rows * mean_context * query_width,
    };
}

static tenon_cache *random_cache(trial *t, uint32_t layer_count, uint32_t block_count)
{
    const tenon_requirements *needs = &t->requirements;
    const tenon_cache_args args = {
        .size = sizeof args, .layer_count = layer_count, .block_count = block_count};
    tenon_cache *cache = NULL;
    TRIAL_CALL(t, cache, create, &args, &cache);
    trial_hold(t, TRIAL_CACHE, cache);

    uint32_t *blocks = trial_alloc(t, block_count, sizeof *blocks);
    uint32_t *sources = trial_alloc(t, block_count, sizeof *sources);
    const uint32_t imported = smaller(RANDOM_BLOCKS, block_count);
    for (uint32_t i = 0; i < block_count; i++) {
        blocks[i] = i;
        sources[i] = i % imported;
    }
    const size_t count = (size_t)imported * layer_count * 2 * t->shape.kv_heads *
                         needs->block_size * needs->head_size;
    const size_t bytes = count * dtype_bytes(needs->cache_dtype);
    const void *values = random_array(t, needs->cache_dtype, count, 1);
    void *transfer = memcpy(trial_transfer(t, bytes), values, bytes);
    TRIAL_CALL(t, cache, import_blocks, cache, blocks, imported, transfer);
    if (block_count > imported)
        TRIAL_CALL(t, cache, copy_blocks, cache, sources, blocks + imported,
                   block_count - imported);
    return cache;
}

static void queue_write_alone(trial *t, const void *context, uint32_t layer)
{
    const attention_bench *bench = context;
    const tenon_write_args args = {
        .size = sizeof args, .layer = layer, .cache = bench->cache, .qkv = bench->qkv};
    TRIAL_CALL(t, cache, write, &args);
}

static void queue_write_and_attention(trial *t, const void *context, uint32_t layer)
{
    const attention_bench *bench = context;
    const tenon_attention_args args = {
        .size = sizeof args,
        .layer = layer,
        .cache = bench->cache,
        .qkv = bench->qkv,
        .output = bench->output,
        .scale = 1 / sqrtf((float)t->requirements.head_size),
    };
    queue_write_alone(t, context, layer);
    TRIAL_CALL(t, attention, run, &args);
}

void time_attention(trial *t, const timer_settings *settings, const attention_shape *shape,
                    kernel_time *both, kernel_time *write)
{
    trial_reserve(t,
                  (trial_scene){
                      .hidden_size = (shape->query_heads + 2 * shape->kv_heads) * shape->head_size,
                      .vocab_size = INPUT_VARIETY,
                      .query_heads = shape->query_heads,
                      .kv_heads = shape->kv_heads,
                      .block_size = t->requirements.block_size,
                      .max_rows = shape->batch_size * shape->query_length,
                      .max_sequences = shape->batch_size,
                      .max_outputs = shape->batch_size,
                      .max_length = shape->context_length,
                  });
    test_sequence *sequences = trial_alloc(t, shape->batch_size, sizeof *sequences);
    for (uint32_t s = 0; s < shape->batch_size; s++)
        sequences[s] = (test_sequence){shape->query_length, shape->context_length};
    const uint32_t block_count = test_sequences_blocks(t, sequences, shape->batch_size);
    test_batch *batch = test_batch_create(t, sequences, shape->batch_size);
    batch->block_ids = trial_permutation(t, block_count);

    attention_shape one_row = *shape;
    one_row.query_length = 1;
    const uint32_t layer_count = copies_for(settings, attention_work(t, &one_row).bytes);
    attention_bench bench = {.cache = random_cache(t, layer_count, block_count)};
    bench.qkv = random_input(t, batch);
    bench.output = create_activation(t, shape->query_heads * shape->head_size);

    *both =
        measure(t, settings, batch, (timed_call){queue_write_and_attention, &bench, layer_count});
    check_output(t, bench.output, shape->query_heads * shape->head_size);
    *write = measure(t, settings, batch, (timed_call){queue_write_alone, &bench, layer_count});
}

/* ---- Products ---- */

struct product_bench {
    product_shape shape;
    uint32_t copies;
    const tenon_weight *weights[MOST_COPIES], *downs[MOST_COPIES], *router;
    tenon_activation *input, *output;
};

static uint32_t output_width(const product_shape *shape)
{
    return shape->is_ffn ? shape->weight_columns : shape->weight_rows;
}

kernel_work product_work(const trial *t, const product_shape *shape,
                         const test_weight_format *format, uint32_t rows)
{
    const double model_bytes = (double)dtype_bytes(t->requirements.model_dtype);
    const double weight_bytes = format->dtype == TENON_DTYPE_UINT4 ? 0.5
                                : format->dtype                    ? 1
                                                                   : model_bytes;
    const double weights = (shape->is_ffn ? 3.0 : 1.0) * shape->weight_rows * shape->weight_columns;
    const double uses = (double)rows * larger(shape->experts_per_row, 1);
    return (kernel_work){
        .bytes = weights * weight_bytes * fmin(larger(shape->expert_count, 1), uses) +
                 model_bytes * rows * ((double)shape->weight_columns + output_width(shape)),
        .flops = 2 * weights * uses,
    };
}

product_bench *product_bench_create(trial *t, const timer_settings *settings,
                                    const product_shape *shape, const test_weight_format *format,
                                    uint32_t max_rows)
{
    const uint32_t rows = shape->weight_rows, columns = shape->weight_columns;
    const uint32_t experts = shape->expert_count;
    trial_reserve(t, (trial_scene){columns, rows, INPUT_VARIETY, .max_rows = max_rows,
                                   .max_sequences = 1, .max_outputs = 1, .expert_count = experts,
                                   .experts_per_row = shape->experts_per_row,
                                   .expert_ffn_size = experts ? rows : 0});
    product_bench *bench = trial_alloc(t, 1, sizeof *bench);
    bench->shape = *shape;
    bench->copies = copies_for(settings, product_work(t, shape, format, larger(experts, 1)).bytes);
    bench->input = random_input(t, test_batch_of_rows(t, max_rows));
    bench->output = create_activation(t, output_width(shape));

    const tenon_weight_role role = shape->is_ffn ? TENON_ROLE_GATE_UP : TENON_ROLE_LINEAR;
    const tenon_weight_part part = random_part(t, format, rows, columns, 1 / sqrt(columns));
    for (uint32_t copy = 0; copy < bench->copies; copy++)
        bench->weights[copy] = prepare(t, role, &part, columns, experts);
    if (shape->is_ffn) {
        const tenon_weight_part down = random_part(t, format, columns, rows, 1 / sqrt(rows));
        for (uint32_t copy = 0; copy < bench->copies; copy++)
            bench->downs[copy] = prepare(t, TENON_ROLE_LINEAR, &down, rows, experts);
    }
    if (experts) {
        const tenon_weight_part router =
            random_part(t, &(test_weight_format){0}, experts, columns, 1 / sqrt(columns));
        bench->router = prepare(t, TENON_ROLE_LINEAR, &router, columns, 0);
    }
    return bench;
}

static void queue_linear(trial *t, const void *context, uint32_t copy)
{
    const product_bench *bench = context;
    const tenon_linear_args args = {
        .size = sizeof args,
        .operand = &(tenon_operand){.size = sizeof(tenon_operand), .input = bench->input},
        .weight = bench->weights[copy],
        .output = bench->output,
        .next_weight = bench->weights[(copy + 1) % bench->copies],
    };
    TRIAL_CALL(t, gemm, linear, &args);
}

static void queue_ffn(trial *t, const void *context, uint32_t copy)
{
    const product_bench *bench = context;
    const tenon_ffn_args args = {
        .size = sizeof args,
        .operand = &(tenon_operand){.size = sizeof(tenon_operand), .input = bench->input},
        .gate_up = bench->weights[copy],
        .down = bench->downs[copy],
        .output = bench->output,
        .next_weight = bench->weights[(copy + 1) % bench->copies],
        .router = bench->router,
        .experts_per_row = bench->shape.experts_per_row,
    };
    TRIAL_CALL(t, gemm, ffn, &args);
}

kernel_time time_product(trial *t, const timer_settings *settings, const product_bench *bench,
                         uint32_t rows)
{
    const timed_call call = {bench->shape.is_ffn ? queue_ffn : queue_linear, bench, bench->copies};
    const kernel_time time = measure(t, settings, test_batch_of_rows(t, rows), call);
    check_output(t, bench->output, output_width(&bench->shape));
    return time;
}
