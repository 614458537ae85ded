#include "staging.h"

tenon_status staging_create(cuda_staging *staging, const cuda_gpu *gpu, size_t capacity,
                            tenon_error *error)
{
    staging->capacity = capacity;
    for (int i = 0; i < 2; i++) {
        void *buffer = NULL;
        TENON_TRY(gpu_allocate_host(gpu, &buffer, capacity, error));
        staging->buffers[i] = buffer;
        DRIVER_TRY(cuEventCreate(&staging->drained[i], CU_EVENT_DISABLE_TIMING), "create an event");
    }
    return gpu_allocate(gpu, &staging->inbox, INBOX_BYTES, "uploads", error);
}

void staging_destroy(cuda_staging *staging, const cuda_gpu *gpu)
{
    gpu_free(gpu, staging->inbox);
    for (int i = 0; i < 2; i++) {
        gpu_free_host(gpu, staging->buffers[i]);
        if (staging->drained[i])
            driver.cuEventDestroy(staging->drained[i]);
    }
}

static tenon_status leave_buffer(cuda_staging *staging, const cuda_gpu *gpu, tenon_error *error)
{
    DRIVER_TRY(cuEventRecord(staging->drained[staging->current], gpu->stream), "record an event");
    staging->current ^= 1;
    staging->used = 0;
    DRIVER_TRY(cuEventSynchronize(staging->drained[staging->current]), "finish an upload");
    return TENON_OK;
}

tenon_status staging_begin(cuda_staging *staging, const cuda_gpu *gpu, size_t bytes,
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

tenon_status staging_send(cuda_staging *staging, const cuda_gpu *gpu, void *target, size_t bytes,
                          tenon_error *error)
{
    const uint8_t *message = staging->buffers[staging->current] + staging->used;
    staging->used += (bytes + 255) & ~(size_t)255;
    DRIVER_TRY(cuMemcpyHtoDAsync(device_address(target), message, bytes, gpu->stream),
               "copy to the GPU");
    return TENON_OK;
}
