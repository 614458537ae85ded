#include "driver.h"

struct driver_table driver;

#define LIBCUDA(functions)                                                                         \
    {                                                                                              \
        .file = "libcuda.so.1",                                                                    \
        .remedy = "install a current NVIDIA driver, or pass the GPU into the container",           \
        .symbols = (functions), .symbol_count = ARRAY_LENGTH(functions), .table = &driver,         \
    }

tenon_status driver_open_for_probing(tenon_error *error)
{
    static const char *const symbols[] = {DRIVER_PROBE_FUNCTIONS(LIBRARY_SYMBOL)};
    static library libcuda = LIBCUDA(symbols);
    return library_open(&libcuda, error);
}

tenon_status driver_open(tenon_error *error)
{
    static const char *const symbols[] = {DRIVER_FUNCTIONS(LIBRARY_SYMBOL)};
    static library libcuda = LIBCUDA(symbols);
    return library_open(&libcuda, error);
}

tenon_status driver_check(CUresult result, const char *action, tenon_error *error)
{
    if (result == CUDA_SUCCESS)
        return TENON_OK;
    const char *cause = NULL;
    if (driver.cuGetErrorString(result, &cause) != CUDA_SUCCESS)
        cause = "unknown error";

    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return TENON_FAIL(error, TENON_ERROR_NO_MEMORY,
                          "could not %s: out of memory; stop any other program on this GPU",
                          action);
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        return TENON_FAIL(
            error, TENON_ERROR_UNAVAILABLE,
            "could not %s: %s; install a complete NVIDIA driver for CUDA %d.%d or later", action,
            cause, CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10);
    default:
        return TENON_FAIL(error, TENON_ERROR_DEVICE, "could not %s: %s (CUDA error %d)", action,
                          cause, (int)result);
    }
}
