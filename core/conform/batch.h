/* The batch of one step. */
#ifndef TENON_CONFORM_BATCH_H
#define TENON_CONFORM_BATCH_H

#include "conform/trial.h"

/* A sequence's share of a step: the last `rows` of its `length` tokens. */
typedef struct test_sequence {
    uint32_t rows, length;
} test_sequence;

typedef struct test_batch {
    uint32_t sequence_count, rows, output_count;
    uint32_t *row_counts, *lengths;      /* [sequence_count] */
    uint32_t **blocks;                   /* [sequence_count], indices into block_ids */
    const uint32_t *block_ids;           /* the cache's own numbers; NULL means the indices */
    int32_t *tokens;                     /* [rows] */
    uint32_t *sequence_of, *position_of; /* [rows] */
    uint32_t *output_rows;               /* room for every row */
    tenon_plan plan;
} test_batch;

/* Has random tokens and consecutive blocks, and each sequence's last row is an output. */
test_batch *test_batch_create(trial *t, const test_sequence *sequences, uint32_t count);
/* One prompt, for calls that do not care how rows fall into sequences. */
test_batch *test_batch_of_rows(trial *t, uint32_t rows);
/* Begins the step, and has failures describe it. */
void test_batch_plan(trial *t, test_batch *batch);

/* Raises the scene's limits to hold these sequences. */
void test_sequences_fit(trial_scene *scene, const test_sequence *sequences, uint32_t count);
/* Mostly raises them further, which lets the plugin pad; sometimes leaves them to be met exactly.
 */
void test_scene_leave_room(trial *t, trial_scene *scene);
uint32_t test_sequences_blocks(const trial *t, const test_sequence *sequences, uint32_t count);

#endif
