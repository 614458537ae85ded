/* One in-order queue for all streams of a device, with its events and graphs. */
#include "stand_in.h"

#include <stdlib.h>
#include <string.h>

typedef struct command_list {
    command *commands;
    size_t count, capacity;
} command_list;

typedef struct queue {
    command_list waiting, *captured;
    size_t done;       /* of the waiting commands */
    uint64_t finished; /* of all that were ever queued */
    bool capture_is_spoiled;
} queue;

typedef struct event_state {
    queue *owner;
    uint64_t position; /* in all the commands ever queued */
    bool was_polled;
} event_state;

static queue queues[MAX_DEVICES];
static bool has_faulted;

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

static const command *head_of(const queue *q)
{
    return q->done < q->waiting.count ? &q->waiting.commands[q->done] : NULL;
}

static void pop(queue *q)
{
    q->finished++;
    if (++q->done == q->waiting.count)
        q->done = q->waiting.count = 0;
}

/* Brings every peer to its next collective. A peer that has none queued would hang a real one. */
static bool meet(uint32_t peers)
{
    const command *heads[MAX_DEVICES];
    uint32_t count = 0;
    for (queue *q = queues; q < queues + MAX_DEVICES; q++) {
        if (!(peers >> (q - queues) & 1))
            continue;
        for (; head_of(q) && head_of(q)->kind < COMMAND_SUM; pop(q))
            if (!run(head_of(q)))
                return false;
        heads[count] = head_of(q);
        if (!heads[count++])
            return false;
    }
    if (!collective_run(heads, count))
        return false;
    for (queue *q = queues; q < queues + MAX_DEVICES; q++)
        if (peers >> (q - queues) & 1)
            pop(q);
    return true;
}

static bool run_head(queue *q)
{
    const command *head = head_of(q);
    if (head->kind >= COMMAND_SUM)
        return meet(head->peers);
    const bool has_run = run(head);
    pop(q);
    return has_run;
}

static hipError_t run_until(queue *q, uint64_t position)
{
    if (q->captured) {
        q->capture_is_spoiled = true;
        return refuse(hipErrorStreamCaptureUnsupported, "waiting or allocating in a capture");
    }
    if (position > q->finished && !has_faulted) {
        memory_admit_device(true);
        while (position > q->finished && !has_faulted)
            has_faulted = !run_head(q);
        memory_admit_device(false);
    }
    return has_faulted ? refuse(hipErrorLaunchFailure,
                                "a wave's lanes diverged, or the ranks' collectives did")
                       : hipSuccess;
}

static uint64_t end_of(const queue *q)
{
    return q->finished + q->waiting.count - q->done;
}

static queue *own_queue(void)
{
    return &queues[current_device()];
}

/* NULL for the null stream, which is not ordered with the others, and for another device's. */
static queue *queue_of(hipStream_t stream)
{
    return stream == (hipStream_t)own_queue() ? own_queue() : NULL;
}

hipError_t queue_add(hipStream_t stream, const command *what)
{
    TAKE_TURN;
    queue *q = queue_of(stream);
    if (!q)
        return refuse(hipErrorInvalidHandle, "the null stream, or that of another device");
    return append(q->captured ? q->captured : &q->waiting, what, 1);
}

hipError_t queue_finish(void)
{
    TAKE_TURN;
    return run_until(own_queue(), end_of(own_queue()));
}

bool queue_is_capturing(void)
{
    return own_queue()->captured != NULL;
}

/* ---- Streams ---- */

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned int flags)
{
    (void)flags;
    *stream = (hipStream_t)own_queue();
    return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t stream)
{
    return queue_of(stream) ? queue_finish() : hipErrorInvalidHandle;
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
    if (state)
        state->owner = own_queue();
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
    TAKE_TURN;
    event_state *state = (event_state *)event;
    queue *q = state->owner;
    if (q->captured || q != queue_of(stream))
        return refuse(hipErrorInvalidHandle, "an event in a capture, or on a stream not its own");
    if (state->position > q->finished)
        return refuse(hipErrorInvalidHandle, "recording an event that is still being recorded");
    *state = (event_state){q, .position = end_of(q) + 1};
    return queue_add(stream, &(command){.kind = COMMAND_EVENT});
}

hipError_t hipEventSynchronize(hipEvent_t event)
{
    TAKE_TURN;
    const event_state *state = (event_state *)event;
    return run_until(state->owner, state->position);
}

/* The first poll never finds work done. */
hipError_t hipEventQuery(hipEvent_t event)
{
    TAKE_TURN;
    event_state *state = (event_state *)event;
    if (state->was_polled || state->position <= state->owner->finished)
        return hipEventSynchronize(event);
    state->was_polled = true;
    return hipErrorNotReady;
}

/* ---- Graphs ---- */

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode)
{
    (void)mode;
    queue *q = queue_of(stream);
    if (!q || q->captured)
        return refuse(hipErrorIllegalState, "a capture within another, or of the null stream");
    q->capture_is_spoiled = false;
    q->captured = calloc(1, sizeof *q->captured);
    return q->captured ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *pGraph)
{
    queue *q = queue_of(stream);
    command_list *list = q ? q->captured : NULL;
    if (!list)
        return refuse(hipErrorIllegalState, "ending a capture that was not begun");
    q->captured = NULL;
    *pGraph = q->capture_is_spoiled ? NULL : (hipGraph_t)list;
    if (!q->capture_is_spoiled)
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
    TAKE_TURN;
    const command_list *list = (command_list *)graphExec;
    queue *q = queue_of(stream);
    if (!q || q->captured)
        return refuse(hipErrorIllegalState, "a graph in a capture, or on the null stream");
    return append(&q->waiting, list->commands, list->count);
}

hipError_t hipGraphDestroy(hipGraph_t graph)
{
    return destroy_list((command_list *)graph);
}

hipError_t hipGraphExecDestroy(hipGraphExec_t graphExec)
{
    return destroy_list((command_list *)graphExec);
}
