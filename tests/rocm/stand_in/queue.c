/* One in-order queue for all streams, with its events and graphs. */
#include "stand_in.h"

#include <stdlib.h>
#include <string.h>

typedef struct command_list {
    command *commands;
    size_t count, capacity;
} command_list;

typedef struct event_state {
    uint64_t position; /* in all the commands ever queued */
    bool was_polled;
} event_state;

static command_list waiting, *captured;
static uint64_t finished;
static bool capture_is_spoiled, has_faulted;

static hipError_t append(command_list *list, const command *commands, size_t count)
{
    if (list->count + count > list->capacity) {
        const size_t capacity = 2 * (list->count + count);
        command *grown = realloc(list->commands, capacity * sizeof *grown);
        if (!grown)
            return hipErrorOutOfMemory;
        *list = (command_list){grown, list->count, capacity};
    }
    for (size_t i = 0; i < count; i++)
        list->commands[list->count++] = commands[i];
    return hipSuccess;
}

static hipError_t destroy_list(command_list *list)
{
    free(list->commands);
    free(list);
    return hipSuccess;
}

static bool run(const command *what)
{
    if (what->kind == COMMAND_LAUNCH)
        return grid_run(what->kernel, what->params, what->grid);
    if (what->kind == COMMAND_COPY)
        memcpy(what->target, what->source, what->bytes);
    if (what->kind == COMMAND_FILL)
        memory_fill(what->target, what->value, what->bytes);
    return true;
}

static hipError_t run_until(uint64_t position)
{
    if (captured) {
        capture_is_spoiled = true;
        return refuse(hipErrorStreamCaptureUnsupported, "waiting or allocating in a capture");
    }
    if (position > finished && !has_faulted) {
        const size_t count = position - finished;
        memory_admit_device(true);
        for (size_t i = 0; i < count && !has_faulted; i++)
            has_faulted = !run(&waiting.commands[i]);
        memory_admit_device(false);
        waiting.count -= count;
        memmove(waiting.commands, waiting.commands + count, waiting.count * sizeof(command));
        finished = position;
    }
    return has_faulted ? refuse(hipErrorLaunchFailure, "a wave's lanes diverged") : hipSuccess;
}

hipError_t queue_add(hipStream_t stream, const command *what)
{
    if (!stream)
        return refuse(hipErrorInvalidHandle, "the null stream is not ordered with the others");
    return append(captured ? captured : &waiting, what, 1);
}

hipError_t queue_finish(void)
{
    return run_until(finished + waiting.count);
}

bool queue_is_capturing(void)
{
    return captured != NULL;
}

/* ---- Streams ---- */

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned int flags)
{
    (void)flags;
    *stream = (hipStream_t)&waiting;
    return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t stream)
{
    return stream ? queue_finish() : hipErrorInvalidHandle;
}

hipError_t hipStreamDestroy(hipStream_t stream)
{
    return hipStreamSynchronize(stream);
}

/* ---- Events ---- */

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags)
{
    (void)flags;
    event_state *state = calloc(1, sizeof *state);
    *event = (hipEvent_t)state;
    return *event ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hipEventDestroy(hipEvent_t event)
{
    free(event);
    return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream)
{
    if (captured || !stream)
        return refuse(hipErrorInvalidHandle, "an event in a capture, or on the null stream");
    event_state *state = (event_state *)event;
    if (state->position > finished)
        return refuse(hipErrorInvalidHandle, "recording an event that is still being recorded");
    *state = (event_state){.position = finished + waiting.count + 1};
    return queue_add(stream, &(command){.kind = COMMAND_EVENT});
}

hipError_t hipEventSynchronize(hipEvent_t event)
{
    return run_until(((event_state *)event)->position);
}

/* The first poll never finds work done. */
hipError_t hipEventQuery(hipEvent_t event)
{
    event_state *state = (event_state *)event;
    if (state->was_polled || state->position <= finished)
        return hipEventSynchronize(event);
    state->was_polled = true;
    return hipErrorNotReady;
}

/* ---- Graphs ---- */

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode)
{
    (void)mode;
    if (captured || !stream)
        return refuse(hipErrorIllegalState, "a capture within another, or of the null stream");
    capture_is_spoiled = false;
    captured = calloc(1, sizeof *captured);
    return captured ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *pGraph)
{
    command_list *list = captured;
    if (!list || !stream)
        return refuse(hipErrorIllegalState, "ending a capture that was not begun");
    captured = NULL;
    *pGraph = capture_is_spoiled ? NULL : (hipGraph_t)list;
    if (!capture_is_spoiled)
        return hipSuccess;
    destroy_list(list);
    return hipErrorStreamCaptureInvalidated;
}

hipError_t hipGraphInstantiate(hipGraphExec_t *pGraphExec, hipGraph_t graph,
                               hipGraphNode_t *pErrorNode, char *pLogBuffer, size_t bufferSize)
{
    (void)pErrorNode, (void)pLogBuffer, (void)bufferSize;
    const command_list *list = (command_list *)graph;
    command_list *copy = calloc(1, sizeof *copy);
    *pGraphExec = (hipGraphExec_t)copy;
    return copy ? append(copy, list->commands, list->count) : hipErrorOutOfMemory;
}

hipError_t hipGraphLaunch(hipGraphExec_t graphExec, hipStream_t stream)
{
    const command_list *list = (command_list *)graphExec;
    if (captured || !stream)
        return refuse(hipErrorIllegalState, "a graph in a capture, or on the null stream");
    return append(&waiting, list->commands, list->count);
}

hipError_t hipGraphDestroy(hipGraph_t graph)
{
    return destroy_list((command_list *)graph);
}

hipError_t hipGraphExecDestroy(hipGraphExec_t graphExec)
{
    return destroy_list((command_list *)graphExec);
}
