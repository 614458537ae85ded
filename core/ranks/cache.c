/* The KV cache. Every rank has every block, with its own heads in it. */
#include "ranks/state.h"

#include "base/dtype.h"
#include "config/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    STAGING_BYTES = 8 << 20, /* or one block, if that is more */
    SIDES = 2,               /* K and V */
};

/* An array [planes][heads][head_bytes], of the whole model or of one rank. */
typedef struct head_array {
    size_t planes, head_bytes;
} head_array;

static size_t own_bytes(const rank_view *rank, head_array array)
{
    return array.planes * split_kv_heads(&rank->group->plan, rank->index).count * array.head_bytes;
}

static void take_heads(const rank_view *rank, head_array array, void *own, const void *whole)
{
    const split_plan *plan = &rank->group->plan;
    const split_span heads = split_kv_heads(plan, rank->index);
    const size_t bytes = heads.count * array.head_bytes;
    for (size_t plane = 0; plane < array.planes; plane++)
        memcpy((uint8_t *)own + plane * bytes,
               (const uint8_t *)whole + (plane * plan->kv_heads + heads.first) * array.head_bytes,
               bytes);
}

static void put_heads(const rank_view *rank, head_array array, void *whole, const void *own)
{
    const split_plan *plan = &rank->group->plan;
    const split_span heads = split_kv_heads(plan, rank->index);
    const size_t bytes = heads.count * array.head_bytes;
    for (size_t plane = 0; plane < array.planes; plane++)
        memcpy((uint8_t *)whole + (plane * plan->kv_heads + heads.first) * array.head_bytes,
               (const uint8_t *)own + plane * bytes, bytes);
}

/* ---- Life ---- */

static tenon_status block_bytes(tenon_device *device, uint32_t layer_count, uint64_t *bytes,
                                tenon_error *error)
{
    rank_group *group = group_of(device);
    const tenon_status status =
        group->plugin->cache->block_bytes(group->devices[0], layer_count, bytes, error);
    TENON_TRY(group_note(group, 0, status, error));
    *bytes *= group->backend->info.is_host ? group->plan.rank_count : 1;
    return TENON_OK;
}

typedef struct create_job {
    const tenon_cache_args *args;
    group_cache *made;
} create_job;

static tenon_status create_on_rank(const rank_view *rank, const void *argument, tenon_error *error)
{
    const create_job *job = argument;
    tenon_cache_args own = *job->args;
    const head_array scales = {own.layer_count, sizeof(float)};
    const head_array offsets = {own.layer_count, rank->group->plan.head_size * sizeof(float)};
    float *room = malloc(SIDES * own_bytes(rank, scales) + own_bytes(rank, offsets));
    if (!room)
        return FAIL_NO_MEMORY(error, "a rank's KV scales");

    const float **arrays[] = {&own.key_scales, &own.value_scales, &own.key_offsets};
    for (size_t i = 0; i < ARRAY_LENGTH(arrays); i++) {
        if (!*arrays[i])
            continue;
        float *taken = room + i * own_bytes(rank, scales) / sizeof(float);
        take_heads(rank, i < SIDES ? scales : offsets, taken, *arrays[i]);
        *arrays[i] = taken;
    }
    tenon_cache *made = NULL;
    const tenon_status status = rank->ops->cache->create(rank->device, &own, &made, error);
    if (status == TENON_OK)
        job->made->of[rank->index] = made;
    free(room);
    return status;
}

static void destroy(tenon_device *device, tenon_cache *cache)
{
    rank_group *group = group_of(device);
    group_cache *self = (group_cache *)cache;
    const uint32_t count = self && group_can_release(group) ? group->plan.rank_count : 0;
    for (uint32_t rank = 0; rank < count; rank++) {
        group->plugin->cache->destroy(group->devices[rank], self->of[rank]);
        group->plugin->device->transfer_free(group->devices[rank], self->staging[rank]);
    }
    free(self);
}

