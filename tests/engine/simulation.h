/* A scheduler over a make-believe device. Each cache slot holds a digest of all the tokens up to
 * its own, and the next token follows from that digest: so any wrong block changes the output. */
#ifndef TENON_TESTS_SIMULATION_H
#define TENON_TESTS_SIMULATION_H

#include "engine/scheduler.h"

enum {
    SIM_VOCAB = 4, /* small, so that prefixes meet by chance */
    SIM_MAX_SEQUENCES = 256,
    SIM_MAX_LENGTH = 1024,
};

typedef struct sim_sequence {
    sequence sequence; /* first, so that a sequence's address is its own */
    sequence_family family;
    uint32_t stop_after; /* generated tokens at which it ends early; or 0 */
    uint32_t next_report;
    int32_t sampled;
    bool was_aborted;
} sim_sequence;

typedef struct simulation {
    scheduler scheduler;
    bool overlaps;   /* plan each step while the last is in flight */
    uint64_t *cache; /* [block_count][block_size] */
    int32_t slots[SIM_MAX_SEQUENCES];
    schedule in_flight, next;
    sim_sequence sequences[SIM_MAX_SEQUENCES];
    uint32_t sequence_count;
    uint32_t step_count, row_count, swap_allocations;
} simulation;

/* Of args.blocks.swap, only block_count is read. */
simulation *sim_create(scheduler_args args, bool overlaps);
/* With a `sibling`, joins its family. */
sim_sequence *sim_add(simulation *sim, sequence_args args, sim_sequence *sibling);
void sim_abort(simulation *sim, sim_sequence *member);
/* Asserts what must hold of every step. */
void sim_step(simulation *sim);
void sim_run(simulation *sim);
/* Asserts that every sequence ended with the right tokens, and that nothing is still held. */
void sim_finish(simulation *sim);

#endif
