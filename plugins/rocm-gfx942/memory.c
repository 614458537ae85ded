/* The memory and copies of gpu.h. */
#include "gpu.h"

#include <string.h>

tenon_status gpu_allocate(const gpu_context *gpu, void *pointer, uint64_t bytes,
                          const char *purpose, tenon_error *error)
{
    void *memory = NULL;
    TENON_TRY(gpu_enter(gpu, error));
    /* For no bytes HIP would give NULL. */
    const hipError_t result = hip.hipMalloc(&memory, bytes + (bytes == 0));
    if (result != hipSuccess) {
        char action[128];
        snprintf(action, sizeof action, "allocate %.1f MiB for %s", (double)bytes / 0x1p20,
                 purpose);
        return hip_check(result, action, error);
    }
    memcpy(pointer, &memory, sizeof memory);
    return gpu_clear(gpu, memory, bytes, error);
}

void gpu_free(const gpu_context *gpu, const void *memory)
{
    if (memory && gpu_settle(gpu))
        (void)hip.hipFree((void *)memory);
}

/* Coherent, so that what a kernel wrote is there once an event has been reached. Otherwise
 * HIP_HOST_COHERENT would decide, and only a wait for the whole stream would make sure. */
tenon_status gpu_allocate_host(const gpu_context *gpu, void **memory, uint64_t bytes,
                               tenon_error *error)
{
    TENON_TRY(gpu_enter(gpu, error));
    const hipError_t result = hip.hipHostMalloc(memory, bytes + (bytes == 0),
                                                hipHostMallocMapped | hipHostMallocCoherent);
    if (result != hipErrorOutOfMemory)
        return hip_check(result, "pin host memory", error);
    return TENON_FAIL(error, TENON_ERROR_NO_MEMORY,
                      "%.1f MiB of host memory cannot be pinned; lower swap_space",
                      (double)bytes / 0x1p20);
}

void gpu_free_host(const gpu_context *gpu, void *memory)
{
    if (memory && gpu_settle(gpu))
        (void)hip.hipHostFree(memory);
}

tenon_status gpu_measure_memory(const gpu_context *gpu, tenon_memory *memory, tenon_error *error)
{
    TENON_TRY(gpu_enter(gpu, error));
    return HIP_STATUS(hipMemGetInfo(&memory->free_bytes, &memory->total_bytes),
                      "measure the GPU's memory");
}

tenon_status gpu_copy_rows(const gpu_context *gpu, row_copy what, tenon_error *error)
{
    return HIP_STATUS(hipMemcpy2DAsync(what.target, what.target_pitch, what.source,
                                       what.source_pitch, what.row_bytes, what.rows,
                                       hipMemcpyDeviceToDevice, gpu->stream),
                      "copy within the GPU");
}

tenon_status gpu_clear(const gpu_context *gpu, void *memory, size_t bytes, tenon_error *error)
{
    return HIP_STATUS(hipMemsetAsync(memory, 0, bytes, gpu->stream), "clear the GPU's memory");
}

tenon_status gpu_send(const gpu_context *gpu, void *target, const void *pinned, size_t bytes,
                      tenon_error *error)
{
    return HIP_STATUS(hipMemcpyAsync(target, pinned, bytes, hipMemcpyHostToDevice, gpu->stream),
                      "copy to the GPU");
}

static tenon_status copy_now(const gpu_context *gpu, void *target, const void *source, size_t bytes,
                             hipMemcpyKind direction, tenon_error *error)
{
    TENON_TRY(gpu_enter(gpu, error));
    HIP_TRY(hipMemcpyAsync(target, source, bytes, direction, gpu->stream),
            "copy between the host and the GPU");
    return gpu_finish(gpu, error);
}

tenon_status gpu_write(const gpu_context *gpu, void *target, const void *source, size_t bytes,
                       tenon_error *error)
{
    return copy_now(gpu, target, source, bytes, hipMemcpyHostToDevice, error);
}

tenon_status gpu_read(const gpu_context *gpu, void *target, const void *source, size_t bytes,
                      tenon_error *error)
{
    return copy_now(gpu, target, source, bytes, hipMemcpyDeviceToHost, error);
}
