/* A HIP runtime with gfx942s that are not there. It is as strict as HIP allows a runtime to be:
 * the host cannot touch device memory, which starts as NaN and ends at a guard page, and no queued
 * work runs until it is waited for. Threads take turns. */
#ifndef TENON_STAND_IN_H
#define TENON_STAND_IN_H

#include "block.h"

#include <hip/hip_runtime_api.h>

/* Says why on standard error, and returns `result`. */
hipError_t refuse(hipError_t result, const char *why);
/* The number in an environment variable. */
long setting(const char *name, long otherwise);

enum {
    MAX_DEVICES = 8
};
/* The calling thread's, as hipSetDevice left it. */
int current_device(void);

/* Holds the runtime's one lock until the end of the block. */
#define TAKE_TURN __attribute__((cleanup(turn_end), unused)) const int turn = turn_begin()
int turn_begin(void);
void turn_end(const int *turn);

/* ---- Memory ---- */

typedef enum memory_kind {
    MEMORY_NONE,
    MEMORY_PAGEABLE,
    MEMORY_PINNED,
    MEMORY_DEVICE,
} memory_kind;

#define DEVICE_BYTES (16ULL << 30) /* enough for the cases with far blocks */

/* Device or pinned only if the whole range is within one allocation of the current device. */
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
        COMMAND_SUM, /* this and those after it are collectives */
        COMMAND_GATHER,
        COMMAND_BROADCAST,
    } kind;
    void *target;
    const void *source;
    size_t bytes;
    int value;      /* a fill's byte, a sum's type or a broadcast's root */
    uint32_t peers; /* of a collective: a bit for each device, its own included */
    const host_kernel *kernel;
    grid_shape grid;
    void *params[64];
} command;

hipError_t queue_add(hipStream_t stream, const command *what);
/* Runs all that is queued on the current device. During a capture it fails, and spoils the capture.
 */
hipError_t queue_finish(void);
bool queue_is_capturing(void);

/* Runs one collective, given each rank's command. False if they disagree. */
bool collective_run(const command *const *of_rank, uint32_t count);

#endif
