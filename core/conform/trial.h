/* One run of one case. The trial owns whatever the case makes, and a failure leaves the case at
 * once, as an assertion leaves a unit test. So cases check no status and free nothing. */
#ifndef TENON_CONFORM_TRIAL_H
#define TENON_CONFORM_TRIAL_H

#include "base/error.h"
#include "base/random.h"
#include "conform/conform.h"
#include "ranks/group.h"

#include <setjmp.h>

#define TRIAL_MAX_HEAD_SIZE 256

typedef enum trial_object {
    TRIAL_TRANSFER,
    TRIAL_ACTIVATION,
    TRIAL_WEIGHT,
    TRIAL_CACHE,
    TRIAL_GRAPH,
} trial_object;

typedef struct trial {
    /* Set by whoever runs it. */
    const backend_device *target;
    const tenon_backend *backend;
    tenon_device *device;
    tenon_requirements requirements;
    random_stream random;
    bool quick;
    uint32_t rank_count; /* with TENON_FEATURE_RANKS, `backend` and `device` become a group's */

    /* The scene: what was last reserved, and how a failure describes it. */
    tenon_shape shape;
    float rope_frequencies[TRIAL_MAX_HEAD_SIZE / 2];
    char scene[256], step[256];

    conform_outcome outcome;
    tenon_status status; /* of the call that failed, if one did */
    tenon_error error;   /* where calls leave their sentence */
    char detail[1536];
    double tolerance_spent;

    struct trial_memory *memory, *loans;
    struct trial_holding *holdings;
    bool in_step, capturing;
    jmp_buf exit;
} trial;

/* The model and the limits to reserve. Zero gives something small. */
typedef struct trial_scene {
    uint32_t hidden_size, ffn_size, vocab_size;
    uint32_t query_heads, kv_heads, window;
    uint32_t block_size; /* 0: the plugin's choice */
    uint32_t max_rows, max_sequences, max_outputs, max_length, slot_count;
    uint32_t expert_count, experts_per_row, expert_ffn_size;
    float rope_scale; /* 0: 1 */
    bool unrotated;
} trial_scene;

/* Runs `body`, sets the outcome, and releases all that it made. */
void trial_run(trial *t, void (*body)(trial *t, const void *argument), const void *argument);

__attribute__((format(printf, 2, 3))) _Noreturn void trial_fail(trial *t, const char *format, ...);
__attribute__((format(printf, 2, 3))) _Noreturn void trial_skip(trial *t, const char *format, ...);
void trial_check(trial *t, const char *call, tenon_status status);

/* Calls table.function(device, arguments..., error), and fails the trial if that fails. */
#define TRIAL_CALL(t, table, function, ...)                                                        \
    trial_check((t), #table "." #function,                                                         \
                (t)->backend->table->function((t)->device, __VA_ARGS__, &(t)->error))

/* Starts a new scene: releases all objects and memory of the one before, and reserves. */
void trial_reserve(trial *t, trial_scene scene);
/* Adds to what a failure says of the scene. */
__attribute__((format(printf, 2, 3))) void trial_describe(trial *t, const char *format, ...);
tenon_verdict trial_ask(trial *t, const tenon_requirements *requirements);
void trial_wait(trial *t);
void trial_end_step(trial *t);
void trial_capture_begin(trial *t);
tenon_graph *trial_capture_end(trial *t);
void trial_replay(trial *t, tenon_graph *graph);

/* Zeroed, and kept until the scene ends. */
__attribute__((returns_nonnull)) void *trial_alloc(trial *t, size_t count, size_t size);
void trial_hold(trial *t, trial_object kind, void *object);

/* A copy for a call to borrow. Reclaiming wipes every copy, which exposes a plugin that reads
 * its arguments after it has returned. NULL stays NULL. */
void *trial_lend(trial *t, const void *data, size_t count, size_t size);
void trial_reclaim(trial *t);

/* Poisoned transfer memory between guard bytes. */
void *trial_transfer(trial *t, size_t bytes);
void trial_check_guards(trial *t, const char *what, const void *transfer, size_t bytes);

/* From `low` to `high`, both included. */
uint32_t trial_between(trial *t, uint32_t low, uint32_t high);
bool trial_one_in(trial *t, uint32_t count);
/* Close to a standard normal, and within 3.5. */
double trial_normal(trial *t);
/* The numbers below `count`, shuffled. */
uint32_t *trial_permutation(trial *t, uint32_t count);

#define TRIAL_PICK(t, array) ((array)[random_below(&(t)->random, (uint32_t)ARRAY_LENGTH(array))])

static inline bool trial_has_feature(const trial *t, uint64_t feature)
{
    return (t->requirements.features & feature) != 0;
}

static inline uint32_t divide_up(uint32_t count, uint32_t size)
{
    return (count + size - 1) / size;
}

static inline uint32_t smaller(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static inline uint32_t larger(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

/* Sizes that fill an accelerator may call for other kernels and schedules. The host would only
 * take longer over them. */
static inline bool trial_stays_small(const trial *t)
{
    return t->quick || t->target->info.is_host;
}

#endif
