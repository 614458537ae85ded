/* One open GPU: its queue, its memory, and the kernels launched on it. Knows nothing of models.
 *
 * This folder is the host code that GPU plugins share, and is compiled once for each vendor. The
 * vendor's folder defines the functions here and in objects.h, and has these headers:
 *   context.h    gpu_context, gpu_module, gpu_kernel, gpu_event and NCCL_FILE
 *   device.h     struct tenon_device, with its workspace
 *   weight.h     struct tenon_weight and weight_values */
#ifndef TENON_GPU_GPU_H
#define TENON_GPU_GPU_H

#include "context.h"
#include "counts.h"

#define FAIL_NO_HOST_MEMORY(error) TENON_FAIL((error), TENON_ERROR_NO_MEMORY, "out of host memory")

/* The calling thread may differ from one ABI call to the next, so each begins with this. */
tenon_status gpu_enter(const gpu_context *gpu, tenon_error *error);
tenon_status gpu_finish(const gpu_context *gpu, tenon_error *error);

/* `pointer` is the address of a pointer of any type. The memory is zeroed, in queue order. */
tenon_status gpu_allocate(const gpu_context *gpu, void *pointer, uint64_t bytes,
                          const char *purpose, tenon_error *error);
void gpu_free(const gpu_context *gpu, const void *memory);
/* Pinned host memory, which kernels reach at the same address. */
tenon_status gpu_allocate_host(const gpu_context *gpu, void **memory, uint64_t bytes,
                               tenon_error *error);
void gpu_free_host(const gpu_context *gpu, void *memory);

tenon_status gpu_measure_memory(const gpu_context *gpu, tenon_memory *memory, tenon_error *error);

/* These three only queue their work. */
typedef struct row_copy {
    void *target;
    const void *source;
    size_t target_pitch, source_pitch, row_bytes, rows;
} row_copy;
tenon_status gpu_copy_rows(const gpu_context *gpu, row_copy what, tenon_error *error);
tenon_status gpu_clear(const gpu_context *gpu, void *memory, size_t bytes, tenon_error *error);
tenon_status gpu_send(const gpu_context *gpu, void *target, const void *pinned, size_t bytes,
                      tenon_error *error);
/* For ordinary host memory; both wait for the queue. */
tenon_status gpu_write(const gpu_context *gpu, void *target, const void *source, size_t bytes,
                       tenon_error *error);
tenon_status gpu_read(const gpu_context *gpu, void *target, const void *source, size_t bytes,
                      tenon_error *error);

/* An event that was never recorded counts as reached. */
tenon_status gpu_event_create(gpu_event *event, tenon_error *error);
void gpu_event_destroy(gpu_event event);
tenon_status gpu_event_record(const gpu_context *gpu, gpu_event event, tenon_error *error);
tenon_status gpu_event_poll(gpu_event event, bool *is_reached, tenon_error *error);
tenon_status gpu_event_wait(gpu_event event, tenon_error *error);

/* A tenon_graph is the vendor's executable graph under another name. */
tenon_status gpu_capture_begin(const gpu_context *gpu, tenon_error *error);
tenon_status gpu_capture_end(const gpu_context *gpu, tenon_graph **graph, tenon_error *error);
tenon_status gpu_graph_launch(const gpu_context *gpu, tenon_graph *graph, tenon_error *error);
void gpu_graph_destroy(const gpu_context *gpu, tenon_graph *graph);

tenon_status gpu_load_module(const gpu_context *gpu, const char *name, gpu_module *module,
                             tenon_error *error);
void gpu_unload_module(const gpu_context *gpu, gpu_module module);
tenon_status gpu_find_kernel(const gpu_context *gpu, gpu_module module, const char *name,
                             gpu_kernel *kernel, tenon_error *error);

/* A second dimension of 0 means 1. */
typedef struct launch {
    gpu_kernel kernel;
    uint32_t blocks, blocks_y;
    uint32_t threads, threads_y;
    uint32_t shared_bytes;
    bool is_paired; /* CUDA only: blocks run in clusters of two */
    const void *params;
} launch;

tenon_status gpu_launch(const gpu_context *gpu, const launch *what, tenon_error *error);

#endif
