#include "engine/graph_check.h"

#include "base/log.h"
#include "base/random.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MAX_SEQUENCES = 3, /* not a power of two, so that the graph has padding */
    BLOCKS_EACH = 2,   /* two positions, whatever the block size */
};

/* Two groups of sequences, of one shape but with different tokens and blocks. */
typedef enum group {
    CAPTURED,
    REPLAYED,
    GROUP_COUNT
} group;

/* The same kernels should give the same bits, but a plugin may sum in a varying order. A stale
 * input gives a difference of the order of the logits themselves. */
#define MAX_RELATIVE_DIFFERENCE 0.02

typedef struct trial {
    forward_pass pass;
    uint32_t sequence_count, vocab_size;
    tenon_graph *graph;
    float *replayed, *eager; /* [sequence_count][vocab_size] */
} trial;

/* Plans a step in which each of the group's sequences runs one position. */
static tenon_status plan_step(const trial *self, group which, uint32_t position, tenon_plan *plan,
                              tenon_error *error)
{
    uint32_t row_counts[MAX_SEQUENCES];
    uint32_t lengths[MAX_SEQUENCES];
    uint32_t output_rows[MAX_SEQUENCES];
    uint32_t blocks[MAX_SEQUENCES][BLOCKS_EACH];
    const uint32_t *tables[MAX_SEQUENCES];
    int32_t tokens[MAX_SEQUENCES];
    random_stream draws = {.seed = position * GROUP_COUNT + which};
    for (uint32_t i = 0; i < self->sequence_count; i++) {
        row_counts[i] = 1;
        lengths[i] = position + 1;
        output_rows[i] = i;
        for (uint32_t block = 0; block < BLOCKS_EACH; block++)
            blocks[i][block] = (which * MAX_SEQUENCES + i) * BLOCKS_EACH + block;
        tables[i] = blocks[i];
        tokens[i] = (int32_t)random_below(&draws, self->vocab_size);
    }

    const tenon_batch batch = {
        .size = sizeof batch,
        .sequence_count = self->sequence_count,
        .row_counts = row_counts,
        .lengths = lengths,
        .blocks = tables,
        .tokens = tokens,
        .output_count = self->sequence_count,
        .output_rows = output_rows,
    };
    *plan = (tenon_plan){.size = sizeof *plan};
    return self->pass.backend->ops->step->plan(self->pass.backend->device, &batch, plan, error);
}

static tenon_status run_eagerly(const trial *self, group which, uint32_t position,
                                tenon_error *error)
{
    tenon_plan plan;
    TENON_TRY(plan_step(self, which, position, &plan, error));
    return model_forward(self->pass.model, self->pass.cache, error);
}

static tenon_status read_logits(const trial *self, float *logits, tenon_error *error)
{
    const backend_device *backend = self->pass.backend;
    return backend->ops->device->activation_export(backend->device, model_logits(self->pass.model),
                                                   logits, self->sequence_count, error);
}

static double relative_difference(const trial *self)
{
    double difference = 0;
    double size = 0;
    for (size_t i = 0; i < (size_t)self->sequence_count * self->vocab_size; i++) {
        const double eager = self->eager[i];
        const double replayed = self->replayed[i];
        if (!isfinite(eager) != !isfinite(replayed))
            return INFINITY;
        if (isfinite(eager)) {
            difference += (replayed - eager) * (replayed - eager);
            size += eager * eager;
        }
    }
    return difference == 0 ? 0 : sqrt(difference / size);
}

/* Captures on one group, lets an eager step overwrite all scratch memory, replays on the other. */
static tenon_status compare(trial *self, tenon_error *error)
{
    const backend_device *backend = self->pass.backend;
    tenon_plan captured;
    TENON_TRY(plan_step(self, CAPTURED, 1, &captured, error));
    if (captured.graph_key == 0)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED, "it cannot capture a decode step");
    TENON_TRY(graph_capture(&self->pass, &self->graph, error));
    TENON_TRY(run_eagerly(self, CAPTURED, 1, error));

    tenon_plan replayed;
    TENON_TRY(plan_step(self, REPLAYED, 1, &replayed, error));
    if (replayed.graph_key != captured.graph_key)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "steps of one shape got different keys");
    TENON_TRY(backend->ops->graph->replay(backend->device, self->graph, error));
    TENON_TRY(read_logits(self, self->replayed, error));
    TENON_TRY(run_eagerly(self, REPLAYED, 1, error));
    TENON_TRY(read_logits(self, self->eager, error));

    const double difference = relative_difference(self);
    if (difference > MAX_RELATIVE_DIFFERENCE)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "a replay's logits differ from an eager run's by %.1f%%",
                          100 * difference);
    return TENON_OK;
}

static tenon_status run_trial(trial *self, bool *graphs_work, tenon_error *error)
{
    const backend_device *backend = self->pass.backend;
    if (!self->replayed || !self->eager)
        return FAIL_NO_MEMORY(error, "the graph check");
    const tenon_cache_args args =
        model_cache_args(self->pass.model, GROUP_COUNT * MAX_SEQUENCES * BLOCKS_EACH);
    TENON_TRY(backend->ops->cache->create(backend->device, &args, &self->pass.cache, error));
    TENON_TRY(run_eagerly(self, CAPTURED, 0, error));
    TENON_TRY(run_eagerly(self, REPLAYED, 0, error));

    const tenon_status status = compare(self, error);
    if (status == TENON_ERROR_DEVICE)
        return status;
    *graphs_work = status == TENON_OK;
    if (!*graphs_work)
        log_write(TENON_LOG_WARNING,
                  "graphs are off, since %s failed the start-up check: %s. Results stay right, "
                  "but steps are slower; report this to the plugin's maker",
                  backend->ops->name, error->message);
    return read_logits(self, self->eager, error); /* waits, before the cache is destroyed */
}

tenon_status graph_check(const backend_device *backend, model *loaded, const tenon_shape *shape,
                         bool *graphs_work, tenon_error *error)
{
    const uint32_t count = MIN(MAX_SEQUENCES, shape->max_sequences);
    trial self = {
        .pass = {.backend = backend, .model = loaded},
        .sequence_count = count,
        .vocab_size = shape->vocab_size,
        .replayed = calloc((size_t)count * shape->vocab_size, sizeof(float)),
        .eager = calloc((size_t)count * shape->vocab_size, sizeof(float)),
    };
    const tenon_status status = run_trial(&self, graphs_work, error);
    backend->ops->graph->destroy(backend->device, self.graph);
    backend->ops->cache->destroy(backend->device, self.pass.cache);
    free(self.replayed);
    free(self.eager);
    return status;
}
