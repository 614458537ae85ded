#include "cli/scales/key_tally.h"

#include "base/dtype.h"
#include "checkpoint/kv_scales.h"
#include "engine/engine.h"
#include "model/needs.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

static tenon_status create_elements(key_tally *self, const model_config *config, tenon_error *error)
{
    const size_t count = (size_t)config->layer_count * config->kv_heads * config->head_size;
    self->elements = calloc(count, sizeof *self->elements);
    if (!self->elements)
        return FAIL_NO_MEMORY(error, "the keys' means");
    for (size_t i = 0; i < count; i++)
        self->elements[i] = (key_element){.lowest = INFINITY, .highest = -INFINITY};
    return TENON_OK;
}

static void add_value(key_element *element, double value, double reach)
{
    element->sum += value;
    element->lowest = fmin(element->lowest, value);
    element->highest = fmax(element->highest, value);
    element->reach = fmax(element->reach, reach);
}

/* Rotation can turn the whole length of a pair into either of its elements. */
static void add_key(key_element *head, const tenon_shape *shape, const void *block, size_t start)
{
    const tenon_dtype dtype = shape->requirements->cache_dtype;
    const size_t half = shape->requirements->head_size / 2;
    for (size_t i = 0; i < half; i++) {
        const double first = dtype_load(dtype, block, start + i);
        const double second = dtype_load(dtype, block, start + half + i);
        const double length = sqrt(first * first + second * second);
        add_value(&head[i], first, shape->rope_frequencies ? length : fabs(first));
        add_value(&head[half + i], second, shape->rope_frequencies ? length : fabs(second));
    }
}

/* `block` is [layer][K, V][kv_heads][block_size][head_size]. */
static void add_block(key_tally *self, const tenon_engine *engine, const void *block,
                      uint32_t token_count)
{
    const model_config *config = &engine->description.config;
    for (size_t layer = 0; layer < config->layer_count; layer++) {
        for (size_t head = 0; head < config->kv_heads; head++) {
            const size_t plane = (layer * KV_SIDE_COUNT + KV_KEYS) * config->kv_heads + head;
            key_element *elements =
                self->elements + (layer * config->kv_heads + head) * config->head_size;
            for (size_t token = 0; token < token_count; token++)
                add_key(elements, &engine->shape, block,
                        (plane * engine->info.block_size + token) * config->head_size);
        }
    }
    self->token_count += token_count;
}

static tenon_status add_sequence(key_tally *self, const tenon_engine *engine, const sequence *owner,
                                 void *transfer, tenon_error *error)
{
    const tenon_backend *ops = engine->backend->ops;
    tenon_device *device = engine->backend->device;
    const uint32_t block_size = engine->info.block_size;
    for (uint32_t i = 0; i < blocks_for(owner->prompt_length, block_size); i++) {
        uint64_t mark = 0;
        TENON_TRY(ops->cache->export_blocks(device, engine->cache, &owner->blocks[i], 1, transfer,
                                            error));
        TENON_TRY(ops->device->mark(device, &mark, error));
        TENON_TRY(ops->device->wait(device, mark, engine_timeout_ms(engine), error));
        add_block(self, engine, transfer, MIN(block_size, owner->prompt_length - i * block_size));
    }
    return TENON_OK;
}

tenon_status key_tally_add_prompt(key_tally *self, tenon_engine *engine, tenon_error *error)
{
    const model_config *config = &engine->description.config;
    if (!self->elements)
        TENON_TRY(create_elements(self, config, error));

    const backend_device *backend = engine->backend;
    const uint64_t block_bytes =
        engine->info.block_size *
        model_cache_bytes_per_token(config, backend->requirements.cache_dtype);
    void *transfer = NULL;
    TENON_TRY(backend->ops->device->transfer_alloc(backend->device, block_bytes, &transfer, error));
    const sequence *owner = &TAILQ_FIRST(&engine->requests)->completions[0].sequence;
    const tenon_status status = add_sequence(self, engine, owner, transfer, error);
    if (status != TENON_ERROR_TIMEOUT) /* a stalled copy may yet write to it */
        backend->ops->device->transfer_free(backend->device, transfer);
    return status;
}

void key_tally_destroy(key_tally *self)
{
    free(self->elements);
    *self = (key_tally){0};
}
