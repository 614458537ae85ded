/* Copies blocks within the cache, and between it and the ABI's portable layout. */
#include "cache.h"
#include "number.h"

/* One token's keys or values for one head, in the cache or in the portable layout. */
typedef struct head_vector {
    uint8_t *first;
    size_t stride; /* in elements */
} head_vector;

static head_vector cached_vector(const tenon_device *device, const tenon_cache *cache,
                                 size_t head_index, size_t block, size_t offset)
{
    const size_t place = block * device->requirements.block_size + offset;
    const cache_side side = head_index % CACHE_SIDES;
    const size_t first = cache_element(side, place, 0, device->requirements.head_size);
    return (head_vector){cache_panel(cache, head_index, place) + number_bytes(cache->dtype, first),
                         side == CACHE_KEYS ? PANEL_WIDTH : 1};
}

static head_vector portable_vector(const tenon_device *device, const tenon_cache *cache,
                                   uint8_t *transfer, size_t head_index, size_t block,
                                   size_t offset)
{
    const size_t side = head_index % CACHE_SIDES, head = head_index / CACHE_SIDES % cache->kv_heads;
    const size_t layer = block * cache->layer_count + head_index / CACHE_SIDES / cache->kv_heads;
    const size_t token =
        ((layer * CACHE_SIDES + side) * cache->kv_heads + head) * device->requirements.block_size;
    const size_t first = (token + offset) * device->requirements.head_size;
    return (head_vector){transfer + number_bytes(cache->dtype, first), 1};
}

SPECIALIZED void copy_vector(tenon_dtype dtype, head_vector to, head_vector from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        number_store_code(dtype, to.first, i * to.stride,
                          number_load_code(dtype, from.first, i * from.stride));
}

/* A side without a list of blocks is `transfer`. */
typedef struct move_job {
    const tenon_device *device;
    const tenon_cache *cache;
    const uint32_t *sources, *targets;
    uint8_t *transfer;
} move_job;

static head_vector moved_vector(const move_job *job, const uint32_t *blocks, size_t head_index,
                                size_t index, size_t offset)
{
    if (blocks)
        return cached_vector(job->device, job->cache, head_index, blocks[index], offset);
    return portable_vector(job->device, job->cache, job->transfer, head_index, index, offset);
}

static void move_block(const void *argument, uint32_t task, uint32_t thread)
{
    (void)thread;
    const move_job *job = argument;
    const tenon_cache *cache = job->cache;
    const tenon_requirements *requirements = &job->device->requirements;
    for (size_t head = 0; head < (size_t)cache->layer_count * cache->kv_heads * CACHE_SIDES;
         head++) {
        for (size_t offset = 0; offset < requirements->block_size; offset++) {
            const head_vector from = moved_vector(job, job->sources, head, task, offset);
            const head_vector to = moved_vector(job, job->targets, head, task, offset);
            FOR_FLOAT_DTYPE(cache->dtype, copy_vector, to, from, requirements->head_size);
        }
    }
}

static tenon_status move_blocks(const move_job *job, uint32_t count, tenon_error *error)
{
    if (job->sources)
        TENON_TRY(cache_check_blocks(job->cache, job->sources, count, error));
    if (job->targets)
        TENON_TRY(cache_check_blocks(job->cache, job->targets, count, error));
    pool_run(job->device->pool, move_block, job, count);
    return TENON_OK;
}

tenon_status cache_copy_blocks(tenon_device *device, tenon_cache *cache, const uint32_t *sources,
                               const uint32_t *targets, uint32_t count, tenon_error *error)
{
    return move_blocks(&(move_job){device, cache, sources, targets, NULL}, count, error);
}

tenon_status cache_export_blocks(tenon_device *device, const tenon_cache *cache,
                                 const uint32_t *blocks, uint32_t count, void *transfer,
                                 tenon_error *error)
{
    return move_blocks(&(move_job){device, cache, blocks, NULL, transfer}, count, error);
}

tenon_status cache_import_blocks(tenon_device *device, tenon_cache *cache, const uint32_t *blocks,
                                 uint32_t count, const void *transfer, tenon_error *error)
{
    return move_blocks(&(move_job){device, cache, NULL, blocks, (uint8_t *)transfer}, count, error);
}
