/* What gpu.h's handles are on CUDA. Each kernel is allowed all the shared memory there is. */
#ifndef TENON_CUDA_CONTEXT_H
#define TENON_CUDA_CONTEXT_H

#include "driver.h"

#define NCCL_FILE "libnccl.so.2"
#define NCCL_FOLDER CUDA_LIBDIR
#define NCCL_RELEASE "NCCL 2.13"

typedef CUmodule gpu_module;
typedef CUfunction gpu_kernel;
typedef CUevent gpu_event;

typedef struct gpu_context {
    CUdevice handle;
    CUcontext context;
    CUstream stream;
    uint32_t capability;        /* what may be used of it */
    uint32_t kernel_capability; /* what the chosen images were compiled for */
    uint32_t processor_count;
    uint32_t shared_bytes; /* the most for one block */
} gpu_context;

/* After a failure too, gpu_close frees what there is. */
tenon_status gpu_open(gpu_context *gpu, uint32_t index, uint32_t capability, tenon_error *error);
void gpu_close(gpu_context *gpu);

tenon_status gpu_read_constant(const gpu_context *gpu, gpu_module module, const char *name,
                               void *value, size_t bytes, tenon_error *error);

#endif
