/* The paged cache, kept in the portable layout, and attention over it. */
#include "example.h"

#include <math.h>
#include <string.h>

typedef enum cache_side {
    KEYS,
    VALUES,
    SIDES,
} cache_side;

typedef struct head_statistics {
    float maxima[SIDES];
    uint64_t saturations[SIDES];
} head_statistics;

struct tenon_cache {
    size_t layer_count, block_floats;
    float *blocks;           /* [block][layer][side][kv_heads][block_size][head_size] */
    head_statistics heads[]; /* [layer][kv_heads] */
};

/* One KV head of one layer, as one sequence sees it. */
typedef struct head_view {
    const tenon_device *device;
    const tenon_cache *cache;
    size_t layer, head;
    const uint32_t *table;
} head_view;

static float *vector_at(const head_view *view, cache_side side, size_t position)
{
    const tenon_device *d = view->device;
    const size_t block = view->table[position / d->block_size];
    const size_t panel = (view->layer * SIDES + side) * d->kv_heads + view->head;
    return view->cache->blocks + block * view->cache->block_floats +
           (panel * d->block_size + position % d->block_size) * d->head_size;
}

/* ---- Blocks ---- */

static size_t floats_in_block(const tenon_device *device, size_t layer_count)
{
    return layer_count * SIDES * device->kv_heads * device->block_size * device->head_size;
}

static tenon_status block_bytes(tenon_device *device, uint32_t layer_count, uint64_t *bytes,
                                tenon_error *error)
{
    (void)error;
    *bytes = floats_in_block(device, layer_count) * sizeof(float);
    return TENON_OK;
}

static tenon_status create(tenon_device *device, const tenon_cache_args *args, tenon_cache **cache,
                           tenon_error *error)
{
    const size_t head_bytes = args->layer_count * device->kv_heads * sizeof(head_statistics);
    tenon_cache *made = example_alloc(device, sizeof *made + head_bytes, error);
    if (!made)
        return TENON_ERROR_NO_MEMORY;
    made->layer_count = args->layer_count;
    made->block_floats = floats_in_block(device, args->layer_count);
    made->blocks =
        example_alloc(device, args->block_count * made->block_floats * sizeof(float), error);
    if (!made->blocks) {
        example_free(device, made);
        return TENON_ERROR_NO_MEMORY;
    }
    *cache = made;
    return TENON_OK;
}

static void destroy(tenon_device *device, tenon_cache *cache)
{
    if (cache)
        example_free(device, cache->blocks);
    example_free(device, cache);
}

static void copy_block(const tenon_cache *cache, float *to, size_t target, const float *from,
                       size_t source)
{
    const size_t floats = cache->block_floats;
    memcpy(to + target * floats, from + source * floats, floats * sizeof(float));
}

static tenon_status copy_blocks(tenon_device *device, tenon_cache *cache, const uint32_t *sources,
                                const uint32_t *targets, uint32_t count, tenon_error *error)
{
    (void)device, (void)error;
    for (size_t i = 0; i < count; i++)
        copy_block(cache, cache->blocks, targets[i], cache->blocks, sources[i]);
    return TENON_OK;
}

static tenon_status export_blocks(tenon_device *device, const tenon_cache *cache,
                                  const uint32_t *blocks, uint32_t count, void *transfer,
                                  tenon_error *error)
{
    (void)device, (void)error;
    for (size_t i = 0; i < count; i++)
        copy_block(cache, transfer, i, cache->blocks, blocks[i]);
    return TENON_OK;
}

static tenon_status import_blocks(tenon_device *device, tenon_cache *cache, const uint32_t *blocks,
                                  uint32_t count, const void *transfer, tenon_error *error)
{
    (void)device, (void)error;
    for (size_t i = 0; i < count; i++)
        copy_block(cache, cache->blocks, blocks[i], transfer, i);
    return TENON_OK;
}

/* ---- Writing ---- */

static void rotate(const tenon_device *device, float *head, uint32_t position)
{
    const size_t half = device->head_size / 2;
    for (size_t i = 0; device->work.rope_frequencies && i < half; i++) {
        const double angle = (double)position * device->work.rope_frequencies[i];
        const double first = head[i], second = head[half + i];
        head[i] = (float)(device->rope_scale * (first * cos(angle) - second * sin(angle)));
        head[half + i] = (float)(device->rope_scale * (second * cos(angle) + first * sin(angle)));
    }
}

