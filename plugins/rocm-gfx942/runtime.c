#include "runtime.h"

struct hip_table hip;

static const char *const symbols[] = {HIP_FUNCTIONS(LIBRARY_SYMBOL)};

#define RUNTIME(major)                                                                             \
    {                                                                                              \
        .file = "libamdhip64.so." QUOTE(major),                                                    \
        .other_path = ROCM_LIBDIR "/libamdhip64.so." QUOTE(major),                                 \
        .remedy = "install ROCm " QUOTE(major) ", or add its lib folder to LD_LIBRARY_PATH",       \
        .symbols = symbols, .symbol_count = ARRAY_LENGTH(symbols), .table = &hip,                  \
    }

/* ROCm 6 and 7 agree on these functions, so one build serves nodes with either. A later release
 * is trusted only with its own header. The first is the one that an error asks for. */
static library runtimes[] = {
#if HIP_VERSION_MAJOR <= LEAST_HIP_MAJOR
    RUNTIME(6),
    RUNTIME(7),
#elif HIP_VERSION_MAJOR == 7
    RUNTIME(7),
    RUNTIME(6),
#else
    RUNTIME(HIP_VERSION_MAJOR),
#endif
};

tenon_status hip_open(tenon_error *error)
{
    const tenon_status status = library_open(&runtimes[0], error);
    tenon_error unreported;
    for (size_t i = 1; status != TENON_OK && i < ARRAY_LENGTH(runtimes); i++)
        if (library_open(&runtimes[i], &unreported) == TENON_OK)
            return TENON_OK;
    return status;
}

tenon_status hip_check(hipError_t result, const char *action, tenon_error *error)
{
    if (result == hipSuccess)
        return TENON_OK;
    const char *cause = hip.hipGetErrorString(result);
    if (result == hipErrorOutOfMemory)
        return TENON_FAIL(error, TENON_ERROR_NO_MEMORY,
                          "could not %s: %s; stop any other program on this GPU", action, cause);
    if (result == hipErrorNoBinaryForGpu || result == hipErrorInvalidImage)
        return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE,
                          "could not %s: %s; build Tenon with the compiler of the installed ROCm",
                          action, cause);
    return TENON_FAIL(error, TENON_ERROR_DEVICE, "could not %s: %s (HIP error %d)", action, cause,
                      (int)result);
}
