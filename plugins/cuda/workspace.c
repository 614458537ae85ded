#include "workspace.h"

#include "arguments.h"
#include "carver.h"
#include "upload.h"

#include <string.h>

enum {
    PREFILL_RUN_BYTES = 4 << 20, /* of L2, through which queries and results stream as well */
};

const char *kernel_suffix(tenon_dtype dtype)
{
    return dtype == TENON_DTYPE_FLOAT16      ? "float16"
           : dtype == TENON_DTYPE_BFLOAT16   ? "bfloat16"
           : dtype == TENON_DTYPE_FP8_E4M3FN ? "e4m3"
                                             : "e5m2";
}

static tenon_status load_attention(workspace *work, const gpu_context *gpu, tenon_error *error)
{
    attention_kernels *a = &work->attention;
    const char *suffix = kernel_suffix(work->cache_dtype);
    const struct {
        const char *name;
        CUfunction *kernel;
    } wanted[] = {{"write", &a->write}, {"decode", &a->decode}, {"prefill", &a->prefill}};

    char name[48];
    snprintf(name, sizeof name, "attention_%u", work->head_size);
    TENON_TRY(gpu_load_module(gpu, name, &a->module, error));
    TENON_TRY(gpu_find_kernel(gpu, a->module, "merge_partials", &a->merge, error));
    TENON_TRY(gpu_find_kernel(gpu, a->module, "fill_rotations", &a->fill_rotations, error));
    for (size_t i = 0; i < ARRAY_LENGTH(wanted); i++) {
        snprintf(name, sizeof name, "%s_%s", wanted[i].name, suffix);
        TENON_TRY(gpu_find_kernel(gpu, a->module, name, wanted[i].kernel, error));
    }
    snprintf(name, sizeof name, "geometry_%s", suffix);
    return gpu_read_constant(gpu, a->module, name, &a->geometry, sizeof a->geometry, error);
}

/* Decode runs one block on each processor, and as many lanes as their warps can serve. */
static void set_lanes(workspace *work, const gpu_context *gpu)
{
    const tenon_shape *shape = &work->shape;
    attention_kernels *a = &work->attention;

    a->decode_warps =
        smaller(DECODE_MAX_THREADS / WARP_SIZE, gpu->shared_bytes / a->geometry.decode_warp_bytes);
    a->lane_warps = shape->kv_heads * divide_up(work->limits.group, DECODE_HEADS);
    work->limits.lane_count = larger(gpu->processor_count * a->decode_warps / a->lane_warps, 1);
    work->limits.prefill_queries = a->geometry.prefill_queries;
    if (a->geometry.prefill_is_persistent)
        work->limits.prefill_run_tokens =
            PREFILL_RUN_BYTES /
            (2 * shape->kv_heads * work->head_size * (uint32_t)element_bytes(work->cache_dtype));
}

