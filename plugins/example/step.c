/* Planning copies the batch, which is only borrowed, into the form that the other calls read. */
#include "example.h"

#include <string.h>

static tenon_status plan_step(tenon_device *device, const tenon_batch *batch, tenon_plan *plan,
                              tenon_error *error)
{
    (void)error;
    const workspace *work = &device->work;
    uint32_t row = 0;
    for (uint32_t s = 0; s < batch->sequence_count; s++) {
        const uint32_t length = batch->lengths[s];
        const size_t block_count = (length + device->block_size - 1) / device->block_size;
        uint32_t *table = work->tables + s * device->table_length;
        memcpy(table, batch->blocks[s], block_count * sizeof *table);

        for (uint32_t position = length - batch->row_counts[s]; position < length; position++) {
            /* With a real queue, a slot's token must be read on the device. */
            const int32_t given = batch->tokens[row];
            const int32_t token = given >= 0 ? given : work->last_tokens[-1 - given];
            work->rows[row++] = (step_row){token, position, table};
        }
    }
    for (uint32_t i = 0; i < batch->output_count; i++)
        work->output_rows[i] = batch->output_rows[i];

    plan->graph_key = 0;
    plan->padded_rows = device->row_count = row;
    plan->padded_outputs = device->output_count = batch->output_count;
    return TENON_OK;
}

/* Nothing is ever deferred. */
static tenon_status end_step(tenon_device *device, tenon_error *error)
{
    (void)device, (void)error;
    return TENON_OK;
}

const tenon_step_ops example_step_ops = {
    .size = sizeof example_step_ops,
    .plan = plan_step,
    .end = end_step,
};
