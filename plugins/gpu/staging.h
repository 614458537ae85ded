/* Sends data to the GPU without waiting for it, through two pinned buffers used in turn. */
#ifndef TENON_GPU_STAGING_H
#define TENON_GPU_STAGING_H

#include "gpu.h"

enum {
    INBOX_BYTES = 16 << 20
};

typedef struct gpu_staging {
    uint8_t *buffers[2];
    gpu_event drained[2];
    size_t capacity, used; /* of the current buffer */
    unsigned current;
    uint8_t *inbox; /* on the GPU, for data that only the next kernel reads */
} gpu_staging;

/* `capacity` is the largest message, and at least INBOX_BYTES. */
tenon_status staging_create(gpu_staging *staging, const gpu_context *gpu, size_t capacity,
                            tenon_error *error);
void staging_destroy(gpu_staging *staging, const gpu_context *gpu);

/* Room to compose a message of at most `bytes`, which is sent before the next is begun. */
tenon_status staging_begin(gpu_staging *staging, const gpu_context *gpu, size_t bytes,
                           uint8_t **message, tenon_error *error);
tenon_status staging_send(gpu_staging *staging, const gpu_context *gpu, void *target, size_t bytes,
                          tenon_error *error);

#endif
