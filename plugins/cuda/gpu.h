/* One open GPU: its queue, its memory, and the kernels launched on it. Knows nothing of models. */
#ifndef TENON_CUDA_GPU_H
#define TENON_CUDA_GPU_H

#include "counts.h"
#include "driver.h"

typedef struct cuda_gpu {
    CUdevice handle;
    CUcontext context;
    CUstream stream;
    uint32_t capability;        /* what may be used of it */
    uint32_t kernel_capability; /* what the chosen images were compiled for */
    uint32_t processor_count;
    uint32_t shared_bytes; /* the most for one block */
} cuda_gpu;

#define FAIL_NO_HOST_MEMORY(error) TENON_FAIL((error), TENON_ERROR_NO_MEMORY, "out of host memory")

/* After a failure too, gpu_close frees what there is. */
tenon_status gpu_open(cuda_gpu *gpu, uint32_t index, uint32_t capability, tenon_error *error);
void gpu_close(cuda_gpu *gpu);

/* The calling thread may differ from one ABI call to the next, so each begins with this. */
tenon_status gpu_enter(const cuda_gpu *gpu, tenon_error *error);
tenon_status gpu_finish(const cuda_gpu *gpu, tenon_error *error);

/* `pointer` is the address of a pointer of any type. The memory is zeroed, in queue order. */
tenon_status gpu_allocate(const cuda_gpu *gpu, void *pointer, uint64_t bytes, const char *purpose,
                          tenon_error *error);
void gpu_free(const cuda_gpu *gpu, const void *memory);
/* Pinned host memory, which kernels reach at the same address. */
tenon_status gpu_allocate_host(const cuda_gpu *gpu, void **memory, uint64_t bytes,
                               tenon_error *error);
void gpu_free_host(const cuda_gpu *gpu, void *memory);

/* For ordinary host memory; both wait for the queue. */
tenon_status gpu_write(const cuda_gpu *gpu, void *target, const void *source, size_t bytes,
                       tenon_error *error);
tenon_status gpu_read(const cuda_gpu *gpu, void *target, const void *source, size_t bytes,
                      tenon_error *error);

tenon_status gpu_load_module(const cuda_gpu *gpu, const char *name, CUmodule *module,
                             tenon_error *error);
void gpu_unload_module(const cuda_gpu *gpu, CUmodule module);
/* The kernel is allowed all the shared memory there is. */
tenon_status gpu_find_kernel(const cuda_gpu *gpu, CUmodule module, const char *name,
                             CUfunction *kernel, tenon_error *error);
tenon_status gpu_read_constant(const cuda_gpu *gpu, CUmodule module, const char *name, void *value,
                               size_t bytes, tenon_error *error);

/* A second dimension of 0 means 1. */
typedef struct launch {
    CUfunction kernel;
    uint32_t blocks, blocks_y;
    uint32_t threads, threads_y;
    uint32_t shared_bytes;
    const void *params;
} launch;

tenon_status gpu_launch(const cuda_gpu *gpu, const launch *what, tenon_error *error);

#endif
