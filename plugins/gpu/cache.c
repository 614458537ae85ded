#include "cache.h"

#include "activation.h"
#include "tables.h"
#include "upload.h"
#include "weight.h"

#include <stdlib.h>
#include <string.h>

static uint32_t row_bytes(const workspace *work)
{
    return work->head_size * (uint32_t)element_bytes(work->cache_dtype);
}

static tenon_status block_bytes(tenon_device *device, uint32_t layer_count, uint64_t *bytes,
                                tenon_error *error)
{
    const workspace *work = &device->work;
    TENON_TRY(device_require_shape(device, error));
    *bytes = 2ULL * layer_count * work->shape.kv_heads * work->limits.block_size * row_bytes(work);
    return TENON_OK;
}

/* In the cache's arrays of [layer_count][K, V][kv_heads]. */
static size_t head_index(const tenon_device *device, uint32_t layer, bool is_value, uint32_t head)
{
    return ((size_t)layer * 2 + is_value) * device->work.shape.kv_heads + head;
}

static tenon_status write_scales(tenon_device *device, tenon_cache *cache,
                                 const tenon_cache_args *args, tenon_error *error)
{
    const uint32_t heads = device->work.shape.kv_heads;
    const size_t bytes = head_index(device, args->layer_count, false, 0) * sizeof(float);
    const bool is_scaled = element_bytes(device->work.cache_dtype) == 1;
    uint8_t *message = NULL;
    TENON_TRY(staging_begin(&device->work.staging, &device->gpu, bytes, &message, error));
    for (int is_value = 0; is_value < 2; is_value++) {
        const float *given = is_value ? args->value_scales : args->key_scales;
        for (uint32_t i = 0; i < args->layer_count * heads; i++)
            ((float *)message)[head_index(device, i / heads, is_value, i % heads)] =
                given && is_scaled ? given[i] : 1;
    }
    return staging_send(&device->work.staging, &device->gpu, cache->scales, bytes, error);
}

static tenon_status allocate(tenon_device *device, tenon_cache *cache, const tenon_cache_args *args,
                             tenon_error *error)
{
    const gpu_context *gpu = &device->gpu;
    const char *purpose = "the KV cache";
    const size_t heads = head_index(device, args->layer_count, false, 0);
    cache->layer_count = args->layer_count;
    cache->block_count = args->block_count;
    TENON_TRY(block_bytes(device, 1, &cache->block_bytes, error));
    TENON_TRY(gpu_allocate(gpu, &cache->scales, heads * sizeof(float), purpose, error));
    TENON_TRY(gpu_allocate(gpu, &cache->maxima, heads * sizeof(uint32_t), purpose, error));
    TENON_TRY(gpu_allocate(gpu, &cache->saturations, heads * sizeof(uint64_t), purpose, error));
    TENON_TRY(gpu_allocate(gpu, &cache->pool,
                           cache->block_bytes * args->block_count * args->layer_count, purpose,
                           error));
    if (args->key_offsets) {
        const size_t bytes = heads / 2 * device->work.head_size * sizeof(float);
        TENON_TRY(gpu_allocate(gpu, &cache->key_offsets, bytes, purpose, error));
        TENON_TRY(gpu_write(gpu, cache->key_offsets, args->key_offsets, bytes, error));
    }
    return write_scales(device, cache, args, error);
}

static void destroy(tenon_device *device, tenon_cache *cache)
{
    if (!cache)
        return;
    gpu_free(&device->gpu, cache->pool);
    gpu_free(&device->gpu, cache->scales);
    gpu_free(&device->gpu, cache->maxima);
    gpu_free(&device->gpu, cache->saturations);
    gpu_free(&device->gpu, cache->key_offsets);
    free(cache);
}

static tenon_status create(tenon_device *device, const tenon_cache_args *args,
                           tenon_cache **created, tenon_error *error)
{
    tenon_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return FAIL_NO_HOST_MEMORY(error);
    const tenon_status status = allocate(device, cache, args, error);
    if (status != TENON_OK) {
        destroy(device, cache);
        return status;
    }
    *created = cache;
    return TENON_OK;
}

static tenon_status check_block(const tenon_cache *cache, uint32_t block, tenon_error *error)
{
    if (block >= cache->block_count)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "block %u is beyond the cache's %u", block,
                          cache->block_count);
    return TENON_OK;
}

tenon_status cache_find_layer(tenon_device *device, const tenon_cache *cache, uint32_t layer,
                              cache_layer *found, tenon_error *error)
{
    TENON_TRY(device_require_step(device, error));
    TENON_TRY(check_block(cache, device->step.block_bound - 1, error));
    if (layer >= cache->layer_count)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "layer %u is beyond the cache's %u", layer,
                          cache->layer_count);
    *found = (cache_layer){
        .tiles = cache->pool + cache->block_bytes * cache->block_count * layer,
        .scales = cache->scales + head_index(device, layer, false, 0),
        .kv_heads = device->work.shape.kv_heads,
    };
    return TENON_OK;
}

