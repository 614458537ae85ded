/* cache.write: head norm, rotation and key offsets in place, then scaling, rounding and storing. */
#include "activation.h"
#include "cache.h"
#include "number.h"
#include "step.h"
#include "weight.h"

enum {
    TASK_ROWS = 32,
    BATCH = 32,
};

typedef struct write_job {
    const tenon_device *device;
    const tenon_write_args *args;
} write_job;

typedef struct tally {
    uint32_t maximum_bits, saturations;
} tally;

static void norm_and_rotate(const write_job *job, float *head, const tenon_weight *norm, size_t row)
{
    const tenon_device *device = job->device;
    const size_t size = device->requirements.head_size;
    if (norm)
        kernels_rms_norm(device->kernels, head, head, norm->norm, job->args->norm_epsilon, size);
    if (device->step->rotations)
        device->kernels->rotate(head, device->step->rotations + row * size, size / 2);
}

static void subtract_offset(const tenon_cache *cache, size_t layer, size_t kv_head, float *key,
                            size_t size)
{
    if (!cache->key_offsets)
        return;
    const float *offset = cache->key_offsets + (layer * cache->kv_heads + kv_head) * size;
    for (size_t i = 0; i < size; i++)
        key[i] -= offset[i];
}

/* A fixed count and no branches, so that compilers vectorize it. */
SPECIALIZED tally encode_batch(tenon_dtype dtype, const float values[BATCH], float scale,
                               uint32_t codes[BATCH], tally seen)
{
    const float limit = number_decode(dtype, number_formats[dtype].max_code);
    const bool saturates = number_is_fp8(dtype) || dtype == TENON_DTYPE_FLOAT16;
    for (size_t i = 0; i < BATCH; i++) {
        const uint32_t magnitude =
            select_bits(isnan(values[i]), 0, float_to_bits(fabsf(values[i])));
        const float scaled = number_is_fp8(dtype) ? values[i] / scale : values[i];
        const bool is_beyond = fabsf(scaled) > limit;
        const uint32_t stored = select_bits(
            is_beyond & saturates, float_to_bits(copysignf(limit, scaled)), float_to_bits(scaled));
        seen.maximum_bits = MAX(magnitude, seen.maximum_bits);
        seen.saturations += is_beyond;
        codes[i] = number_encode(dtype, float_from_bits(stored));
    }
    return seen;
}

SPECIALIZED tally store_vector(tenon_dtype dtype, const tenon_cache *cache, size_t head_index,
                               size_t place, const float *values, size_t size, tally seen)
{
    const cache_side side = head_index % CACHE_SIDES;
    uint8_t *panel = cache_panel(cache, head_index, place);
    float padded[MAX_HEAD_SIZE + BATCH];
    memcpy(padded, values, size * sizeof(float));
    memset(padded + size, 0, BATCH * sizeof(float));
    for (size_t first = 0; first < size; first += BATCH) {
        uint32_t codes[BATCH];
        seen = encode_batch(dtype, padded + first, cache->heads[head_index].scale, codes, seen);
        for (size_t i = 0; i < MIN(BATCH, size - first); i++)
            number_store_code(dtype, panel, cache_element(side, place, first + i, size), codes[i]);
    }
    return seen;
}

static void report(cache_head *head, tally seen)
{
    const uint32_t bits = seen.maximum_bits;
    uint32_t known = head->maximum_bits;
    while (bits > known && !atomic_compare_exchange_weak(&head->maximum_bits, &known, bits))
        continue;
    if (seen.saturations)
        head->saturations += seen.saturations;
}

/* A task is some rows of one KV head, with the query heads that read it. */
static void write_rows(const write_job *job, size_t kv_head, size_t first_row)
{
    const tenon_write_args *args = job->args;
    const tenon_shape *shape = &job->device->shape;
    const cpu_step *step = job->device->step;
    const size_t size = job->device->requirements.head_size;
    const size_t group = shape->query_heads / shape->kv_heads;
    const size_t keys = cache_head_index(args->cache, args->layer, kv_head, CACHE_KEYS);

    tally seen[CACHE_SIDES] = {0};
    for (size_t row = first_row; row < MIN(first_row + TASK_ROWS, step->row_count); row++) {
        float *heads = activation_row(args->qkv, row);
        for (size_t i = 0; i < group; i++)
            norm_and_rotate(job, heads + (kv_head * group + i) * size, args->query_norm, row);
        float *key = heads + (shape->query_heads + kv_head) * size;
        norm_and_rotate(job, key, args->key_norm, row);
        subtract_offset(args->cache, args->layer, kv_head, key, size);
        for (size_t side = 0; side < CACHE_SIDES; side++)
            seen[side] = FOR_FLOAT_DTYPE(args->cache->dtype, store_vector, args->cache, keys + side,
                                         step->places[row], key + side * shape->kv_heads * size,
                                         size, seen[side]);
    }
    for (size_t side = 0; side < CACHE_SIDES; side++)
        report(&args->cache->heads[keys + side], seen[side]);
}

static void write_task(const void *argument, uint32_t task, uint32_t thread)
{
    (void)thread;
    const write_job *job = argument;
    const uint32_t kv_heads = job->device->shape.kv_heads;
    write_rows(job, task % kv_heads, (size_t)(task / kv_heads) * TASK_ROWS);
}

tenon_status cache_write(tenon_device *device, const tenon_write_args *args, tenon_error *error)
{
    TENON_TRY(cache_check_step(device, args->cache, args->layer, args->qkv, error));
    if (args->query_norm)
        TENON_TRY(weight_check_norm(args->query_norm, device->requirements.head_size, error));
    if (args->key_norm)
        TENON_TRY(weight_check_norm(args->key_norm, device->requirements.head_size, error));
    pool_run(device->pool, write_task, &(write_job){device, args},
             divide_up(device->step->row_count, TASK_ROWS) * device->shape.kv_heads);
    return TENON_OK;
}
