#include "gpu.h"

#include "variant.h"

#include <string.h>

static tenon_status read_limits(gpu_context *gpu, tenon_error *error)
{
    int processors = 0, shared_bytes = 0;
    DRIVER_TRY(
        cuDeviceGetAttribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, gpu->handle),
        "describe the GPU");
    DRIVER_TRY(cuDeviceGetAttribute(&shared_bytes,
                                    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                                    gpu->handle),
               "describe the GPU");
    gpu->processor_count = (uint32_t)processors;
    gpu->shared_bytes = (uint32_t)shared_bytes;

    /* A capped GPU gets no more than the card that it stands in for. */
    if (gpu->capability == CAPABILITY_AMPERE)
        gpu->shared_bytes = smaller(gpu->shared_bytes, 163 << 10);
    else if (gpu->capability == 86 || gpu->capability == CAPABILITY_ADA)
        gpu->shared_bytes = smaller(gpu->shared_bytes, 99 << 10);
    return TENON_OK;
}

tenon_status gpu_open(gpu_context *gpu, uint32_t index, uint32_t capability, tenon_error *error)
{
    gpu->capability = capability;
    for (size_t i = 0; i < variant.image_count; i++)
        if (variant.images[i].capability <= capability)
            gpu->kernel_capability = larger(gpu->kernel_capability, variant.images[i].capability);

    TENON_TRY(driver_open(error));
    DRIVER_TRY(cuInit(0), "start the NVIDIA driver");
    DRIVER_TRY(cuDeviceGet(&gpu->handle, (int)index), "find the GPU");
    TENON_TRY(read_limits(gpu, error));
    /* The primary context, since that is the one cuBLASLt and an embedding program use. */
    DRIVER_TRY(cuDevicePrimaryCtxRetain(&gpu->context, gpu->handle), "open the GPU");
    TENON_TRY(gpu_enter(gpu, error));
    DRIVER_TRY(cuStreamCreate(&gpu->stream, CU_STREAM_NON_BLOCKING), "create a stream");
    return TENON_OK;
}

void gpu_close(gpu_context *gpu)
{
    if (gpu->stream)
        driver.cuStreamDestroy(gpu->stream);
    if (gpu->context)
        driver.cuDevicePrimaryCtxRelease(gpu->handle);
}

tenon_status gpu_enter(const gpu_context *gpu, tenon_error *error)
{
    return driver_check(driver.cuCtxSetCurrent(gpu->context), "select the GPU", error);
}

tenon_status gpu_finish(const gpu_context *gpu, tenon_error *error)
{
    TENON_TRY(gpu_enter(gpu, error));
    return driver_check(driver.cuStreamSynchronize(gpu->stream), "finish the queued work", error);
}

/* Before freeing what queued work may use. If the GPU has faulted, nothing is running. */
static void settle(const gpu_context *gpu)
{
    tenon_error ignored;
    (void)gpu_finish(gpu, &ignored);
}

tenon_status gpu_allocate(const gpu_context *gpu, void *pointer, uint64_t bytes,
                          const char *purpose, tenon_error *error)
{
    char action[128];
    snprintf(action, sizeof action, "take %.1f MiB of GPU memory for %s", (double)bytes / 0x1p20,
             purpose);
    CUdeviceptr address = 0;
    TENON_TRY(gpu_enter(gpu, error));
    DRIVER_TRY(cuMemAlloc(&address, bytes ? bytes : 1), action);
    memcpy(pointer, &address, sizeof address);
    DRIVER_TRY(cuMemsetD8Async(address, 0, bytes, gpu->stream), action);
    return TENON_OK;
}

void gpu_free(const gpu_context *gpu, const void *memory)
{
    if (!memory)
        return;
    settle(gpu);
    driver.cuMemFree(device_address(memory));
}

tenon_status gpu_allocate_host(const gpu_context *gpu, void **memory, uint64_t bytes,
                               tenon_error *error)
{
    TENON_TRY(gpu_enter(gpu, error));
    const CUresult result =
        driver.cuMemHostAlloc(memory, bytes ? bytes : 1, CU_MEMHOSTALLOC_DEVICEMAP);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return TENON_FAIL(error, TENON_ERROR_NO_MEMORY,
                          "could not pin %.1f MiB of host memory; free some, or lower swap_space",
                          (double)bytes / 0x1p20);
    return driver_check(result, "pin host memory", error);
}

void gpu_free_host(const gpu_context *gpu, void *memory)
{
    if (!memory)
        return;
    settle(gpu);
    driver.cuMemFreeHost(memory);
}

tenon_status gpu_measure_memory(const gpu_context *gpu, tenon_memory *memory, tenon_error *error)
{
    size_t free_bytes = 0, total_bytes = 0;
    TENON_TRY(gpu_enter(gpu, error));
    DRIVER_TRY(cuMemGetInfo(&free_bytes, &total_bytes), "measure the GPU's memory");
    memory->free_bytes = free_bytes;
    memory->total_bytes = total_bytes;
    return TENON_OK;
}

