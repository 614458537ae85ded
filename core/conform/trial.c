#include "conform/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    GUARD_BYTES = 256,
    GUARD_VALUE = 0xA5,
    WAIT_LIMIT_MS = 120000,
    HOST_RANKS = 4,
};

typedef struct trial_memory {
    struct trial_memory *next;
    size_t bytes;
    max_align_t data[];
} trial_memory;

typedef struct trial_holding {
    struct trial_holding *next;
    trial_object kind;
    void *object;
} trial_holding;

/* ---- Ownership ---- */

static void *allocate(trial *t, trial_memory **list, size_t bytes)
{
    trial_memory *memory = calloc(1, sizeof *memory + bytes);
    if (!memory)
        trial_fail(t, "out of host memory for %zu bytes", bytes);
    memory->next = *list;
    memory->bytes = bytes;
    *list = memory;
    return memory->data;
}

static void free_all(trial_memory **list)
{
    while (*list) {
        trial_memory *next = (*list)->next;
        free(*list);
        *list = next;
    }
}

void *trial_alloc(trial *t, size_t count, size_t size)
{
    return allocate(t, &t->memory, count * size);
}

void *trial_lend(trial *t, const void *data, size_t count, size_t size)
{
    return data ? memcpy(allocate(t, &t->loans, count * size), data, count * size) : NULL;
}

void trial_reclaim(trial *t)
{
    while (t->loans) {
        trial_memory *loan = t->loans;
        memset(loan->data, 0, loan->bytes);
        t->loans = loan->next;
        loan->next = t->memory;
        t->memory = loan;
    }
}

static void destroy(trial *t, trial_object kind, void *object)
{
    switch (kind) {
    case TRIAL_TRANSFER:
        t->backend->device->transfer_free(t->device, object);
        break;
    case TRIAL_ACTIVATION:
        t->backend->device->activation_destroy(t->device, object);
        break;
    case TRIAL_WEIGHT:
        t->backend->gemm->release(t->device, object);
        break;
    case TRIAL_CACHE:
        t->backend->cache->destroy(t->device, object);
        break;
    case TRIAL_GRAPH:
        t->backend->graph->destroy(t->device, object);
        break;
    }
}

void trial_hold(trial *t, trial_object kind, void *object)
{
    trial_holding *holding = trial_alloc(t, 1, sizeof *holding);
    *holding = (trial_holding){t->holdings, kind, object};
    t->holdings = holding;
}

static void release_scene(trial *t)
{
    for (; t->holdings; t->holdings = t->holdings->next)
        destroy(t, t->holdings->kind, t->holdings->object);
    free_all(&t->memory);
    free_all(&t->loans);
}

void *trial_transfer(trial *t, size_t bytes)
{
    const size_t guarded = GUARD_BYTES + bytes + GUARD_BYTES;
    void *memory = NULL;
    TRIAL_CALL(t, device, transfer_alloc, guarded, &memory);
    trial_hold(t, TRIAL_TRANSFER, memory);
    return (uint8_t *)memset(memory, GUARD_VALUE, guarded) + GUARD_BYTES;
}

void trial_check_guards(trial *t, const char *what, const void *transfer, size_t bytes)
{
    const uint8_t *start = transfer, *end = start + bytes;
    for (int i = 0; i < GUARD_BYTES; i++) {
        if (start[-1 - i] != GUARD_VALUE)
            trial_fail(t, "%s: a write %d bytes before the start", what, i + 1);
        if (end[i] != GUARD_VALUE)
            trial_fail(t, "%s: a write %d bytes past the end", what, i);
    }
}

/* ---- Outcomes ---- */

/* Leaves the device idle after a case was cut short, so that the next one starts clean. */
static void abandon_work(trial *t)
{
    const tenon_backend *backend = t->backend;
    if (t->in_step)
        (void)backend->step->end(t->device, &t->error);
    tenon_graph *graph = NULL;
    if (t->capturing && backend->graph->capture_end(t->device, &graph, &t->error) == TENON_OK)
        backend->graph->destroy(t->device, graph);

    uint64_t mark = 0;
    tenon_status status = backend->device->mark(t->device, &mark, &t->error);
    if (status == TENON_OK)
        status = backend->device->wait(t->device, mark, WAIT_LIMIT_MS, &t->error);
    if (status != TENON_OK)
        t->status = TENON_ERROR_DEVICE;
}

/* A node with one device still tries the collectives, on a group of one. */
static void open_group(trial *t)
{
    const uint32_t asked = t->target->settings.tensor_parallel_size;
    t->rank_count = asked == 1 && t->target->info.is_host ? HOST_RANKS : asked;
    const group_args args = {t->target, t->rank_count, .ffn_grain = 32};
    const tenon_status status = group_open(&args, &t->backend, &t->device, &t->error);
    if (status == TENON_ERROR_UNAVAILABLE && asked == 1)
        trial_skip(t, "%s", t->error.message);
    trial_check(t, "ranks.join", status);
}

void trial_run(trial *t, void (*body)(trial *t, const void *argument), const void *argument)
{
    t->outcome = CONFORM_PASSED;
    if (setjmp(t->exit) == 0) {
        if (trial_has_feature(t, TENON_FEATURE_RANKS))
            open_group(t);
        body(t, argument);
        trial_wait(t);
    } else if (t->status != TENON_ERROR_DEVICE) {
        abandon_work(t);
    }
    release_scene(t);
    if (group_is_behind(t->backend))
        t->backend->device->close(t->device);
}

