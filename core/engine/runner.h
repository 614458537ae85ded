/* Turns a schedule into the plugin's calls. Nothing here waits, except runner_wait. */
#ifndef TENON_ENGINE_RUNNER_H
#define TENON_ENGINE_RUNNER_H

#include "engine/graphs.h"
#include "engine/scheduler.h"

typedef struct runner {
    const backend_device *backend;
    graph_set graphs;
    uint64_t mark; /* the end of the last step whose sampling was queued */
    uint64_t step_count, row_count;

    uint32_t *row_counts, *lengths;       /* [max_sequences] */
    const uint32_t **block_tables;        /* [max_sequences] */
    int32_t *tokens;                      /* [max_rows] */
    uint32_t *output_rows;                /* [max_outputs] */
    tenon_sampling *samplings;            /* [max_outputs] */
    const tenon_sampling **sampling_list; /* [max_outputs] */
    tenon_sample *samples;                /* [max_outputs], transfer */
} runner;

/* Needs runner_destroy even if it fails. */
tenon_status runner_init(runner *self, const forward_pass *pass, const tenon_shape *shape,
                         bool uses_graphs, tenon_error *error);
void runner_destroy(runner *self);

/* May come while the step before still runs: unknown tokens are read from their slots. */
tenon_status runner_queue_forward(runner *self, const schedule *step, tenon_error *error);
/* Comes once the samples of the step before have been accepted, and overwrites them. */
tenon_status runner_queue_sampling(runner *self, const schedule *step, tenon_error *error);
/* Afterwards `samples` has one entry for each output, in the schedule's order. */
tenon_status runner_wait(const runner *self, uint32_t timeout_ms, tenon_error *error);

/* The position of the token that a chunk's first output predicts. */
static inline uint32_t first_predicted_position(const chunk *part)
{
    return part->start + part->row_count - part->output_count + 1;
}

#endif
