#include "conform/batch.h"

void test_sequences_fit(trial_scene *scene, const test_sequence *sequences, uint32_t count)
{
    uint32_t rows = 0;
    for (uint32_t s = 0; s < count; s++) {
        rows += sequences[s].rows;
        scene->max_length = larger(scene->max_length, sequences[s].length);
    }
    scene->max_rows = larger(scene->max_rows, rows);
    scene->max_sequences = larger(scene->max_sequences, count);
}

void test_scene_leave_room(trial *t, trial_scene *scene)
{
    if (trial_one_in(t, 4))
        return;
    const uint32_t spare = trial_between(t, 1, 40);
    scene->max_rows += spare;
    scene->max_sequences += spare;
    scene->max_length += trial_between(t, 1, 5000);
}

uint32_t test_sequences_blocks(const trial *t, const test_sequence *sequences, uint32_t count)
{
    uint32_t blocks = 0;
    for (uint32_t s = 0; s < count; s++)
        blocks += divide_up(sequences[s].length, t->requirements.block_size);
    return blocks;
}

test_batch *test_batch_create(trial *t, const test_sequence *sequences, uint32_t count)
{
    uint32_t rows = 0;
    for (uint32_t s = 0; s < count; s++)
        rows += sequences[s].rows;
    test_batch *batch = trial_alloc(t, 1, sizeof *batch);
    *batch = (test_batch){
        .sequence_count = count,
        .rows = rows,
        .output_count = count,
        .row_counts = trial_alloc(t, count, sizeof(uint32_t)),
        .lengths = trial_alloc(t, count, sizeof(uint32_t)),
        .blocks = trial_alloc(t, count, sizeof(uint32_t *)),
        .tokens = trial_alloc(t, rows, sizeof(int32_t)),
        .sequence_of = trial_alloc(t, rows, sizeof(uint32_t)),
        .position_of = trial_alloc(t, rows, sizeof(uint32_t)),
        .output_rows = trial_alloc(t, rows, sizeof(uint32_t)),
    };

    uint32_t row = 0, next_block = 0;
    for (uint32_t s = 0; s < count; s++) {
        const uint32_t length = sequences[s].length;
        const uint32_t block_count = test_sequences_blocks(t, &sequences[s], 1);
        batch->row_counts[s] = sequences[s].rows;
        batch->lengths[s] = length;
        batch->blocks[s] = trial_alloc(t, block_count, sizeof(uint32_t));
        for (uint32_t i = 0; i < block_count; i++)
            batch->blocks[s][i] = next_block++;
        for (uint32_t position = length - sequences[s].rows; position < length; position++, row++) {
            batch->tokens[row] = (int32_t)random_below(&t->random, t->shape.vocab_size);
            batch->sequence_of[row] = s;
            batch->position_of[row] = position;
        }
        batch->output_rows[s] = row - 1;
    }
    return batch;
}

test_batch *test_batch_of_rows(trial *t, uint32_t rows)
{
    return test_batch_create(t, &(test_sequence){rows, rows}, 1);
}

static void describe(trial *t, const test_batch *batch)
{
    const size_t room = sizeof t->step;
    size_t used = (size_t)snprintf(t->step, room, "%u rows, %u outputs, %u sequences (rows/length)",
                                   batch->rows, batch->output_count, batch->sequence_count);
    for (uint32_t s = 0; s < batch->sequence_count; s++) {
        if (used + 32 > room) {
            (void)snprintf(t->step + used, room - used, " ...");
            break;
        }
        used += (size_t)snprintf(t->step + used, room - used, " %u/%u", batch->row_counts[s],
                                 batch->lengths[s]);
    }
}

void test_batch_plan(trial *t, test_batch *batch)
{
    describe(t, batch);
    const uint32_t count = batch->sequence_count;
    const uint32_t **tables = trial_alloc(t, count, sizeof *tables);
    for (uint32_t s = 0; s < count; s++) {
        const uint32_t block_count = divide_up(batch->lengths[s], t->requirements.block_size);
        uint32_t *table = trial_lend(t, batch->blocks[s], block_count, sizeof *table);
        for (uint32_t i = 0; batch->block_ids && i < block_count; i++)
            table[i] = batch->block_ids[table[i]];
        tables[s] = table;
    }
    const tenon_batch args = {
        .size = sizeof args,
        .sequence_count = count,
        .row_counts = trial_lend(t, batch->row_counts, count, sizeof(uint32_t)),
        .lengths = trial_lend(t, batch->lengths, count, sizeof(uint32_t)),
        .blocks = tables,
        .tokens = trial_lend(t, batch->tokens, batch->rows, sizeof(int32_t)),
        .output_count = batch->output_count,
        .output_rows = trial_lend(t, batch->output_rows, batch->output_count, sizeof(uint32_t)),
    };
    tenon_plan *plan = &batch->plan;
    *plan = (tenon_plan){.size = sizeof *plan};
    TRIAL_CALL(t, step, plan, &args, plan);
    t->in_step = true;
    trial_reclaim(t);

    if (plan->padded_rows < batch->rows || plan->padded_rows > t->shape.max_rows ||
        plan->padded_outputs < batch->output_count || plan->padded_outputs > t->shape.max_outputs)
        trial_fail(t, "step.plan pads to %u rows and %u outputs, with room for %u and %u",
                   plan->padded_rows, plan->padded_outputs, t->shape.max_rows,
                   t->shape.max_outputs);
}
