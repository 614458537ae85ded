#include "runtime.h"

#if HIP_VERSION_MAJOR < LEAST_HIP_MAJOR
#define WANTED_MAJOR QUOTE(LEAST_HIP_MAJOR)
#else
#define WANTED_MAJOR QUOTE(HIP_VERSION_MAJOR)
#endif

struct hip_table hip;

tenon_status hip_open(tenon_error *error)
{
    static const char *const symbols[] = {HIP_FUNCTIONS(LIBRARY_SYMBOL)};
    static library runtime = {
        .file = "libamdhip64.so." WANTED_MAJOR,
        .other_path = ROCM_LIBDIR "/libamdhip64.so",
        .remedy = "install ROCm " WANTED_MAJOR ", or add its lib folder to LD_LIBRARY_PATH",
        .symbols = symbols,
        .symbol_count = ARRAY_LENGTH(symbols),
        .table = &hip,
    };
    return library_open(&runtime, error);
}

tenon_status hip_check(hipError_t result, const char *action, tenon_error *error)
{
    if (result == hipSuccess)
        return TENON_OK;
    const char *cause = hip.hipGetErrorString(result);
    if (result == hipErrorOutOfMemory)
        return TENON_FAIL(error, TENON_ERROR_NO_MEMORY,
                          "could not %s: %s; free the GPU of other programs, or lower "
                          "gpu_memory_utilization",
                          action, cause);
    if (result == hipErrorNoBinaryForGpu || result == hipErrorInvalidImage)
        return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE,
                          "could not %s: %s; build Tenon with the compiler of the installed ROCm",
                          action, cause);
    return TENON_FAIL(error, TENON_ERROR_DEVICE, "could not %s: %s (HIP error %d)", action, cause,
                      (int)result);
}
