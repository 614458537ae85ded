/* Runs a kernel's blocks on the host, with one fiber for each thread. A wave's lanes take turns up
 * to the next operation that they do together, and a wave runs on alone up to the next barrier. So
 * waves are as far apart as barriers allow, and a missing barrier shows. */
#ifndef TENON_STAND_IN_BLOCK_H
#define TENON_STAND_IN_BLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    STAND_IN_LANES = 64,
    STAND_IN_MAX_THREADS = 1024,
};

/* A kernel as compiled for the host, exported as stand_in_NAME. */
typedef struct host_kernel {
    void (*run)(const void *params);
    size_t params_bytes;
} host_kernel;

typedef struct grid_shape {
    uint32_t blocks_x, blocks_y, threads;
} grid_shape;

extern struct thread_place {
    grid_shape grid;
    uint32_t block_x, block_y, thread;
    uint64_t blocks_begun; /* ever */
} running;

/* False if the lanes of a wave went different ways around something that they do together. */
bool grid_run(const host_kernel *kernel, const void *params, grid_shape grid);

/* Each returns once all have come: the wave's lanes, after `together` ran once; or the block. */
void wave_meet(void (*together)(void));
void block_meet(void);

#ifdef __cplusplus
}
#endif

#endif
