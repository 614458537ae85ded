#include "workspace.h"

static const char *cache_suffix(tenon_dtype dtype)
{
    return dtype == TENON_DTYPE_FLOAT16      ? "float16"
           : dtype == TENON_DTYPE_BFLOAT16   ? "bfloat16"
           : dtype == TENON_DTYPE_FP8_E4M3FN ? "e4m3"
                                             : "e5m2";
}

static tenon_status load_attention(workspace *work, const cuda_gpu *gpu, tenon_error *error)
{
    attention_kernels *a = &work->attention;
    const char *suffix = cache_suffix(work->cache_dtype);
    const struct {
        const char *name;
        CUfunction *kernel;
    } wanted[] = {{"write", &a->write}, {"decode", &a->decode}, {"prefill", &a->prefill}};

    char name[48];
    snprintf(name, sizeof name, "attention%u", work->head_size);
    TENON_TRY(gpu_load_module(gpu, name, &a->module, error));
    TENON_TRY(gpu_find_kernel(gpu, a->module, "merge_partials", &a->merge, error));
    for (size_t i = 0; i < ARRAY_LENGTH(wanted); i++) {
        snprintf(name, sizeof name, "%s_%s", wanted[i].name, suffix);
        TENON_TRY(gpu_find_kernel(gpu, a->module, name, wanted[i].kernel, error));
    }
    snprintf(name, sizeof name, "geometry_%s", suffix);
    return gpu_read_constant(gpu, a->module, name, &a->geometry, sizeof a->geometry, error);
}

/* Decode runs one block on each processor, and as many lanes as their warps can serve. */
static void set_limits(workspace *work, const cuda_gpu *gpu, uint32_t block_size)
{
    const tenon_shape *shape = &work->shape;
    attention_kernels *a = &work->attention;
    const uint32_t group = shape->query_heads / shape->kv_heads;
    a->decode_warps = smaller(DECODE_MAX_WARPS, gpu->shared_bytes / a->geometry.decode_warp_bytes);
    a->lane_warps = shape->kv_heads * divide_up(group, DECODE_HEADS);
    work->limits = (plan_limits){
        .max_rows = shape->max_rows,
        .max_sequences = shape->max_sequences,
        .max_outputs = shape->max_outputs,
        .max_length = shape->max_length,
        .vocab_size = shape->vocab_size,
        .slot_count = shape->slot_count,
        .block_size = block_size,
        .window = shape->window,
        .group = group,
        .lane_count = larger(gpu->processor_count * a->decode_warps / a->lane_warps, 1),
        .prefill_queries = a->geometry.prefill_queries,
    };
}

static tenon_status allocate_buffers(workspace *work, const cuda_gpu *gpu, tenon_error *error)
{
    const tenon_shape *shape = &work->shape;
    const uint32_t query_width = shape->query_heads * work->head_size;
    const uint64_t rows = shape->max_rows, ffn = round_up(shape->ffn_size, VECTOR_HALVES);
    /* A lane can begin and end inside a sequence. */
    const uint64_t partials = 2ULL * work->limits.lane_count * shape->query_heads;
    work->normed_stride =
        round_up(larger(larger(shape->hidden_size, shape->ffn_size), query_width), VECTOR_HALVES);
    work->sample_blocks = smaller(larger(shape->max_outputs, 1), gpu->processor_count);

    const struct {
        void *pointer;
        uint64_t bytes;
    } buffers[] = {
        {&work->plan, plan_most_bytes(&work->limits)},
        {&work->queries, rows * query_width * sizeof(uint16_t)},
        {&work->partials, partials * work->head_size * sizeof(float)},
        {&work->partial_sums, partials * sizeof(float)},
        {&work->normed, rows * work->normed_stride * sizeof(uint16_t)},
        {&work->gate_up, rows * 2 * ffn * sizeof(uint16_t)},
        {&work->gated, rows * ffn * sizeof(uint16_t)},
        {&work->adjusted_logits,
         sizeof(float) * work->sample_blocks * round_up(shape->vocab_size, VECTOR_HALVES)},
        {&work->histories, sizeof(uint16_t) * shape->slot_count * shape->vocab_size},
        {&work->last_tokens, sizeof(int32_t) * shape->slot_count},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(buffers); i++)
        TENON_TRY(gpu_allocate(gpu, buffers[i].pointer, buffers[i].bytes,
                               "steps of max_num_batched_tokens and max_num_seqs", error));
    return TENON_OK;
}

tenon_status workspace_reserve(workspace *work, const cuda_gpu *gpu, const tenon_shape *shape,
                               tenon_error *error)
{
    const tenon_requirements *needs = shape->requirements;
    if (shape->kv_heads == 0 || shape->query_heads == 0 ||
        shape->query_heads % shape->kv_heads != 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "%u query heads cannot share %u KV heads",
                          shape->query_heads, shape->kv_heads);
    if (needs->block_size == 0 || needs->block_size % PAGE_TOKENS != 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "block_size must be a multiple of %d, not %u",
                          PAGE_TOKENS, needs->block_size);

    work->shape = *shape;
    work->shape.requirements = NULL;
    work->shape.rope_frequencies = NULL;
    work->dtype = needs->model_dtype;
    work->cache_dtype = needs->cache_dtype;
    work->head_size = needs->head_size;
    TENON_TRY(load_attention(work, gpu, error));
    set_limits(work, gpu, needs->block_size);
    TENON_TRY(allocate_buffers(work, gpu, error));

    const size_t plan_bytes = plan_most_bytes(&work->limits);
    TENON_TRY(staging_create(&work->staging, gpu,
                             plan_bytes > INBOX_BYTES ? plan_bytes : INBOX_BYTES, error));
    if (shape->rope_frequencies) {
        const size_t bytes = work->head_size / 2 * sizeof(float);
        TENON_TRY(gpu_allocate(gpu, &work->frequencies, bytes, "RoPE", error));
        TENON_TRY(gpu_write(gpu, work->frequencies, shape->rope_frequencies, bytes, error));
    }
    work->is_reserved = true;
    return TENON_OK;
}

void workspace_release(workspace *work, const cuda_gpu *gpu)
{
    const void *buffers[] = {
        work->plan,      work->frequencies,  work->queries,
        work->partials,  work->partial_sums, work->normed,
        work->gate_up,   work->gated,        work->adjusted_logits,
        work->histories, work->last_tokens,
    };
    for (size_t i = 0; i < ARRAY_LENGTH(buffers); i++)
        gpu_free(gpu, buffers[i]);
    staging_destroy(&work->staging, gpu);
    gpu_unload_module(gpu, work->attention.module);
    *work = (workspace){0};
}
