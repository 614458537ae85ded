#include "engine/runner.h"

#include "config/text.h"
#include "engine/completion.h"

#include <stdlib.h>

tenon_status runner_init(runner *self, const forward_pass *pass, const tenon_shape *shape,
                         bool uses_graphs, tenon_error *error)
{
    *self = (runner){
        .backend = pass->backend,
        .graphs = {.pass = *pass, .is_enabled = uses_graphs},
        .row_counts = calloc(shape->max_sequences, sizeof(uint32_t)),
        .lengths = calloc(shape->max_sequences, sizeof(uint32_t)),
        .block_tables = calloc(shape->max_sequences, sizeof(uint32_t *)),
        .tokens = calloc(shape->max_rows, sizeof(int32_t)),
        .output_rows = calloc(shape->max_outputs, sizeof(uint32_t)),
        .samplings = calloc(shape->max_outputs, sizeof(tenon_sampling)),
        .sampling_list = calloc(shape->max_outputs, sizeof(tenon_sampling *)),
    };
    if (!self->row_counts || !self->lengths || !self->block_tables || !self->tokens ||
        !self->output_rows || !self->samplings || !self->sampling_list)
        return FAIL_NO_MEMORY(error, "a step's batch");
    for (uint32_t i = 0; i < shape->max_outputs; i++)
        self->sampling_list[i] = &self->samplings[i];

    void *samples = NULL;
    const tenon_status status = self->backend->ops->device->transfer_alloc(
        self->backend->device, shape->max_outputs * sizeof(tenon_sample), &samples, error);
    if (status == TENON_ERROR_NO_MEMORY)
        text_append(error->message, sizeof error->message,
                    "; it is for the %u samples of a step: lower max_num_seqs", shape->max_outputs);
    self->samples = status == TENON_OK ? samples : NULL;
    return status;
}

void runner_destroy(runner *self)
{
    graph_set_destroy(&self->graphs);
    if (self->samples)
        self->backend->ops->device->transfer_free(self->backend->device, self->samples);
    free(self->row_counts);
    free(self->lengths);
    free(self->block_tables);
    free(self->tokens);
    free(self->output_rows);
    free(self->samplings);
    free(self->sampling_list);
    *self = (runner){0};
}

static tenon_status set_history(const runner *self, const sequence *owner, tenon_error *error)
{
    const tenon_history history = {
        .size = sizeof history,
        .slot = owner->slot,
        .tokens = owner->tokens,
        .prompt_count = owner->prompt_length,
        .generated_count = owner->length - owner->prompt_length,
    };
    return self->backend->ops->token->set_history(self->backend->device, &history, error);
}

tenon_status runner_queue_forward(runner *self, const schedule *step, tenon_error *error)
{
    uint32_t row_count = 0;
    uint32_t output_count = 0;
    for (uint32_t i = 0; i < step->count; i++) {
        const chunk *part = &step->chunks[i];
        sequence *owner = part->owner;
        if (part->has_new_slot && completion_has_penalties(completion_of(owner)))
            TENON_TRY(set_history(self, owner, error));

        const uint32_t end = part->start + part->row_count;
        self->row_counts[i] = part->row_count;
        self->lengths[i] = end;
        self->block_tables[i] = owner->blocks;
        for (uint32_t position = part->start; position < end; position++)
            self->tokens[row_count++] = position < owner->length
                                            ? owner->tokens[position]
                                            : TENON_TOKEN_FROM_SLOT(owner->slot);
        for (uint32_t row = row_count - part->output_count; row < row_count; row++)
            self->output_rows[output_count++] = row;
    }

    const tenon_batch batch = {
        .size = sizeof batch,
        .sequence_count = step->count,
        .row_counts = self->row_counts,
        .lengths = self->lengths,
        .blocks = self->block_tables,
        .tokens = self->tokens,
        .output_count = output_count,
        .output_rows = self->output_rows,
    };
    self->step_count++;
    self->row_count += row_count;
    return graph_set_run(&self->graphs, &batch, error);
}

tenon_status runner_queue_sampling(runner *self, const schedule *step, tenon_error *error)
{
    tenon_sample_args args = {
        .size = sizeof args,
        .logits = model_logits(self->graphs.pass.model),
        .rows = self->sampling_list,
        .samples = self->samples,
    };
    for (uint32_t i = 0; i < step->count; i++) {
        const chunk *part = &step->chunks[i];
        const uint32_t first = first_predicted_position(part);
        for (uint32_t output = 0; output < part->output_count; output++)
            self->samplings[args.count++] =
                completion_sampling(completion_of(part->owner), first + output);
    }

    const backend_device *backend = self->backend;
    if (args.count > 0)
        TENON_TRY(backend->ops->token->sample(backend->device, &args, error));
    return backend->ops->device->mark(backend->device, &self->mark, error);
}

tenon_status runner_wait(const runner *self, uint32_t timeout_ms, tenon_error *error)
{
    return self->backend->ops->device->wait(self->backend->device, self->mark, timeout_ms, error);
}
