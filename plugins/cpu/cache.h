/* The KV cache. A token's place is block * block_size + offset, and each PANEL_WIDTH places form
 * a tile, whatever the block size. The layout is [tile][layer][kv_head][K, V], where K is
 * [head_size][PANEL_WIDTH] and V is [PANEL_WIDTH][head_size]: both are panels as they lie. */
#ifndef TENON_CPU_CACHE_H
#define TENON_CPU_CACHE_H

#include "device.h"
#include "region.h"

#include <stdatomic.h>

typedef enum cache_side {
    CACHE_KEYS,
    CACHE_VALUES,
    CACHE_SIDES,
} cache_side;

/* The keys or the values of one head in one layer. */
typedef struct cache_head {
    float scale;
    _Atomic uint32_t maximum_bits; /* magnitudes order as their bits do */
    _Atomic uint64_t saturations;
} cache_head;

struct tenon_cache {
    tenon_dtype dtype;
    uint32_t layer_count, block_count, kv_heads;
    size_t panel_bytes, tile_bytes;
    cache_head *heads;  /* [layer][kv_head][K, V] */
    float *key_offsets; /* [layer][kv_head][head_size], or NULL */
    region memory;
};

static inline size_t cache_head_index(const tenon_cache *cache, size_t layer, size_t head,
                                      cache_side side)
{
    return (layer * cache->kv_heads + head) * CACHE_SIDES + side;
}

static inline uint8_t *cache_panel(const tenon_cache *cache, size_t head_index, size_t place)
{
    return cache->memory.base + place / PANEL_WIDTH * cache->tile_bytes +
           head_index * cache->panel_bytes;
}

/* Where a token's element lies within its panel. */
static inline size_t cache_element(cache_side side, size_t place, size_t element, size_t head_size)
{
    const size_t lane = place % PANEL_WIDTH;
    return side == CACHE_KEYS ? element * PANEL_WIDTH + lane : lane * head_size + element;
}

tenon_status cache_block_bytes(tenon_device *device, uint32_t layer_count, uint64_t *bytes,
                               tenon_error *error);
tenon_status cache_create(tenon_device *device, const tenon_cache_args *args, tenon_cache **cache,
                          tenon_error *error);
void cache_destroy(tenon_device *device, tenon_cache *cache);
tenon_status cache_write(tenon_device *device, const tenon_write_args *args, tenon_error *error);
tenon_status cache_copy_blocks(tenon_device *device, tenon_cache *cache, const uint32_t *sources,
                               const uint32_t *targets, uint32_t count, tenon_error *error);
tenon_status cache_export_blocks(tenon_device *device, const tenon_cache *cache,
                                 const uint32_t *blocks, uint32_t count, void *transfer,
                                 tenon_error *error);
tenon_status cache_import_blocks(tenon_device *device, tenon_cache *cache, const uint32_t *blocks,
                                 uint32_t count, const void *transfer, tenon_error *error);
tenon_status cache_statistics(tenon_device *device, const tenon_cache *cache,
                              const tenon_cache_statistics *statistics, tenon_error *error);

tenon_status cache_check_blocks(const tenon_cache *cache, const uint32_t *blocks, uint32_t count,
                                tenon_error *error);
/* Fails unless the planned step can use this layer of the cache with `qkv`. */
tenon_status cache_check_step(const tenon_device *device, const tenon_cache *cache, uint32_t layer,
                              const tenon_activation *qkv, tenon_error *error);

#endif
