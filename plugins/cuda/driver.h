/* The CUDA driver, with its results turned into statuses. */
#ifndef TENON_CUDA_DRIVER_H
#define TENON_CUDA_DRIVER_H

#include "library.h"

#include <cuda.h>

/* clang-format off */
/* Every driver has these, so one that is too old can still say so, and list its GPUs. */
#define DRIVER_PROBE_FUNCTIONS(X) \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorString) \
    X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute) \
    X(cuDeviceTotalMem)
#define DRIVER_FUNCTIONS(X) DRIVER_PROBE_FUNCTIONS(X) \
    X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) \
    X(cuCtxSetCurrent) X(cuMemGetInfo) X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) \
    X(cuMemFreeHost) X(cuMemsetD8Async) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) \
    X(cuMemcpy2DAsync) X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) \
    X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize) \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuModuleGetGlobal) \
    X(cuFuncGetAttribute) X(cuFuncSetAttribute) X(cuLaunchKernelEx) X(cuTensorMapEncodeTiled) \
    X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphInstantiateWithFlags) \
    X(cuGraphLaunch) X(cuGraphDestroy) X(cuGraphExecDestroy)
/* clang-format on */

extern struct driver_table {
    DRIVER_FUNCTIONS(LIBRARY_MEMBER)
} driver;

tenon_status driver_open_for_probing(tenon_error *error);
tenon_status driver_open(tenon_error *error);

/* `action` completes "could not ...". */
tenon_status driver_check(CUresult result, const char *action, tenon_error *error);

#define DRIVER_TRY(call, action) TENON_TRY(driver_check(driver.call, (action), error))

static inline CUdeviceptr device_address(const void *pointer)
{
    return (CUdeviceptr)(uintptr_t)pointer;
}

#endif
