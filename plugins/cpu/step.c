#include "step.h"

#include "attention.h"

#include <math.h>

cpu_step *step_reserve(tenon_device *device, const float *rope_frequencies)
{
    const tenon_shape *shape = &device->shape;
    const size_t head_size = device->requirements.head_size;
    const size_t table_length = divide_up(shape->max_length, device->requirements.block_size);
    cpu_step *step = device_take(device, 1, sizeof *step);
    if (!step)
        return NULL;
    step->sequences = device_take(device, shape->max_sequences, sizeof *step->sequences);
    step->blocks = device_take(device, shape->max_sequences, table_length * sizeof *step->blocks);
    step->tokens = device_take(device, shape->max_rows, sizeof *step->tokens);
    step->positions = device_take(device, shape->max_rows, sizeof *step->positions);
    step->places = device_take(device, shape->max_rows, sizeof *step->places);
    step->output_rows = device_take(device, shape->max_outputs, sizeof *step->output_rows);
    if (rope_frequencies) {
        step->rotations = device_take(device, shape->max_rows, head_size * sizeof(float));
        step->rope_frequencies = device_take(device, head_size / 2, sizeof(float));
        if (step->rope_frequencies)
            memcpy(step->rope_frequencies, rope_frequencies, head_size / 2 * sizeof(float));
    }
    return step;
}

static tenon_status check_batch(const tenon_shape *shape, const tenon_batch *batch,
                                tenon_error *error)
{
    if (batch->sequence_count == 0 || batch->sequence_count > shape->max_sequences)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a step takes 1 to %u sequences, not %u",
                          shape->max_sequences, batch->sequence_count);
    size_t rows = 0;
    for (uint32_t s = 0; s < batch->sequence_count; s++) {
        const uint32_t count = batch->row_counts[s], length = batch->lengths[s];
        if (count == 0 || count > length || length > shape->max_length)
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "sequence %u has %u rows and length %u, but needs "
                              "1 <= rows <= length <= %u",
                              s, count, length, shape->max_length);
        rows += count;
    }
    if (rows > shape->max_rows || batch->output_count > shape->max_outputs)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "a step of %zu rows and %u outputs exceeds the %u and %u reserved", rows,
                          batch->output_count, shape->max_rows, shape->max_outputs);
    for (uint32_t i = 0; i < batch->output_count; i++)
        if (batch->output_rows[i] >= rows ||
            (i && batch->output_rows[i] <= batch->output_rows[i - 1]))
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "output rows must ascend and lie below %zu, but number %u is %u",
                              rows, i, batch->output_rows[i]);
    return TENON_OK;
}

/* In double, since a float angle is off by a hundredth of a radian at 128K tokens. */
static void set_rotation(const tenon_device *device, size_t row, uint32_t position)
{
    const size_t half = device->requirements.head_size / 2;
    float *cosines = device->step->rotations + row * 2 * half, *sines = cosines + half;
    for (size_t i = 0; i < half; i++) {
        const double angle = (double)position * device->step->rope_frequencies[i];
        cosines[i] = (float)(cos(angle) * device->shape.rope_scale);
        sines[i] = (float)(sin(angle) * device->shape.rope_scale);
    }
}

static void copy_batch(const tenon_device *device, const tenon_batch *batch)
{
    cpu_step *step = device->step;
    const uint32_t block_size = device->requirements.block_size;
    uint32_t *blocks = step->blocks, row = 0;
    step->highest_block = 0;
    for (uint32_t s = 0; s < batch->sequence_count; s++) {
        const uint32_t length = batch->lengths[s];
        step->sequences[s] = (step_sequence){row, batch->row_counts[s], length, blocks};
        for (uint32_t i = 0; i < divide_up(length, block_size); i++) {
            *blocks++ = batch->blocks[s][i];
            step->highest_block = MAX(step->highest_block, batch->blocks[s][i]);
        }
        for (uint32_t position = length - batch->row_counts[s]; position < length; position++) {
            step->tokens[row] = batch->tokens[row];
            step->positions[row] = position;
            step->places[row] = step_place(&step->sequences[s], position, block_size);
            if (step->rope_frequencies)
                set_rotation(device, row, position);
            row++;
        }
    }
    for (uint32_t i = 0; i < batch->output_count; i++)
        step->output_rows[i] = batch->output_rows[i];
    step->sequence_count = batch->sequence_count;
    step->row_count = row;
    step->output_count = batch->output_count;
}

tenon_status step_plan(tenon_device *device, const tenon_batch *batch, tenon_plan *plan,
                       tenon_error *error)
{
    TENON_TRY(device_check_reserved(device, error));
    cpu_step *step = device->step;
    step->sequence_count = step->row_count = step->output_count = 0;
    TENON_TRY(check_batch(&device->shape, batch, error));
    copy_batch(device, batch);
    attention_plan(device);
    plan->graph_key = 0;
    plan->padded_rows = step->row_count;
    plan->padded_outputs = step->output_count;
    return TENON_OK;
}

tenon_status step_check_planned(const tenon_device *device, tenon_error *error)
{
    if (!device->step || device->step->row_count == 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "step.plan must come before this call");
    return TENON_OK;
}
