#include "nccl_library.h"

#include "context.h"

struct nccl_table nccl;

tenon_status nccl_open(tenon_error *error)
{
    /* In the table's order. */
    static const char *const symbols[] = {
        "ncclGetErrorString", "ncclGetLastError", "ncclCommInitAll", "ncclCommDestroy",
        "ncclAllReduce",      "ncclAllGather",    "ncclBroadcast",
    };
    _Static_assert(sizeof symbols == sizeof nccl, "a symbol for each function");
    static library collectives = {
        .file = NCCL_FILE,
        .other_path = NCCL_FOLDER "/" NCCL_FILE,
        .remedy = "for tensor parallelism, install " NCCL_RELEASE
                  " or later, or add its folder to LD_LIBRARY_PATH",
        .symbols = symbols,
        .symbol_count = ARRAY_LENGTH(symbols),
        .table = &nccl,
    };
    return library_open(&collectives, error);
}

tenon_status nccl_check(int result, const char *action, tenon_error *error)
{
    if (result == 0)
        return TENON_OK;
    const char *detail = nccl.last_error(NULL);
    return TENON_FAIL(error, TENON_ERROR_DEVICE,
                      "could not %s: " NCCL_FILE " says %s%s%.400s; run with NCCL_DEBUG=INFO for "
                      "more, and in a container check the size of /dev/shm",
                      action, nccl.error_name(result), detail && *detail ? ", " : "",
                      detail ? detail : "");
}
