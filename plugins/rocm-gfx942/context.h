/* What gpu.h's handles are on HIP. */
#ifndef TENON_ROCM_CONTEXT_H
#define TENON_ROCM_CONTEXT_H

#include "runtime.h"

#define NCCL_FILE "librccl.so.1"
#define NCCL_FOLDER ROCM_LIBDIR
#define NCCL_RELEASE "the RCCL of ROCm 6"

typedef hipModule_t gpu_module;
typedef hipFunction_t gpu_kernel;
typedef hipEvent_t gpu_event;

typedef struct gpu_context {
    int index;
    hipStream_t stream;
    uint32_t processor_count; /* compute units: 304 on an MI300X, and fewer on a partition of one */
    struct {
        gpu_module common, attention, product;
    } modules;
} gpu_context;

/* After a failure too, gpu_close frees what there is. */
tenon_status gpu_open(gpu_context *gpu, uint32_t index, tenon_error *error);
void gpu_close(gpu_context *gpu);

/* Waits until nothing is queued, and tells whether the runtime can still be used. */
bool gpu_settle(const gpu_context *gpu);

#endif
