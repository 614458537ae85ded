#include "graph.h"

#include "attention.h"
#include "cache.h"
#include "embed.h"
#include "gemm.h"
#include "step.h"

typedef struct call {
    enum {
        CALL_EMBED,
        CALL_LINEAR,
        CALL_FFN,
        CALL_WRITE,
        CALL_ATTEND
    } kind;
    union {
        tenon_embed_args embed;
        tenon_linear_args linear;
        tenon_ffn_args ffn;
        tenon_write_args write;
        tenon_attention_args attend;
    };
    tenon_operand operand; /* a copy, since the caller's is only borrowed */
} call;

struct tenon_graph {
    uint64_t key;
    call *calls;
    size_t count, capacity;
    bool is_incomplete;
};

static tenon_status run_call(tenon_device *device, call next, tenon_error *error)
{
    switch (next.kind) {
    case CALL_EMBED:
        return embed_tokens(device, &next.embed, error);
    case CALL_LINEAR:
        next.linear.operand = &next.operand;
        return gemm_linear(device, &next.linear, error);
    case CALL_FFN:
        next.ffn.operand = &next.operand;
        return gemm_ffn(device, &next.ffn, error);
    case CALL_WRITE:
        return cache_write(device, &next.write, error);
    default:
        return attention_run(device, &next.attend, error);
    }
}

static tenon_status submit(tenon_device *device, call next, tenon_error *error)
{
    tenon_graph *graph = device->capture;
    if (!graph)
        return run_call(device, next, error);
    if (graph->count == graph->capacity) {
        const size_t capacity = MAX(2 * graph->capacity, 16);
        call *calls = reallocarray(graph->calls, capacity, sizeof *calls);
        if (!calls) {
            graph->is_incomplete = true;
            return FAIL_OUT_OF_MEMORY(error, "a graph");
        }
        graph->calls = calls;
        graph->capacity = capacity;
    }
    graph->calls[graph->count++] = next;
    return TENON_OK;
}

tenon_status graph_embed(tenon_device *device, const tenon_embed_args *args, tenon_error *error)
{
    return submit(device, (call){CALL_EMBED, .embed = *args}, error);
}

tenon_status graph_linear(tenon_device *device, const tenon_linear_args *args, tenon_error *error)
{
    return submit(device, (call){CALL_LINEAR, .linear = *args, .operand = *args->operand}, error);
}

tenon_status graph_ffn(tenon_device *device, const tenon_ffn_args *args, tenon_error *error)
{
    return submit(device, (call){CALL_FFN, .ffn = *args, .operand = *args->operand}, error);
}

tenon_status graph_write(tenon_device *device, const tenon_write_args *args, tenon_error *error)
{
    return submit(device, (call){CALL_WRITE, .write = *args}, error);
}

tenon_status graph_attend(tenon_device *device, const tenon_attention_args *args,
                          tenon_error *error)
{
    return submit(device, (call){CALL_ATTEND, .attend = *args}, error);
}

static void destroy(tenon_device *device, tenon_graph *graph)
{
    (void)device;
    if (graph)
        free(graph->calls);
    free(graph);
}

static tenon_status capture_begin(tenon_device *device, tenon_error *error)
{
    TENON_TRY(step_check_planned(device, error));
    if (device->step->graph_key == 0)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "the cpu plugin captures no step unless graphs = true in [plugin:cpu]");
    if (device->capture)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a capture has begun already");
    device->capture = calloc(1, sizeof *device->capture);
    if (!device->capture)
        return FAIL_OUT_OF_MEMORY(error, "a graph");
    device->capture->key = device->step->graph_key;
    return TENON_OK;
}

static tenon_status capture_end(tenon_device *device, tenon_graph **graph, tenon_error *error)
{
    tenon_graph *captured = device->capture;
    device->capture = NULL;
    if (!captured)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "no capture has begun");
    if (captured->is_incomplete) {
        destroy(device, captured);
        return FAIL_OUT_OF_MEMORY(error, "a graph");
    }
    *graph = captured;
    return TENON_OK;
}

static tenon_status replay(tenon_device *device, tenon_graph *graph, tenon_error *error)
{
    TENON_TRY(step_check_planned(device, error));
    if (graph->key != device->step->graph_key)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "the graph was captured under another key than the planned step has");
    for (size_t i = 0; i < graph->count; i++)
        TENON_TRY(run_call(device, graph->calls[i], error));
    return TENON_OK;
}

const tenon_graph_ops graph_ops = {
    .size = sizeof graph_ops,
    .capture_begin = capture_begin,
    .capture_end = capture_end,
    .replay = replay,
    .destroy = destroy,
};