static uint64_t larger_size(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static void carve_products(workspace *work, const gpu_context *gpu, carver *from)
{
    const tenon_shape *shape = &work->shape;
    product_scratch *scratch = &work->products;
    const uint32_t choices = shape->max_rows * shape->experts_per_row;
    const uint64_t rows = shape->max_rows, sorted = sorted_rows(choices, shape->expert_count);
    const uint32_t hidden = round_up(shape->hidden_size, PACKED_COLUMNS);
    const uint32_t ffn = round_up(shape->ffn_size, PACKED_COLUMNS);
    const uint32_t expert_ffn = round_up(shape->expert_ffn_size, PACKED_COLUMNS);
    const uint32_t widest =
        larger(larger(hidden, ffn), round_up(shape->query_heads * work->head_size, PACKED_COLUMNS));

    scratch->settled_bytes = rows * widest * sizeof(uint16_t);
    scratch->staged_bytes =
        larger_size(scratch->settled_bytes, sorted * larger(hidden, expert_ffn) * sizeof(uint16_t));
    scratch->settled = carve(from, scratch->settled_bytes, 1);
    scratch->staged = carve(from, scratch->staged_bytes, 1);
    scratch->inner =
        carve(from, 2 * larger_size(rows * ffn, sorted * expert_ffn), sizeof(uint16_t));
    /* Kernels read the scales of whole pairs of tiles. */
    scratch->scale_stride =
        round_up((uint32_t)larger_size(rows, sorted), EXPERT_ROW_UNIT) + 2 * MAX_TILE_TOKENS;
    scratch->input_scales =
        carve(from, (size_t)scratch->scale_stride * (widest / SCALE_GROUP_COLUMNS), sizeof(float));
    scratch->partials =
        carve(from, (size_t)gpu->processor_count * MAX_TILE_STACK * TILE_ROWS * MAX_TILE_TOKENS,
              sizeof(float));

    scratch->router_logits =
        carve(from, rows * round_up(shape->expert_count, VECTOR_HALVES), sizeof(float));
    scratch->shared_gates = carve(from, rows * VECTOR_HALVES, sizeof(float));
    scratch->shares = carve(from, choices, sizeof(float));
    scratch->choices = carve(from, choices, sizeof(uint32_t));
    scratch->positions = carve(from, choices, sizeof(uint32_t));
    scratch->tile_count = carve(from, 1, sizeof(uint32_t));
    scratch->tiles =
        carve(from, choices / MIN_TILE_TOKENS + shape->expert_count, sizeof(token_tile));
    scratch->expert_results = carve(from, sorted * hidden, sizeof(uint16_t));
}

static void carve_buffers(workspace *work, const gpu_context *gpu, const tenon_shape *shape,
                          carver *from)
{
    /* A lane can begin and end inside a sequence. */
    const size_t partials = (size_t)2 * work->limits.lane_count * shape->query_heads;
    work->plan = carve(from, plan_most_bytes(&work->limits), 1);
    if (shape->rope_frequencies) {
        work->frequencies = carve(from, work->head_size / 2, sizeof(float));
        work->rotations = carve(from, (size_t)shape->max_length * work->head_size, sizeof(float));
    }
    work->partials = carve(from, partials * work->head_size, sizeof(float));
    work->partial_sums = carve(from, partials, sizeof(float));
    work->adjusted_logits =
        carve(from, (size_t)work->sample_blocks * round_up(shape->vocab_size, VECTOR_HALVES),
              sizeof(float));
    work->histories = carve(from, (size_t)shape->slot_count * shape->vocab_size, sizeof(uint16_t));
    work->last_tokens = carve(from, shape->slot_count, sizeof(int32_t));
    carve_products(work, gpu, from);
}

static tenon_status fill_rotations(const workspace *work, const gpu_context *gpu,
                                   const tenon_shape *shape, tenon_error *error)
{
    const uint32_t count = work->head_size / 2;
    const rotation_params params = {work->frequencies, work->rotations, shape->rope_scale};
    const launch fill = {work->attention.fill_rotations, .blocks = shape->max_length,
                         .threads = count, .params = &params};
    TENON_TRY(
        gpu_write(gpu, work->frequencies, shape->rope_frequencies, count * sizeof(float), error));
    return gpu_launch(gpu, &fill, error);
}

static tenon_status allocate_buffers(workspace *work, const gpu_context *gpu,
                                     const tenon_shape *shape, tenon_error *error)
{
    carver memory = {.alignment = 256};
    work->sample_blocks = smaller(larger(shape->max_outputs, 1), gpu->processor_count);
    carve_buffers(work, gpu, shape, &memory);
    TENON_TRY(gpu_allocate(gpu, &work->plan, memory.used,
                           "steps of max_num_batched_tokens, max_num_seqs and max_model_len",
                           error));
    carve_buffers(work, gpu, shape, &(carver){.buffer = work->plan, .alignment = memory.alignment});
    return shape->rope_frequencies ? fill_rotations(work, gpu, shape, error) : TENON_OK;
}

tenon_status workspace_reserve(workspace *work, const gpu_context *gpu, const tenon_shape *shape,
                               tenon_error *error)
{
    const tenon_requirements *needs = shape->requirements;
    TENON_TRY(plan_limits_of(shape, &work->limits, error));
    /* The kernel before a product holds a row in shared memory, and a norm's gains beside it. */
    const uint32_t most_halves = (gpu->shared_bytes - 1024) / 2;
    if (larger(shape->ffn_size, 2 * shape->hidden_size) > most_halves)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "this GPU's shared memory allows an FFN of width %u and half that hidden "
                          "size; use a GPU of capability 8.0 or 9.0 for this model",
                          most_halves);

    memcpy(&work->shape, shape, smaller(shape->size, sizeof work->shape));
    work->shape.requirements = NULL;
    work->shape.rope_frequencies = NULL;
    work->dtype = needs->model_dtype;
    work->cache_dtype = needs->cache_dtype;
    work->head_size = needs->head_size;
    TENON_TRY(load_attention(work, gpu, error));
    set_lanes(work, gpu);
    TENON_TRY(allocate_buffers(work, gpu, shape, error));

    const size_t plan_bytes = plan_most_bytes(&work->limits);
    TENON_TRY(staging_create(&work->staging, gpu,
                             plan_bytes > INBOX_BYTES ? plan_bytes : INBOX_BYTES, error));
    work->is_reserved = true;
    return TENON_OK;
}

tenon_status workspace_fit_staged(workspace *work, const gpu_context *gpu, uint32_t columns,
                                  bool for_experts, tenon_error *error)
{
    const tenon_shape *shape = &work->shape;
    product_scratch *scratch = &work->products;
    const uint32_t rows =
        for_experts ? sorted_rows(shape->max_rows * shape->experts_per_row, shape->expert_count)
                    : shape->max_rows;
    const uint64_t needed = sizeof(uint16_t) * rows * columns;
    if (needed <= scratch->staged_bytes)
        return TENON_OK;

    size_t unused = 0;
    while (unused < ARRAY_LENGTH(scratch->larger_staged) && scratch->larger_staged[unused])
        unused++;
    if (unused == ARRAY_LENGTH(scratch->larger_staged))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "a weight is far wider than the reserved shape");
    const uint64_t bytes = larger_size(needed, 2 * scratch->staged_bytes);
    TENON_TRY(
        gpu_allocate(gpu, &scratch->larger_staged[unused], bytes, "inputs to small groups", error));
    scratch->staged = scratch->larger_staged[unused];
    scratch->staged_bytes = bytes;
    return TENON_OK;
}

void workspace_release(workspace *work, const gpu_context *gpu)
{
    for (size_t i = 0; i < ARRAY_LENGTH(work->products.larger_staged); i++)
        gpu_free(gpu, work->products.larger_staged[i]);
    gpu_free(gpu, work->plan);
    staging_destroy(&work->staging, gpu);
    gpu_unload_module(gpu, work->attention.module);
    *work = (workspace){0};
}