void trial_fail(trial *t, const char *format, ...)
{
    char cause[sizeof t->error.message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (t->scene[0] || t->step[0])
        (void)snprintf(t->detail, sizeof t->detail, "%.1000s [%s%s%s]", cause, t->scene,
                       t->scene[0] && t->step[0] ? "; " : "", t->step);
    else
        (void)snprintf(t->detail, sizeof t->detail, "%s", cause);
    t->outcome = CONFORM_FAILED;
    longjmp(t->exit, 1);
}

void trial_skip(trial *t, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(t->detail, sizeof t->detail, format, arguments);
    va_end(arguments);
    t->outcome = CONFORM_SKIPPED;
    longjmp(t->exit, 1);
}

void trial_check(trial *t, const char *call, tenon_status status)
{
    if (status == TENON_OK)
        return;
    t->status = status;
    trial_fail(t, "%s failed: %s", call, t->error.message);
}

void trial_describe(trial *t, const char *format, ...)
{
    char addition[sizeof t->scene];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(addition, sizeof addition, format, arguments);
    va_end(arguments);
    const size_t used = strlen(t->scene);
    if (snprintf(t->scene + used, sizeof t->scene - used, "%s%s", used ? ", " : "", addition) < 0)
        t->scene[used] = '\0';
}

/* ---- The device ---- */

tenon_verdict trial_ask(trial *t, const tenon_requirements *requirements)
{
    tenon_verdict verdict = {.size = sizeof verdict};
    trial_check(t, "device.supports",
                t->backend->device->supports(t->target->host, &t->target->info, requirements,
                                             &verdict, &t->error));
    return verdict;
}

void trial_reserve(trial *t, trial_scene scene)
{
    trial_wait(t);
    release_scene(t);
    t->scene[0] = t->step[0] = '\0';

    t->requirements.block_size = scene.block_size;
    const tenon_verdict verdict = trial_ask(t, &t->requirements);
    if (verdict.support == TENON_SUPPORT_UNSUPPORTED)
        trial_skip(t, "%s", verdict.reason);
    if (!verdict.block_size || (scene.block_size && verdict.block_size != scene.block_size))
        trial_fail(t, "device.supports accepted block size %u, but answered %u", scene.block_size,
                   verdict.block_size);
    t->requirements.block_size = verdict.block_size;

    const uint32_t pairs = t->requirements.head_size / 2;
    for (uint32_t i = 0; i < pairs; i++)
        t->rope_frequencies[i] = (float)pow(10000, -(double)i / pairs);
    const uint32_t rows = larger(scene.max_rows, 1);
    t->shape = (tenon_shape){
        .size = sizeof t->shape,
        .requirements = &t->requirements,
        .hidden_size = scene.hidden_size ? scene.hidden_size : 64,
        .ffn_size = scene.ffn_size ? scene.ffn_size : 64,
        .vocab_size = scene.vocab_size ? scene.vocab_size : 64,
        .query_heads = larger(scene.query_heads, larger(t->rank_count, 1)),
        .kv_heads = larger(scene.kv_heads, 1),
        .window = scene.window,
        .rope_frequencies = scene.unrotated ? NULL : t->rope_frequencies,
        .rope_scale = scene.rope_scale > 0 && !scene.unrotated ? scene.rope_scale : 1,
        .max_rows = rows,
        .max_sequences = scene.max_sequences ? scene.max_sequences : rows,
        .max_outputs = scene.max_outputs ? scene.max_outputs : rows,
        .max_length = scene.max_length ? scene.max_length : rows,
        .slot_count = larger(scene.slot_count, 1),
        .expert_count = scene.expert_count,
        .experts_per_row = scene.experts_per_row,
        .expert_ffn_size = scene.expert_ffn_size,
    };
    TRIAL_CALL(t, device, reserve, &t->shape);
}

void trial_wait(trial *t)
{
    uint64_t mark = 0;
    TRIAL_CALL(t, device, mark, &mark);
    TRIAL_CALL(t, device, wait, mark, WAIT_LIMIT_MS);
}

void trial_end_step(trial *t)
{
    t->in_step = false;
    trial_check(t, "step.end", t->backend->step->end(t->device, &t->error));
}

void trial_capture_begin(trial *t)
{
    trial_check(t, "graph.capture_begin", t->backend->graph->capture_begin(t->device, &t->error));
    t->capturing = true;
}

tenon_graph *trial_capture_end(trial *t)
{
    tenon_graph *graph = NULL;
    t->capturing = false;
    TRIAL_CALL(t, graph, capture_end, &graph);
    trial_hold(t, TRIAL_GRAPH, graph);
    return graph;
}

void trial_replay(trial *t, tenon_graph *graph)
{
    t->in_step = false;
    TRIAL_CALL(t, graph, replay, graph);
}

/* ---- Random input ---- */

uint32_t trial_between(trial *t, uint32_t low, uint32_t high)
{
    return low + random_below(&t->random, high - low + 1);
}

bool trial_one_in(trial *t, uint32_t count)
{
    return random_below(&t->random, count) == 0;
}

double trial_normal(trial *t)
{
    const uint64_t bits = random_next(&t->random);
    double sum = 0; /* of four uniform numbers, whose variance is a third */
    for (int shift = 0; shift < 64; shift += 16)
        sum += (uint16_t)(bits >> shift) / 65535.0;
    return (sum - 2) * sqrt(3);
}

uint32_t *trial_permutation(trial *t, uint32_t count)
{
    uint32_t *order = trial_alloc(t, count, sizeof *order);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t other = trial_between(t, 0, i);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}
