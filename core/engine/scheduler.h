/* Decides what each step runs. It may plan a step while the one before is still in flight. */
#ifndef TENON_ENGINE_SCHEDULER_H
#define TENON_ENGINE_SCHEDULER_H

#include "engine/block_manager.h"
#include "engine/forecast.h"

/* One sequence's rows in a step: positions from `start`, of which the last get logits. */
typedef struct chunk {
    sequence *owner;
    uint32_t start, row_count, output_count;
    bool has_new_slot;
} chunk;

typedef struct schedule {
    chunk *chunks; /* [max_sequences] */
    uint32_t count;
} schedule;

typedef struct scheduler_args {
    uint32_t max_sequences; /* running at once; at most max_rows and max_outputs */
    uint32_t max_rows, max_outputs;
    bool splits_prompts; /* if not, max_rows must hold the longest sequence */
    uint32_t lookahead;  /* steps of growth that admission leaves room for */
    block_manager_args blocks;
} scheduler_args;

typedef struct scheduler_counts {
    uint32_t waiting, running;
    uint64_t preemptions, swaps;
    uint64_t prompt_tokens, reused_tokens; /* at first admissions */
} scheduler_counts;

typedef struct scheduler {
    scheduler_args args;
    block_manager blocks;
    block_pool slots;
    sequence_list waiting, running; /* oldest first */
    sequence_list retired;          /* ended, and holding nothing: the caller takes them out */
    uint32_t steps_in_flight;
    double typical_output; /* a moving mean over the sequences that were free to stop early */
    forecast forecast;
    scheduler_counts counts;
} scheduler;

/* Needs scheduler_destroy even if it fails. Sequences stay the caller's. */
tenon_status scheduler_init(scheduler *self, const scheduler_args *args, tenon_error *error);
void scheduler_destroy(scheduler *self);

/* The sequence, at its final length, must fit in the cache alone. */
void scheduler_add(scheduler *self, sequence *added);
/* Retires the sequence, as soon as it has no step in flight. */
void scheduler_end(scheduler *self, sequence *ended);

/* Whether the next step needs a preemption, so that the one in flight must complete first. */
bool scheduler_must_drain(const scheduler *self);
/* Queues any swaps. A schedule that is not empty is in flight until it is completed. */
tenon_status scheduler_plan(scheduler *self, schedule *next, tenon_error *error);
/* In the order of planning, once the step's tokens have been appended. Empties `done`. */
void scheduler_complete(scheduler *self, schedule *done);

#endif
