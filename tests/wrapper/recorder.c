#include "wrapper/recorder.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_CALLS = 64,
};

struct tenon_graph {
    uint64_t key;
    uint32_t count;
    forward_call calls[MAX_CALLS];
};

static const tenon_backend *inner;
static recorder_hooks hooks;
static uint32_t rank_count; /* of the latest join */

/* A step stays on the thread that planned it, and each rank has its own. */
static _Thread_local uint64_t planned_key;
static _Thread_local tenon_graph *capture;

tenon_status recorder_run(tenon_device *device, forward_call call, tenon_error *error)
{
    switch (call.kind) {
    case CALL_EMBED:
        return inner->token->embed(device, &call.embed, error);
    case CALL_LINEAR:
        call.linear.operand = &call.operand;
        return inner->gemm->linear(device, &call.linear, error);
    case CALL_FFN:
        call.ffn.operand = &call.operand;
        return inner->gemm->ffn(device, &call.ffn, error);
    case CALL_WRITE:
        return inner->cache->write(device, &call.write, error);
    case CALL_SUM:
        return inner->ranks->sum(device, &call.sum, error);
    case CALL_GATHER:
        call.gather.widths = call.widths;
        return inner->ranks->gather(device, &call.gather, error);
    default:
        return inner->attention->run(device, &call.attend, error);
    }
}

/* ---- Forward calls ---- */

static tenon_status take(tenon_device *device, forward_call call, tenon_error *error)
{
    if (capture && capture->count == MAX_CALLS)
        return TENON_FAIL(error, TENON_ERROR_NO_MEMORY, "the model has too many layers to record");
    if (capture)
        capture->calls[capture->count++] = call;
    return hooks.forward(device, call, capture ? CALL_IS_CAPTURED : CALL_IS_EAGER, error);
}

static tenon_status embed(tenon_device *device, const tenon_embed_args *args, tenon_error *error)
{
    return take(device, (forward_call){CALL_EMBED, .embed = *args}, error);
}

static tenon_status linear(tenon_device *device, const tenon_linear_args *args, tenon_error *error)
{
    const forward_call call = {CALL_LINEAR, .linear = *args, .operand = *args->operand};
    return take(device, call, error);
}

static tenon_status ffn(tenon_device *device, const tenon_ffn_args *args, tenon_error *error)
{
    return take(device, (forward_call){CALL_FFN, .ffn = *args, .operand = *args->operand}, error);
}

static tenon_status write_cache(tenon_device *device, const tenon_write_args *args,
                                tenon_error *error)
{
    return take(device, (forward_call){CALL_WRITE, .write = *args}, error);
}

static tenon_status attend(tenon_device *device, const tenon_attention_args *args,
                           tenon_error *error)
{
    return take(device, (forward_call){CALL_ATTEND, .attend = *args}, error);
}

static tenon_status join(tenon_device *const *devices, uint32_t count, tenon_error *error)
{
    if (count > RECORDER_MAX_RANKS)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED, "there are too many ranks to record");
    rank_count = count;
    return inner->ranks->join(devices, count, error);
}

static tenon_status sum(tenon_device *device, const tenon_sum_args *args, tenon_error *error)
{
    return take(device, (forward_call){CALL_SUM, .sum = *args}, error);
}

static tenon_status gather(tenon_device *device, const tenon_gather_args *args, tenon_error *error)
{
    forward_call call = {CALL_GATHER, .gather = *args};
    memcpy(call.widths, args->widths, rank_count * sizeof *call.widths);
    return take(device, call, error);
}

/* ---- Graphs ---- */

static tenon_status plan(tenon_device *device, const tenon_batch *batch, tenon_plan *planned,
                         tenon_error *error)
{
    TENON_TRY(inner->step->plan(device, batch, planned, error));
    planned->graph_key = planned_key = hooks.graph_key(batch);
    return TENON_OK;
}

static tenon_status capture_begin(tenon_device *device, tenon_error *error)
{
    (void)device;
    if (capture)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the capture before this one never ended");
    capture = calloc(1, sizeof *capture);
    if (!capture)
        return TENON_FAIL(error, TENON_ERROR_NO_MEMORY, "no room for a graph");
    capture->key = planned_key;
    return TENON_OK;
}

static tenon_status capture_end(tenon_device *device, tenon_graph **graph, tenon_error *error)
{
    (void)device;
    (void)error;
    *graph = capture;
    capture = NULL;
    return TENON_OK;
}

static tenon_status replay(tenon_device *device, tenon_graph *graph, tenon_error *error)
{
    if (graph->key != planned_key)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a graph was replayed under another key");
    for (uint32_t i = 0; i < graph->count; i++)
        TENON_TRY(hooks.forward(device, graph->calls[i], CALL_IS_REPLAYED, error));
    return inner->step->end(device, error);
}

static void destroy_graph(tenon_device *device, tenon_graph *graph)
{
    (void)device;
    free(graph);
}

void recorder_install(wrapper_tables *tables, const tenon_backend *wrapped, recorder_hooks given)
{
    inner = wrapped;
    hooks = given;
    tables->step.plan = plan;
    tables->token.embed = embed;
    tables->gemm.linear = linear;
    tables->gemm.ffn = ffn;
    tables->cache.write = write_cache;
    tables->attention.run = attend;
    tables->ranks.join = join;
    tables->ranks.sum = sum;
    tables->ranks.gather = gather;
    tables->graph =
        (tenon_graph_ops){sizeof tables->graph, capture_begin, capture_end, replay, destroy_graph};
    tables->backend.graph = &tables->graph;
}
