#include "cache.h"

#include "activation.h"
#include "number.h"
#include "step.h"

tenon_status cache_block_bytes(tenon_device *device, uint32_t layer_count, uint64_t *bytes,
                               tenon_error *error)
{
    TENON_TRY(device_check_reserved(device, error));
    const tenon_requirements *requirements = &device->requirements;
    *bytes = (uint64_t)layer_count * device->shape.kv_heads * CACHE_SIDES *
             requirements->block_size *
             number_bytes(requirements->cache_dtype, requirements->head_size);
    return TENON_OK;
}

static tenon_status set_scales(tenon_cache *cache, const tenon_cache_args *args, tenon_error *error)
{
    const float *const scales[CACHE_SIDES] = {args->key_scales, args->value_scales};
    for (size_t i = 0; i < (size_t)cache->layer_count * cache->kv_heads; i++) {
        for (size_t side = 0; side < CACHE_SIDES; side++) {
            const float scale = scales[side] && number_is_fp8(cache->dtype) ? scales[side][i] : 1;
            if (!isfinite(scale) || scale <= 0)
                return TENON_FAIL(error, TENON_ERROR_INVALID,
                                  "layer %zu has a KV scale of %g: it must be finite and positive",
                                  i / cache->kv_heads, scale);
            cache->heads[i * CACHE_SIDES + side].scale = scale;
        }
    }
    return TENON_OK;
}

static tenon_status set_key_offsets(tenon_cache *cache, const tenon_cache_args *args,
                                    size_t head_size, tenon_error *error)
{
    if (!args->key_offsets)
        return TENON_OK;
    const size_t layer_size = cache->kv_heads * head_size, count = cache->layer_count * layer_size;
    cache->key_offsets = calloc(MAX(count, 1), sizeof(float));
    if (!cache->key_offsets)
        return FAIL_OUT_OF_MEMORY(error, "the key offsets");
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(args->key_offsets[i]))
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "layer %zu has a key offset of %g: it must be finite", i / layer_size,
                              args->key_offsets[i]);
        cache->key_offsets[i] = args->key_offsets[i];
    }
    return TENON_OK;
}

tenon_status cache_create(tenon_device *device, const tenon_cache_args *args, tenon_cache **cache,
                          tenon_error *error)
{
    TENON_TRY(device_check_reserved(device, error));
    const tenon_requirements *requirements = &device->requirements;
    const size_t head_count = (size_t)args->layer_count * device->shape.kv_heads * CACHE_SIDES;
    const size_t panel_bytes =
        number_bytes(requirements->cache_dtype, (size_t)PANEL_WIDTH * requirements->head_size);
    /* The spare tile lets the last values be read in whole vectors. */
    const size_t places = (size_t)args->block_count * requirements->block_size;
    const size_t tile_count = round_up(places, PANEL_WIDTH) / PANEL_WIDTH + 1;

    tenon_cache *created = malloc(sizeof *created);
    if (!created)
        return FAIL_OUT_OF_MEMORY(error, "the KV cache");
    *created = (tenon_cache){
        .dtype = requirements->cache_dtype,
        .layer_count = args->layer_count,
        .block_count = args->block_count,
        .kv_heads = device->shape.kv_heads,
        .panel_bytes = panel_bytes,
        .tile_bytes = size_product(head_count, panel_bytes),
        .heads = calloc(MAX(head_count, 1), sizeof(cache_head)),
    };
    const bool allocated =
        created->heads &&
        region_map(&created->memory, size_product(tile_count, created->tile_bytes));
    device->promised_bytes += created->memory.bytes;
    tenon_status status;
    if (allocated)
        status = set_scales(created, args, error);
    else
        status = FAIL_OUT_OF_MEMORY(error, "the KV cache");
    if (status == TENON_OK)
        status = set_key_offsets(created, args, requirements->head_size, error);
    if (status != TENON_OK) {
        cache_destroy(device, created);
        return status;
    }
    region_prefer_huge_pages(&created->memory);
    *cache = created;
    return TENON_OK;
}

void cache_destroy(tenon_device *device, tenon_cache *cache)
{
    if (!cache)
        return;
    device->promised_bytes -= cache->memory.bytes;
    region_unmap(&cache->memory);
    free(cache->heads);
    free(cache->key_offsets);
    free(cache);
}

tenon_status cache_check_blocks(const tenon_cache *cache, const uint32_t *blocks, uint32_t count,
                                tenon_error *error)
{
    for (uint32_t i = 0; i < count; i++)
        if (blocks[i] >= cache->block_count)
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "block %u is outside a cache of %u blocks", blocks[i],
                              cache->block_count);
    return TENON_OK;
}

tenon_status cache_check_step(const tenon_device *device, const tenon_cache *cache, uint32_t layer,
                              const tenon_activation *qkv, tenon_error *error)
{
    TENON_TRY(step_check_planned(device, error));
    if (layer >= cache->layer_count)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "layer %u is outside a cache of %u layers",
                          layer, cache->layer_count);
    TENON_TRY(cache_check_blocks(cache, &device->step->highest_block, 1, error));
    const uint32_t heads = device->shape.query_heads + CACHE_SIDES * device->shape.kv_heads;
    return activation_check(qkv, "qkv", device->step->row_count,
                            heads * device->requirements.head_size, error);
}

tenon_status cache_statistics(tenon_device *device, const tenon_cache *cache,
                              const tenon_cache_statistics *statistics, tenon_error *error)
{
    (void)device;
    (void)error;
    for (size_t i = 0; i < (size_t)cache->layer_count * cache->kv_heads; i++) {
        const cache_head *sides = &cache->heads[i * CACHE_SIDES];
        statistics->key_maxima[i] = float_from_bits(sides[CACHE_KEYS].maximum_bits);
        statistics->value_maxima[i] = float_from_bits(sides[CACHE_VALUES].maximum_bits);
        statistics->key_saturations[i] = sides[CACHE_KEYS].saturations;
        statistics->value_saturations[i] = sides[CACHE_VALUES].saturations;
    }
    return TENON_OK;
}