static tenon_status create(tenon_device *device, const tenon_cache_args *args, tenon_cache **cache,
                           tenon_error *error)
{
    group_cache *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY(error, "the cache");
    made->layer_count = args->layer_count;
    const tenon_status status =
        group_run(group_of(device), create_on_rank, &(create_job){args, made}, error);
    if (status == TENON_OK)
        *cache = (tenon_cache *)made;
    else
        destroy(device, (tenon_cache *)made);
    return status;
}

static tenon_status write_on_rank(const rank_view *rank, const void *job, tenon_error *error)
{
    tenon_write_args own = *(const tenon_write_args *)job;
    own.cache = cache_on(own.cache, rank->index);
    own.qkv = activation_on(own.qkv, rank->index);
    own.query_norm = weight_on(own.query_norm, rank->index);
    own.key_norm = weight_on(own.key_norm, rank->index);
    return rank->ops->cache->write(rank->device, &own, error);
}

static tenon_status write_rows(tenon_device *device, const tenon_write_args *args,
                               tenon_error *error)
{
    return group_run(group_of(device), write_on_rank, args, error);
}

/* ---- Moving blocks ---- */

typedef struct move_job {
    group_cache *cache;
    const uint32_t *blocks;
    uint32_t count;
    const uint32_t *targets; /* one of these three */
    const uint8_t *imported;
    uint8_t *exported;
} move_job;

static tenon_status copy_on_rank(const rank_view *rank, const void *argument, tenon_error *error)
{
    const move_job *job = argument;
    return rank->ops->cache->copy_blocks(rank->device, job->cache->of[rank->index], job->blocks,
                                         job->targets, job->count, error);
}

static tenon_status copy_blocks(tenon_device *device, tenon_cache *cache, const uint32_t *sources,
                                const uint32_t *targets, uint32_t count, tenon_error *error)
{
    const move_job job = {(group_cache *)cache, sources, count, .targets = targets};
    return group_run(group_of(device), copy_on_rank, &job, error);
}

static head_array blocks_array(const rank_view *rank, const group_cache *cache, size_t count)
{
    const tenon_requirements *needs = &rank->group->requirements;
    return (head_array){count * cache->layer_count * SIDES,
                        dtype_bytes(needs->cache_dtype) * needs->block_size * needs->head_size};
}

/* The portable layout interleaves the ranks' heads, so they pass through memory of their own. */
static tenon_status stage_blocks(const rank_view *rank, const move_job *job, split_span blocks,
                                 tenon_error *error)
{
    const tenon_cache_ops *ops = rank->ops->cache;
    tenon_cache *own = job->cache->of[rank->index];
    void *staging = job->cache->staging[rank->index];
    const head_array before = blocks_array(rank, job->cache, blocks.first);
    const head_array moved = blocks_array(rank, job->cache, blocks.count);
    const size_t start = before.planes * rank->group->plan.kv_heads * before.head_bytes;
    const uint32_t *numbers = job->blocks + blocks.first;
    if (job->imported) {
        take_heads(rank, moved, staging, job->imported + start);
        TENON_TRY(ops->import_blocks(rank->device, own, numbers, blocks.count, staging, error));
    } else {
        TENON_TRY(ops->export_blocks(rank->device, own, numbers, blocks.count, staging, error));
    }
    uint64_t mark = 0;
    TENON_TRY(rank->ops->device->mark(rank->device, &mark, error));
    TENON_TRY(rank->ops->device->wait(rank->device, mark,
                                      rank->group->backend->settings.step_timeout * 1000, error));
    if (job->exported)
        put_heads(rank, moved, job->exported + start, staging);
    return TENON_OK;
}