tenon_status gpu_copy_rows(const gpu_context *gpu, row_copy what, tenon_error *error)
{
    const CUDA_MEMCPY2D copy = {
        .srcMemoryType = CU_MEMORYTYPE_DEVICE,
        .srcDevice = device_address(what.source),
        .srcPitch = what.source_pitch,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
        .dstDevice = device_address(what.target),
        .dstPitch = what.target_pitch,
        .WidthInBytes = what.row_bytes,
        .Height = what.rows,
    };
    return driver_check(driver.cuMemcpy2DAsync(&copy, gpu->stream), "copy within the GPU", error);
}

tenon_status gpu_clear(const gpu_context *gpu, void *memory, size_t bytes, tenon_error *error)
{
    return driver_check(driver.cuMemsetD8Async(device_address(memory), 0, bytes, gpu->stream),
                        "clear the GPU's memory", error);
}

tenon_status gpu_send(const gpu_context *gpu, void *target, const void *pinned, size_t bytes,
                      tenon_error *error)
{
    return driver_check(
        driver.cuMemcpyHtoDAsync(device_address(target), pinned, bytes, gpu->stream),
        "copy to the GPU", error);
}

tenon_status gpu_write(const gpu_context *gpu, void *target, const void *source, size_t bytes,
                       tenon_error *error)
{
    TENON_TRY(gpu_enter(gpu, error));
    TENON_TRY(gpu_send(gpu, target, source, bytes, error));
    return gpu_finish(gpu, error);
}

tenon_status gpu_read(const gpu_context *gpu, void *target, const void *source, size_t bytes,
                      tenon_error *error)
{
    TENON_TRY(gpu_enter(gpu, error));
    DRIVER_TRY(cuMemcpyDtoHAsync(target, device_address(source), bytes, gpu->stream),
               "copy from the GPU");
    return gpu_finish(gpu, error);
}

tenon_status gpu_load_module(const gpu_context *gpu, const char *name, CUmodule *module,
                             tenon_error *error)
{
    TENON_TRY(gpu_enter(gpu, error));
    for (size_t i = 0; i < variant.image_count; i++) {
        const kernel_image *image = &variant.images[i];
        if (image->capability == gpu->kernel_capability && strcmp(image->module, name) == 0)
            return driver_check(driver.cuModuleLoadData(module, image->fatbin), "load the kernels",
                                error);
    }
    return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED, "%s has no %s kernels for this GPU",
                      variant.name, name);
}

void gpu_unload_module(const gpu_context *gpu, CUmodule module)
{
    if (!module)
        return;
    settle(gpu);
    driver.cuModuleUnload(module);
}

tenon_status gpu_find_kernel(const gpu_context *gpu, CUmodule module, const char *name,
                             CUfunction *kernel, tenon_error *error)
{
    char action[96];
    snprintf(action, sizeof action, "load the kernel %s", name);
    int static_bytes = 0;
    DRIVER_TRY(cuModuleGetFunction(kernel, module, name), action);
    DRIVER_TRY(cuFuncGetAttribute(&static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, *kernel),
               action);
    DRIVER_TRY(cuFuncSetAttribute(*kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                  (int)gpu->shared_bytes - static_bytes),
               action);
    /* Kernels can overlap on a processor only if they divide it alike between L1 and shared memory.
     */
    DRIVER_TRY(cuFuncSetAttribute(*kernel, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                  CU_SHAREDMEM_CARVEOUT_MAX_SHARED),
               action);
    return TENON_OK;
}

tenon_status gpu_read_constant(const gpu_context *gpu, CUmodule module, const char *name,
                               void *value, size_t bytes, tenon_error *error)
{
    CUdeviceptr address = 0;
    DRIVER_TRY(cuModuleGetGlobal(&address, NULL, module, name), "find a kernel's geometry");
    DRIVER_TRY(cuMemcpyDtoHAsync(value, address, bytes, gpu->stream), "read a kernel's geometry");
    return gpu_finish(gpu, error);
}

tenon_status gpu_launch(const gpu_context *gpu, const launch *what, tenon_error *error)
{
    /* Only Hopper's images wait for earlier kernels themselves; see await_earlier_kernels. */
    CUlaunchAttribute attributes[] = {
        {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
         .value.programmaticStreamSerializationAllowed = 1},
        {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value.clusterDim = {2, 1, 1}},
    };
    const CUlaunchConfig config = {
        .gridDimX = what->blocks,
        .gridDimY = larger(what->blocks_y, 1),
        .gridDimZ = 1,
        .blockDimX = what->threads,
        .blockDimY = larger(what->threads_y, 1),
        .blockDimZ = 1,
        .sharedMemBytes = what->shared_bytes,
        .hStream = gpu->stream,
        .attrs = attributes,
        .numAttrs = gpu->kernel_capability == CAPABILITY_HOPPER ? 1 + what->is_paired : 0,
    };
    void *params[] = {(void *)what->params};
    return driver_check(driver.cuLaunchKernelEx(&config, what->kernel, params, NULL),
                        "launch a kernel", error);
}
