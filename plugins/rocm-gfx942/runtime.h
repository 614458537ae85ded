/* The HIP runtime, with its results turned into statuses. */
#ifndef TENON_ROCM_RUNTIME_H
#define TENON_ROCM_RUNTIME_H

#include "library.h"

#include <hip/hip_runtime_api.h>

/* The first release that knows gfx942. Older headers still do: what they declare of these
 * functions, later runtimes keep under the same symbols. */
#define LEAST_HIP_MAJOR 6

/* clang-format off */
#define HIP_FUNCTIONS(X) \
    X(hipRuntimeGetVersion) X(hipGetErrorString) X(hipGetDeviceCount) X(hipGetDeviceProperties) \
    X(hipSetDevice) X(hipMemGetInfo) X(hipMalloc) X(hipFree) X(hipHostMalloc) X(hipHostFree) \
    X(hipMemsetAsync) X(hipMemcpyAsync) X(hipMemcpy2DAsync) \
    X(hipStreamCreateWithFlags) X(hipStreamDestroy) X(hipStreamSynchronize) \
    X(hipEventCreateWithFlags) X(hipEventDestroy) X(hipEventRecord) X(hipEventQuery) \
    X(hipEventSynchronize) \
    X(hipModuleLoadData) X(hipModuleUnload) X(hipModuleGetFunction) X(hipModuleLaunchKernel) \
    X(hipStreamBeginCapture) X(hipStreamEndCapture) X(hipGraphInstantiate) X(hipGraphLaunch) \
    X(hipGraphDestroy) X(hipGraphExecDestroy)
/* clang-format on */

extern struct hip_table {
    HIP_FUNCTIONS(LIBRARY_MEMBER)
} hip;

tenon_status hip_open(tenon_error *error);

/* `action` completes "could not ...". */
tenon_status hip_check(hipError_t result, const char *action, tenon_error *error);

#define HIP_STATUS(call, action) hip_check(hip.call, (action), error)
#define HIP_TRY(call, action) TENON_TRY(HIP_STATUS(call, action))

#endif
