/* The lagging plugin, of which one call fails, as `call_fault` says. It counts its objects too. */
#include "faults/fault.h"
#include "wrapper/tables.h"

planned_fault call_fault;

static const tenon_backend *inner;

/* `device` is NULL for a call that has none. */
static tenon_status admit(const tenon_device *device, const char *call, tenon_error *error)
{
    if (device && device == call_fault.lost_device)
        return TENON_FAIL(error, TENON_ERROR_DEVICE, "a mere consequence");
    if (!fault_strikes(&call_fault, call))
        return TENON_OK;
    if (call_fault.status == TENON_ERROR_DEVICE)
        call_fault.lost_device = device;
    return TENON_FAIL(error, call_fault.status, "the planned fault in %s", call);
}

/* `made` is 1 if the call creates an object. */
#define FAILING_ON(owner, table, call, made, parameters, arguments)                                \
    static tenon_status table##_##call parameters                                                  \
    {                                                                                              \
        TENON_TRY(admit(owner, #table "." #call, error));                                          \
        TENON_TRY(inner->table->call arguments);                                                   \
        call_fault.live_object_count += (made);                                                    \
        return TENON_OK;                                                                           \
    }

#define FAILING(...) FAILING_ON(d, __VA_ARGS__)
#define FAILING_WITHOUT_DEVICE(...) FAILING_ON(NULL, __VA_ARGS__)

/* The other ranks wait for this one inside the call, so it takes part before it fails. */
#define FAILING_AFTERWARDS(table, call, parameters, arguments)                                     \
    static tenon_status table##_##call parameters                                                  \
    {                                                                                              \
        TENON_TRY(inner->table->call arguments);                                                   \
        return admit(d, #table "." #call, error);                                                  \
    }

#define COUNTED(table, call, pointer)                                                              \
    static void table##_##call(tenon_device *d, pointer object)                                    \
    {                                                                                              \
        call_fault.live_object_count -= object != NULL;                                            \
        inner->table->call(d, object);                                                             \
    }

#define ON_DEVICE(...) (tenon_device * d, __VA_ARGS__, tenon_error * error)

// clang-format off
#define EACH_CALL_WITHOUT_DEVICE(DO) \
    DO(device, probe, 0, (const tenon_host *a, tenon_device_found *b, void *c, tenon_error *error), \
       (a, b, c, error)) \
    DO(device, supports, 0, (const tenon_host *a, const tenon_device_info *b, \
                             const tenon_requirements *c, tenon_verdict *e, tenon_error *error), \
       (a, b, c, e, error)) \
    DO(device, open, 1, (const tenon_host *a, const tenon_open_args *b, tenon_device **c, \
                         tenon_error *error), (a, b, c, error)) \
    DO(ranks, join, 0, (tenon_device *const *a, uint32_t b, tenon_error *error), (a, b, error))

#define EACH_PLAIN_CALL(DO) \
    DO(device, reserve, 0, ON_DEVICE(const tenon_shape *a), (d, a, error)) \
    DO(device, memory, 0, ON_DEVICE(tenon_memory *a), (d, a, error)) \
    DO(device, transfer_alloc, 1, ON_DEVICE(uint64_t a, void **b), (d, a, b, error)) \
    DO(device, activation_create, 1, \
       ON_DEVICE(const tenon_activation_args *a, tenon_activation **b), (d, a, b, error)) \
    DO(device, activation_import, 0, ON_DEVICE(tenon_activation *a, const float *b, uint32_t c), \
       (d, a, b, c, error)) \
    DO(device, activation_export, 0, ON_DEVICE(const tenon_activation *a, float *b, uint32_t c), \
       (d, a, b, c, error)) \
    DO(device, mark, 0, ON_DEVICE(uint64_t *a), (d, a, error)) \
    DO(device, wait, 0, ON_DEVICE(uint64_t a, uint32_t b), (d, a, b, error)) \
    DO(step, plan, 0, ON_DEVICE(const tenon_batch *a, tenon_plan *b), (d, a, b, error)) \
    DO(step, end, 0, (tenon_device *d, tenon_error *error), (d, error)) \
    DO(cache, block_bytes, 0, ON_DEVICE(uint32_t a, uint64_t *b), (d, a, b, error)) \
    DO(cache, create, 1, ON_DEVICE(const tenon_cache_args *a, tenon_cache **b), (d, a, b, error)) \
    DO(cache, write, 0, ON_DEVICE(const tenon_write_args *a), (d, a, error)) \
    DO(cache, copy_blocks, 0, \
       ON_DEVICE(tenon_cache *a, const uint32_t *b, const uint32_t *c, uint32_t e), \
       (d, a, b, c, e, error)) \
    DO(cache, export_blocks, 0, \
       ON_DEVICE(const tenon_cache *a, const uint32_t *b, uint32_t c, void *e), \
       (d, a, b, c, e, error)) \
    DO(cache, import_blocks, 0, \
       ON_DEVICE(tenon_cache *a, const uint32_t *b, uint32_t c, const void *e), \
       (d, a, b, c, e, error)) \
    DO(cache, statistics, 0, ON_DEVICE(const tenon_cache *a, const tenon_cache_statistics *b), \
       (d, a, b, error)) \
    DO(attention, run, 0, ON_DEVICE(const tenon_attention_args *a), (d, a, error)) \
    DO(gemm, prepare, 1, ON_DEVICE(const tenon_weight_args *a, tenon_weight **b), (d, a, b, error)) \
    DO(gemm, linear, 0, ON_DEVICE(const tenon_linear_args *a), (d, a, error)) \
    DO(gemm, ffn, 0, ON_DEVICE(const tenon_ffn_args *a), (d, a, error)) \
    DO(token, embed, 0, ON_DEVICE(const tenon_embed_args *a), (d, a, error)) \
    DO(token, set_history, 0, ON_DEVICE(const tenon_history *a), (d, a, error)) \
    DO(token, sample, 0, ON_DEVICE(const tenon_sample_args *a), (d, a, error)) \
    DO(graph, capture_begin, 0, (tenon_device *d, tenon_error *error), (d, error))

#define EACH_COLLECTIVE(DO) \
    DO(graph, replay, ON_DEVICE(tenon_graph *a), (d, a, error)) \
    DO(ranks, sum, ON_DEVICE(const tenon_sum_args *a), (d, a, error)) \
    DO(ranks, gather, ON_DEVICE(const tenon_gather_args *a), (d, a, error)) \
    DO(ranks, share_tokens, (tenon_device *d, tenon_error *error), (d, error))

#define EACH_DESTRUCTOR(DO) \
    DO(device, transfer_free, void *) \
    DO(device, activation_destroy, tenon_activation *) \
    DO(cache, destroy, tenon_cache *) \
    DO(gemm, release, tenon_weight *) \
    DO(graph, destroy, tenon_graph *)

EACH_CALL_WITHOUT_DEVICE(FAILING_WITHOUT_DEVICE)
EACH_PLAIN_CALL(FAILING)
EACH_COLLECTIVE(FAILING_AFTERWARDS)
EACH_DESTRUCTOR(COUNTED)
// clang-format on

static void device_close(tenon_device *device)
{
    call_fault.live_object_count -= device != NULL;
    inner->device->close(device);
}

/* A capture ends even when this fails. */
static tenon_status graph_capture_end(tenon_device *device, tenon_graph **graph, tenon_error *error)
{
    tenon_graph *captured = NULL;
    TENON_TRY(inner->graph->capture_end(device, &captured, error));
    const tenon_status status = admit(device, "graph.capture_end", error);
    if (status != TENON_OK) {
        inner->graph->destroy(device, captured);
        return status;
    }
    call_fault.live_object_count++;
    *graph = captured;
    return TENON_OK;
}

const tenon_backend *tenon_backend_v1(void)
{
    static wrapper_tables tables;
    inner = wrapper_load_plugin("tests/engine/.libs/lagging.so");
    if (!inner)
        return NULL;
    wrapper_copy_tables(&tables, inner, "failing");
#define INSTALL(table, call, ...) tables.table.call = table##_##call;
    EACH_CALL_WITHOUT_DEVICE(INSTALL)
    EACH_PLAIN_CALL(INSTALL)
    EACH_COLLECTIVE(INSTALL)
    EACH_DESTRUCTOR(INSTALL)
    tables.device.close = device_close;
    tables.graph.capture_end = graph_capture_end;
    return &tables.backend;
}
