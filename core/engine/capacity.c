#include "engine/capacity.h"

#include "engine/block_pool.h"

#include <inttypes.h>
#include <sys/param.h>

#define GIB (UINT64_C(1) << 30)
#define LARGE_DEVICE_BYTES (60 * GIB)
/* A host's memory has other users, so by default its cache takes this, or one whole sequence. */
#define HOST_CACHE_BYTES (4 * GIB)

enum {
    /* Left free at any utilization, for graphs and the driver: this fraction, up to 1 GiB. */
    HEADROOM_DIVISOR = 32,
    MAX_CACHE_TOKENS = 1 << 26, /* bounds the host's tables when a tiny model meets a large GPU */
    MIN_OUTPUTS = 64,           /* so that scoring a prompt is not slow when max_num_seqs is low */
};

typedef struct step_defaults {
    uint32_t sequences, rows;
} step_defaults;

static step_defaults defaults_for(const tenon_device_info *device)
{
    if (device->is_host)
        return (step_defaults){64, 512};
    return device->memory_bytes >= LARGE_DEVICE_BYTES ? (step_defaults){1024, 8192}
                                                      : (step_defaults){256, 2048};
}

tenon_status capacity_step_limits(const tenon_settings *settings, const tenon_device_info *device,
                                  uint32_t model_max_length, tenon_shape *shape, tenon_error *error)
{
    if (settings->max_model_len > model_max_length)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "max_model_len is %u, but the model was made for %u tokens: lower it",
                          settings->max_model_len, model_max_length);
    const uint32_t length = settings->max_model_len ? settings->max_model_len : model_max_length;
    const uint32_t whole_prompt = settings->enable_chunked_prefill ? 0 : length;

    const step_defaults defaults = defaults_for(device);
    uint32_t rows = settings->max_num_batched_tokens;
    if (rows == 0)
        rows = MAX(defaults.rows, MAX(settings->max_num_seqs, whole_prompt));
    const uint32_t sequences =
        settings->max_num_seqs ? settings->max_num_seqs : MIN(defaults.sequences, rows);

    if (rows < sequences)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "max_num_batched_tokens is %u, but each of max_num_seqs, %u, needs a "
                          "token in every step: raise the first or lower the second",
                          rows, sequences);
    if (rows < whole_prompt)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "without chunked prefill a step must hold max_model_len, %u, but "
                          "max_num_batched_tokens is %u: raise it, or lower max_model_len",
                          length, rows);

    shape->max_rows = rows;
    shape->max_sequences = sequences;
    shape->max_outputs = MAX(sequences, MIN(rows, MIN_OUTPUTS));
    shape->max_length = length;
    shape->slot_count = sequences;
    return TENON_OK;
}

static uint64_t subtract_or_zero(uint64_t from, uint64_t amount)
{
    return from - MIN(from, amount);
}

static uint64_t automatic_bytes(const tenon_settings *settings, const memory_state *memory,
                                uint32_t wanted_length)
{
    const uint64_t share =
        (uint64_t)((double)memory->total_bytes * settings->gpu_memory_utilization);
    const uint64_t headroom = MIN(memory->total_bytes / HEADROOM_DIVISOR, GIB);
    const uint64_t bytes = MIN(subtract_or_zero(share, memory->own_bytes),
                               subtract_or_zero(memory->free_bytes, headroom));
    if (!memory->is_host || settings_origin(settings, "gpu_memory_utilization"))
        return bytes;

    const uint64_t one_sequence =
        blocks_for(wanted_length, memory->block_size) * memory->block_bytes;
    return MIN(bytes, MAX(HOST_CACHE_BYTES, one_sequence));
}

static tenon_status count_blocks(const tenon_settings *settings, const memory_state *memory,
                                 uint32_t wanted_length, uint32_t *block_count, tenon_error *error)
{
    if (settings->num_gpu_blocks_override && settings->kv_cache_memory_bytes)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "num_gpu_blocks_override and kv_cache_memory_bytes both size the cache: "
                          "set only one");
    const char *key =
        settings->kv_cache_memory_bytes ? "kv_cache_memory_bytes" : "num_gpu_blocks_override";
    const uint64_t asked =
        settings->kv_cache_memory_bytes + settings->num_gpu_blocks_override * memory->block_bytes;
    if (asked > memory->free_bytes)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "%s asks for %.2f GiB, but only %.2f GiB are free beside the model: "
                          "lower it",
                          key, gibibytes(asked), gibibytes(memory->free_bytes));
    if (asked > 0 && asked < memory->block_bytes)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "%s is less than one block, which takes %" PRIu64 " bytes: raise it", key,
                          memory->block_bytes);

    if (asked > 0)
        *block_count = (uint32_t)MIN(asked / memory->block_bytes, INT32_MAX);
    else
        *block_count =
            (uint32_t)MIN(automatic_bytes(settings, memory, wanted_length) / memory->block_bytes,
                          MAX_CACHE_TOKENS / memory->block_size);
    if (*block_count == 0)
        return TENON_FAIL(error, TENON_ERROR_NO_MEMORY,
                          "no memory is left for the cache: the model takes %.2f GiB of %.2f GiB, "
                          "%.2f GiB stay free, and gpu_memory_utilization is %g; raise it, free "
                          "some memory, lower max_num_batched_tokens, or use a smaller model",
                          gibibytes(memory->own_bytes), gibibytes(memory->total_bytes),
                          gibibytes(memory->free_bytes), settings->gpu_memory_utilization);
    return TENON_OK;
}

tenon_status capacity_cache_size(const tenon_settings *settings, const memory_state *memory,
                                 uint32_t wanted_length, cache_size *size, tenon_error *error)
{
    TENON_TRY(count_blocks(settings, memory, wanted_length, &size->block_count, error));
    const uint64_t token_count = (uint64_t)size->block_count * memory->block_size;
    size->max_length = (uint32_t)MIN(wanted_length, token_count);
    if (size->max_length < settings->max_model_len)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "max_model_len is %u, but the cache holds only %u tokens: lower it, "
                          "give the cache more memory, or use an FP8 kv_cache_dtype",
                          settings->max_model_len, size->max_length);
    return TENON_OK;
}
