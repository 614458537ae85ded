#include "workspace.h"

#include "arguments.h"
#include "carver.h"

#include <string.h>

/* Two for each SIMD, each with two pages in flight: enough to cover the memory's latency. */
enum {
    DECODE_WAVES_PER_UNIT = 8
};

static const char *const type_names[] = {
    [TENON_DTYPE_FLOAT16] = "float16",
    [TENON_DTYPE_BFLOAT16] = "bfloat16",
    [TENON_DTYPE_FP8_E4M3FNUZ] = "e4m3",
    [TENON_DTYPE_FP8_E5M2FNUZ] = "e5m2",
};

static const char *const format_names[FORMAT_COUNT] = {
    [FORMAT_HALF] = "half", [FORMAT_FP8_WIDE] = "fp8", [FORMAT_INT4] = "int4",
    [FORMAT_INT8] = "int8", [FORMAT_FP8] = "fp8",      [FORMAT_FP8_BLOCK] = "fp8_block",
};

__attribute__((format(printf, 5, 6))) static tenon_status
find(const gpu_context *gpu, gpu_module module, gpu_kernel *kernel, tenon_error *error,
     const char *pattern, ...)
{
    char name[48];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(name, sizeof name, pattern, arguments);
    va_end(arguments);
    return gpu_find_kernel(gpu, module, name, kernel, error);
}

static tenon_status find_kernels(workspace *work, const gpu_context *gpu, tenon_error *error)
{
    const uint32_t head = work->head_size;
    const char *cache = type_names[work->cache_dtype];
    gpu_module module = gpu->modules.attention;
    TENON_TRY(
        gpu_find_kernel(gpu, gpu->modules.common, "write_rows", &work->attention.write, error));
    TENON_TRY(find(gpu, module, &work->attention.decode, error, "decode_%u_%s", head, cache));
    TENON_TRY(find(gpu, module, &work->attention.prefill, error, "prefill_%u_%s", head, cache));
    TENON_TRY(find(gpu, module, &work->attention.merge, error, "merge_%u", head));

    module = gpu->modules.product;
    for (weight_format format = 0; format < FORMAT_COUNT; format++) {
        const char *name = format_names[format];
        const char *type = type_names[TAKES_FP8(format) ? TENON_DTYPE_FP8_E4M3FNUZ : work->dtype];
        TENON_TRY(find(gpu, module, &work->products[format].thin, error, "thin_%s_%s", name, type));
        TENON_TRY(find(gpu, module, &work->products[format].wide, error, "wide_%s_%s", name, type));
    }
    return TENON_OK;
}

/* Scratch serves the dense products and the experts in turn, so it is the larger of their needs. */
static size_t either(size_t rows, uint32_t dense_width, size_t choices, uint32_t expert_width)
{
    const size_t dense = rows * dense_width, routed = choices * expert_width;
    return dense > routed ? dense : routed;
}

static void lay_out(workspace *work, bool rotates, carver *arena)
{
    const tenon_shape *shape = &work->shape;
    const size_t rows = shape->max_rows, choices = rows * shape->experts_per_row;
    const size_t partial_heads = 2 * (size_t)work->limits.lane_count * shape->query_heads;
    const size_t staged = either(rows, deepest(work->widest_input), choices,
                                 deepest(larger(shape->hidden_size, shape->expert_ffn_size)));
#define PLACE(member, count) (work->member = carve(arena, (count), sizeof *work->member))
    PLACE(plan, plan_most_bytes(&work->limits));
    if (rotates)
        PLACE(frequencies, work->head_size / 2);
    PLACE(queries, rows * shape->query_heads * work->head_size);
    PLACE(partials, partial_heads * work->head_size);
    PLACE(partial_sums, partial_heads);

    PLACE(adjusted_logits, (size_t)work->sample_blocks * padded_width(shape->vocab_size));
    PLACE(histories, (size_t)shape->slot_count * shape->vocab_size);
    PLACE(last_tokens, shape->slot_count);

    PLACE(normed, rows * padded_width(work->widest_input));
    PLACE(staged, staged * sizeof(uint16_t));
    PLACE(input_scales, staged / STEP_COLUMNS);
    PLACE(inner, 2 * either(rows, padded_width(shape->ffn_size), choices,
                            padded_width(shape->expert_ffn_size)));

    PLACE(router_logits, rows * padded_width(shape->expert_count));
    PLACE(shared_gates, rows * VECTOR_HALVES);
    PLACE(shares, choices);
    PLACE(choices, choices);
    PLACE(places, choices);
    PLACE(token_tiles, choices / THIN_TOKENS + shape->expert_count);
    PLACE(expert_results, choices * padded_width(shape->hidden_size));
}

tenon_status workspace_reserve(workspace *work, const gpu_context *gpu, const tenon_shape *shape,
                               tenon_error *error)
{
    TENON_TRY(plan_limits_of(shape, &work->limits, error));
    memcpy(&work->shape, shape, smaller(shape->size, sizeof work->shape));
    work->shape.rope_frequencies = NULL;
    work->shape.requirements = NULL;
    work->head_size = shape->requirements->head_size;
    work->dtype = shape->requirements->model_dtype;
    work->cache_dtype = shape->requirements->cache_dtype;
    if (work->shape.expert_count > MAX_EXPERTS)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED, "a layer has at most %d experts, not %u",
                          MAX_EXPERTS, work->shape.expert_count);
    TENON_TRY(find_kernels(work, gpu, error));

    work->attention.lane_waves = shape->kv_heads * divide_up(work->limits.group, TILE);
    work->limits.lane_count =
        divide_up(gpu->processor_count * DECODE_WAVES_PER_UNIT, work->attention.lane_waves);
    work->limits.prefill_queries = BLOCK_WAVES * PREFILL_TILES(work->head_size) * TILE;
    work->sample_blocks = smaller(gpu->processor_count, larger(shape->max_outputs, 1));
    work->widest_input =
        larger(larger(shape->hidden_size, shape->ffn_size), shape->query_heads * work->head_size);

    const bool rotates = shape->rope_frequencies != NULL;
    carver measure = {.alignment = 256};
    lay_out(work, rotates, &measure);
    TENON_TRY(gpu_allocate(gpu, &work->arena, measure.used,
                           "steps of max_num_batched_tokens and max_num_seqs", error));
    lay_out(work, rotates, &(carver){work->arena, measure.alignment, 0});
    if (rotates)
        TENON_TRY(gpu_write(gpu, work->frequencies, shape->rope_frequencies,
                            work->head_size / 2 * sizeof(float), error));

    const size_t plan_bytes = plan_most_bytes(&work->limits);
    TENON_TRY(staging_create(&work->staging, gpu,
                             plan_bytes < INBOX_BYTES ? INBOX_BYTES : plan_bytes, error));
    work->is_reserved = true;
    return TENON_OK;
}

void workspace_release(workspace *work, const gpu_context *gpu)
{
    staging_destroy(&work->staging, gpu);
    gpu_free(gpu, work->arena);
    *work = (workspace){0};
}