static tenon_status write_rows(tenon_device *device, const tenon_write_args *args,
                               tenon_error *error)
{
    const workspace *work = &device->work;
    const uint32_t heads = work->shape.query_heads + 2 * work->shape.kv_heads;
    const uint32_t rows = device->step.size.rows;
    write_params params = {
        .rows = device->lists.rows,
        .qkv = args->qkv->data,
        .maxima = args->cache->maxima + head_index(device, args->layer, false, 0),
        .saturations = args->cache->saturations + head_index(device, args->layer, false, 0),
        .query_heads = work->shape.query_heads,
        .head_size = work->head_size,
        .rope_scale = work->shape.rope_scale,
        .norm_epsilon = args->norm_epsilon,
        .dtype = work->dtype,
        .cache_dtype = work->cache_dtype,
    };
    TENON_TRY(cache_find_layer(device, args->cache, args->layer, &params.cache, error));
    if (args->cache->key_offsets)
        params.key_offsets =
            args->cache->key_offsets + (size_t)args->layer * work->shape.kv_heads * work->head_size;
    TENON_TRY(
        activation_check(args->qkv, "qkv", work->dtype, rows, heads * work->head_size, error));
    TENON_TRY(weight_as_gains(args->query_norm, work->head_size, &params.query_norm, error));
    TENON_TRY(weight_as_gains(args->key_norm, work->head_size, &params.key_norm, error));
    return device_write_cache(device, &params, error);
}

/* `params` says what to do; this adds the cache and the lists of blocks. */
static tenon_status move_blocks(tenon_device *device, const tenon_cache *cache, gpu_kernel kernel,
                                block_move_params params, uint32_t count, tenon_error *error)
{
    gpu_staging *staging = &device->work.staging;
    const size_t list_bytes = count * sizeof(uint32_t);
    if (count == 0)
        return TENON_OK;
    if (2 * list_bytes > INBOX_BYTES)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "%u blocks are too many for one call", count);
    const uint32_t *targets = params.targets ? params.targets : params.blocks;
    for (uint32_t i = 0; i < count; i++)
        TENON_TRY(check_block(cache, larger(params.blocks[i], targets[i]), error));

    uint8_t *message = NULL;
    TENON_TRY(staging_begin(staging, &device->gpu, 2 * list_bytes, &message, error));
    memcpy(message, params.blocks, list_bytes);
    memcpy(message + list_bytes, targets, list_bytes);
    TENON_TRY(staging_send(staging, &device->gpu, staging->inbox, 2 * list_bytes, error));

    params.blocks = (const uint32_t *)staging->inbox;
    params.targets = params.blocks + count;
    params.pool = cache->pool;
    params.block_bytes = cache->block_bytes;
    params.layer_bytes = cache->block_bytes * cache->block_count;
    params.layer_count = cache->layer_count;
    params.kv_heads = device->work.shape.kv_heads;
    params.block_size = device->work.limits.block_size;
    params.head_size = device->work.head_size;
    params.row_bytes = row_bytes(&device->work);
    const launch move = {kernel, .blocks = count, .blocks_y = cache->layer_count, .threads = 256,
                         .params = &params};
    return gpu_launch(&device->gpu, &move, error);
}

static tenon_status copy_blocks(tenon_device *device, tenon_cache *cache, const uint32_t *sources,
                                const uint32_t *targets, uint32_t count, tenon_error *error)
{
    const block_move_params params = {.blocks = sources, .targets = targets};
    return move_blocks(device, cache, device->kernels.copy_blocks, params, count, error);
}

static tenon_status export_blocks(tenon_device *device, const tenon_cache *cache,
                                  const uint32_t *blocks, uint32_t count, void *transfer,
                                  tenon_error *error)
{
    const block_move_params params = {.blocks = blocks, .portable = transfer};
    return move_blocks(device, cache, device->kernels.transfer_blocks, params, count, error);
}

static tenon_status import_blocks(tenon_device *device, tenon_cache *cache, const uint32_t *blocks,
                                  uint32_t count, const void *transfer, tenon_error *error)
{
    const block_move_params params = {
        .blocks = blocks, .portable = (void *)transfer, .is_import = true};
    return move_blocks(device, cache, device->kernels.transfer_blocks, params, count, error);
}

/* Reads an array of [layer_count][K, V][kv_heads] into one for the keys and one for the values. */
static tenon_status read_by_head(tenon_device *device, const tenon_cache *cache, const void *array,
                                 size_t item_bytes, void *keys, void *values, tenon_error *error)
{
    const size_t run = device->work.shape.kv_heads * item_bytes;
    const size_t bytes = 2 * run * cache->layer_count;
    uint8_t *both = NULL;
    TENON_TRY(staging_begin(&device->work.staging, &device->gpu, bytes, &both, error));
    TENON_TRY(gpu_read(&device->gpu, both, array, bytes, error));
    for (size_t layer = 0; layer < cache->layer_count; layer++) {
        memcpy((uint8_t *)keys + layer * run, both + 2 * layer * run, run);
        memcpy((uint8_t *)values + layer * run, both + (2 * layer + 1) * run, run);
    }
    return TENON_OK;
}

static tenon_status statistics(tenon_device *device, const tenon_cache *cache,
                               const tenon_cache_statistics *into, tenon_error *error)
{
    TENON_TRY(read_by_head(device, cache, cache->maxima, sizeof(float), into->key_maxima,
                           into->value_maxima, error));
    return read_by_head(device, cache, cache->saturations, sizeof(uint64_t), into->key_saturations,
                        into->value_saturations, error);
}

const tenon_cache_ops gpu_cache_ops = {
    .size = sizeof gpu_cache_ops,
    .block_bytes = block_bytes,
    .create = create,
    .destroy = destroy,
    .write = write_rows,
    .copy_blocks = copy_blocks,
    .export_blocks = export_blocks,
    .import_blocks = import_blocks,
    .statistics = statistics,
};
