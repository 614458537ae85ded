#include "staging.h"

tenon_status staging_create(gpu_staging *staging, const gpu_context *gpu, size_t capacity,
                            tenon_error *error)
{
    staging->capacity = capacity;
    for (int i = 0; i < 2; i++) {
        void *buffer = NULL;
        TENON_TRY(gpu_allocate_host(gpu, &buffer, capacity, error));
        staging->buffers[i] = buffer;
        TENON_TRY(gpu_event_create(&staging->drained[i], error));
    }
    return gpu_allocate(gpu, &staging->inbox, INBOX_BYTES, "uploads", error);
}

void staging_destroy(gpu_staging *staging, const gpu_context *gpu)
{
    gpu_free(gpu, staging->inbox);
    for (int i = 0; i < 2; i++) {
        gpu_free_host(gpu, staging->buffers[i]);
        gpu_event_destroy(staging->drained[i]);
    }
}

static tenon_status leave_buffer(gpu_staging *staging, const gpu_context *gpu, tenon_error *error)
{
    TENON_TRY(gpu_event_record(gpu, staging->drained[staging->current], error));
    staging->current ^= 1;
    staging->used = 0;
    return gpu_event_wait(staging->drained[staging->current], error);
}

tenon_status staging_begin(gpu_staging *staging, const gpu_context *gpu, size_t bytes,
                           uint8_t **message, tenon_error *error)
{
    if (bytes > staging->capacity)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "%zu bytes cannot be sent at once: the reserved shape allows %zu", bytes,
                          staging->capacity);
    TENON_TRY(gpu_enter(gpu, error));
    if (staging->used + bytes > staging->capacity)
        TENON_TRY(leave_buffer(staging, gpu, error));
    *message = staging->buffers[staging->current] + staging->used;
    return TENON_OK;
}

tenon_status staging_send(gpu_staging *staging, const gpu_context *gpu, void *target, size_t bytes,
                          tenon_error *error)
{
    const uint8_t *message = staging->buffers[staging->current] + staging->used;
    staging->used += (bytes + 255) & ~(size_t)255;
    return gpu_send(gpu, target, message, bytes, error);
}
