/* How much the engine holds: the limits of a step, and the size of the cache. */
#ifndef TENON_ENGINE_CAPACITY_H
#define TENON_ENGINE_CAPACITY_H

#include "config/settings.h"

/* Fills the shape from max_rows on, with defaults that fit the device. */
tenon_status capacity_step_limits(const tenon_settings *settings, const tenon_device_info *device,
                                  uint32_t model_max_length, tenon_shape *shape,
                                  tenon_error *error);

typedef struct memory_state {
    bool is_host;
    uint64_t total_bytes, free_bytes;
    uint64_t own_bytes; /* what this engine has taken so far */
    uint64_t block_bytes;
    uint32_t block_size;
} memory_state;

typedef struct cache_size {
    uint32_t block_count;
    uint32_t max_length; /* as wanted, or as much of it as fits if max_model_len is not set */
} cache_size;

tenon_status capacity_cache_size(const tenon_settings *settings, const memory_state *memory,
                                 uint32_t wanted_length, cache_size *size, tenon_error *error);

static inline double gibibytes(uint64_t bytes)
{
    return (double)bytes / (1 << 30);
}

#endif
