/* The open device. Every call does its work before it returns, so the queue is always empty. */
#ifndef TENON_CPU_DEVICE_H
#define TENON_CPU_DEVICE_H

#include "arena.h"
#include "kernels.h"
#include "pool.h"

enum {
    MAX_HEAD_SIZE = MAX_DEPTH,
    MAX_THREADS = 1024,
};

typedef struct cpu_step cpu_step;
typedef struct attention_workspace attention_workspace;
typedef struct gemm_workspace gemm_workspace;
typedef struct experts_workspace experts_workspace;
typedef struct matmul_scratch matmul_scratch;
typedef struct sampler_workspace sampler_workspace;

/* Always float32, whatever the model's dtype. */
struct tenon_activation {
    float *values; /* [rows][stride] */
    size_t stride;
    uint32_t rows, width;
};

struct tenon_device {
    const cpu_kernels *kernels;
    thread_pool *pool;
    uint32_t thread_count;
    struct rank_circle *circle; /* once joined */
    uint32_t rank;
    arena weights;
    /* Allocated but perhaps not yet written, which the system still reports as free. */
    uint64_t promised_bytes;

    /* The rest is set by `reserve`. The shape's pointers are not kept. */
    tenon_shape shape;
    tenon_requirements requirements;
    cpu_step *step;
    attention_workspace *attention;
    gemm_workspace *gemm;
    experts_workspace *experts;
    matmul_scratch *matmul;
    sampler_workspace *sampler;
    struct workspace_array *workspace;
    bool workspace_failed;
};

tenon_status device_open(const tenon_host *host, const tenon_open_args *args, tenon_device **device,
                         tenon_error *error);
void device_close(tenon_device *device);
tenon_status device_reserve(tenon_device *device, const tenon_shape *shape, tenon_error *error);
tenon_status device_memory(tenon_device *device, tenon_memory *memory, tenon_error *error);
tenon_status device_check_reserved(const tenon_device *device, tenon_error *error);
/* Fails if a call needs more than the shape's field `name` reserved. */
tenon_status device_check_limit(const char *name, uint32_t needed, uint32_t reserved,
                                tenon_error *error);

/* A zeroed array that lives until the next `reserve`. On failure it returns NULL and sets
 * workspace_failed, so that many can be taken and checked once. */
void *device_take(tenon_device *device, size_t count, size_t element_bytes);

#endif