static tenon_status move_on_rank(const rank_view *rank, const void *argument, tenon_error *error)
{
    const move_job *job = argument;
    if (job->exported && !split_owns_kv_heads(&rank->group->plan, rank->index))
        return TENON_OK;
    const size_t bytes = own_bytes(rank, blocks_array(rank, job->cache, 1));
    const uint32_t at_once = (uint32_t)MAX(STAGING_BYTES / bytes, 1);
    if (!job->cache->staging[rank->index]) {
        void *staging = NULL;
        const tenon_status status =
            rank->ops->device->transfer_alloc(rank->device, at_once * bytes, &staging, error);
        if (status == TENON_ERROR_NO_MEMORY)
            text_append(error->message, sizeof error->message,
                        "; swapped blocks pass through it: lower swap_space, or set "
                        "preemption_mode to recompute");
        TENON_TRY(status);
        job->cache->staging[rank->index] = staging;
    }
    for (uint32_t first = 0; first < job->count; first += at_once)
        TENON_TRY(
            stage_blocks(rank, job, (split_span){first, MIN(at_once, job->count - first)}, error));
    return TENON_OK;
}

static tenon_status export_blocks(tenon_device *device, const tenon_cache *cache,
                                  const uint32_t *blocks, uint32_t count, void *transfer,
                                  tenon_error *error)
{
    const move_job job = {(group_cache *)cache, blocks, count, .exported = transfer};
    TENON_TRY(group_finish(group_of(device), error));
    return group_run(group_of(device), move_on_rank, &job, error);
}

static tenon_status import_blocks(tenon_device *device, tenon_cache *cache, const uint32_t *blocks,
                                  uint32_t count, const void *transfer, tenon_error *error)
{
    const move_job job = {(group_cache *)cache, blocks, count, .imported = transfer};
    TENON_TRY(group_finish(group_of(device), error));
    return group_run(group_of(device), move_on_rank, &job, error);
}

/* ---- Statistics ---- */

typedef struct statistics_job {
    const group_cache *cache;
    const tenon_cache_statistics *whole;
} statistics_job;

static tenon_status count_on_rank(const rank_view *rank, const void *argument, tenon_error *error)
{
    const statistics_job *job = argument;
    if (!split_owns_kv_heads(&rank->group->plan, rank->index))
        return TENON_OK;
    const head_array counts = {job->cache->layer_count, sizeof(uint64_t)};
    const head_array maxima = {job->cache->layer_count, sizeof(float)};
    const size_t heads = own_bytes(rank, counts) / sizeof(uint64_t);
    uint64_t *room = calloc(SIDES * heads, sizeof(uint64_t) + sizeof(float));
    if (!room)
        return FAIL_NO_MEMORY(error, "a rank's cache statistics");
    const tenon_cache_statistics own = {
        .size = sizeof own,
        .key_saturations = room,
        .value_saturations = room + heads,
        .key_maxima = (float *)(room + SIDES * heads),
        .value_maxima = (float *)(room + SIDES * heads) + heads,
    };
    const tenon_status status =
        rank->ops->cache->statistics(rank->device, job->cache->of[rank->index], &own, error);
    put_heads(rank, counts, job->whole->key_saturations, own.key_saturations);
    put_heads(rank, counts, job->whole->value_saturations, own.value_saturations);
    put_heads(rank, maxima, job->whole->key_maxima, own.key_maxima);
    put_heads(rank, maxima, job->whole->value_maxima, own.value_maxima);
    free(room);
    return status;
}

static tenon_status statistics(tenon_device *device, const tenon_cache *cache,
                               const tenon_cache_statistics *whole, tenon_error *error)
{
    const statistics_job job = {(const group_cache *)cache, whole};
    TENON_TRY(group_finish(group_of(device), error));
    return group_run(group_of(device), count_on_rank, &job, error);
}

const tenon_cache_ops group_cache_ops = {
    .size = sizeof group_cache_ops,
    .block_bytes = block_bytes,
    .create = create,
    .destroy = destroy,
    .write = write_rows,
    .copy_blocks = copy_blocks,
    .export_blocks = export_blocks,
    .import_blocks = import_blocks,
    .statistics = statistics,
};
