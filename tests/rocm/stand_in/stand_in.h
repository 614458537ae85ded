/* A HIP runtime with one gfx942 that is not there. It is as strict as HIP allows a runtime to be:
 * the host cannot touch device memory, which starts as NaN and ends at a guard page, and no queued
 * work runs until it is waited for. One thread at a time may call it. */
#ifndef TENON_STAND_IN_H
#define TENON_STAND_IN_H

#include "block.h"

#include <hip/hip_runtime_api.h>

/* Says why on standard error, and returns `result`. */
hipError_t refuse(hipError_t result, const char *why);
/* The number in an environment variable. */
long setting(const char *name, long otherwise);

/* ---- Memory ---- */

typedef enum memory_kind {
    MEMORY_NONE,
    MEMORY_PAGEABLE,
    MEMORY_PINNED,
    MEMORY_DEVICE,
} memory_kind;

#define DEVICE_BYTES (16ULL << 30) /* enough for the cases with far blocks */

/* Device or pinned only if the whole range is within one allocation. */
memory_kind memory_kind_of(const void *start, size_t bytes);
void memory_admit_device(bool is_admitted);
void memory_fill(void *start, int value, size_t bytes);

/* ---- The queue ---- */

typedef struct command {
    enum {
        COMMAND_LAUNCH,
        COMMAND_EVENT,
        COMMAND_COPY,
        COMMAND_FILL,
    } kind;
    void *target;
    const void *source;
    size_t bytes;
    int value;
    const host_kernel *kernel;
    grid_shape grid;
    void *params[64];
} command;

hipError_t queue_add(hipStream_t stream, const command *what);
/* Runs all that is queued. During a capture it fails, and spoils the capture. */
hipError_t queue_finish(void);
bool queue_is_capturing(void);

#endif