static void store(const head_view *view, cache_side side, size_t position, const float *values,
                  head_statistics *seen)
{
    float *stored = vector_at(view, side, position);
    for (size_t i = 0; i < view->device->head_size; i++) {
        stored[i] = values[i];
        seen->maxima[side] = fmaxf(seen->maxima[side], fabsf(values[i]));
        seen->saturations[side] += isinf(values[i]) != 0;
    }
}

static tenon_status write_rows(tenon_device *device, const tenon_write_args *args,
                               tenon_error *error)
{
    (void)error;
    const size_t size = device->head_size, kv_heads = device->kv_heads;
    for (size_t r = 0; r < device->row_count; r++) {
        const step_row *row = &device->work.rows[r];
        float *heads = args->qkv->values + r * args->qkv->width;
        for (size_t h = 0; h < device->query_heads + kv_heads; h++)
            rotate(device, heads + h * size, row->position);

        for (size_t h = 0; h < kv_heads; h++) {
            const head_view view = {device, args->cache, args->layer, h, row->blocks};
            head_statistics *seen = &args->cache->heads[args->layer * kv_heads + h];
            const float *key = heads + (device->query_heads + h) * size;
            store(&view, KEYS, row->position, key, seen);
            store(&view, VALUES, row->position, key + kv_heads * size, seen);
        }
    }
    return TENON_OK;
}

static tenon_status report(tenon_device *device, const tenon_cache *cache,
                           const tenon_cache_statistics *statistics, tenon_error *error)
{
    (void)error;
    for (size_t i = 0; i < cache->layer_count * device->kv_heads; i++) {
        statistics->key_maxima[i] = cache->heads[i].maxima[KEYS];
        statistics->value_maxima[i] = cache->heads[i].maxima[VALUES];
        statistics->key_saturations[i] = cache->heads[i].saturations[KEYS];
        statistics->value_saturations[i] = cache->heads[i].saturations[VALUES];
    }
    return TENON_OK;
}

const tenon_cache_ops example_cache_ops = {
    .size = sizeof example_cache_ops,
    .block_bytes = block_bytes,
    .create = create,
    .destroy = destroy,
    .write = write_rows,
    .copy_blocks = copy_blocks,
    .export_blocks = export_blocks,
    .import_blocks = import_blocks,
    .statistics = report,
};

/* ---- Attention ---- */

static void attend(const head_view *view, size_t length, const float *query, double scale,
                   float *output)
{
    const size_t size = view->device->head_size;
    double *scores = view->device->work.scores, best = -INFINITY, total = 0;
    for (size_t t = 0; t < length; t++) {
        const float *key = vector_at(view, KEYS, t);
        scores[t] = 0;
        for (size_t i = 0; i < size; i++)
            scores[t] += scale * query[i] * key[i];
        best = fmax(best, scores[t]);
    }
    for (size_t t = 0; t < length; t++)
        total += scores[t] = exp(scores[t] - best);

    for (size_t i = 0; i < size; i++) {
        double sum = 0;
        for (size_t t = 0; t < length; t++)
            sum += scores[t] * vector_at(view, VALUES, t)[i];
        output[i] = (float)(sum / total);
    }
}

static tenon_status run_attention(tenon_device *device, const tenon_attention_args *args,
                                  tenon_error *error)
{
    (void)error;
    const size_t size = device->head_size, group = device->query_heads / device->kv_heads;
    for (size_t r = 0; r < device->row_count; r++) {
        const step_row *row = &device->work.rows[r];
        for (size_t h = 0; h < device->query_heads; h++) {
            const head_view view = {device, args->cache, args->layer, h / group, row->blocks};
            attend(&view, row->position + 1, args->qkv->values + r * args->qkv->width + h * size,
                   args->scale, args->output->values + r * args->output->width + h * size);
        }
    }
    return TENON_OK;
}

const tenon_attention_ops example_attention_ops = {
    .size = sizeof example_attention_ops,
    .run = run_attention,
};
