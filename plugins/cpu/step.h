/* The plugin's copy of the batch, and what every layer would otherwise work out again. */
#ifndef TENON_CPU_STEP_H
#define TENON_CPU_STEP_H

#include "device.h"

typedef struct step_sequence {
    uint32_t first_row, row_count, length;
    const uint32_t *blocks;
} step_sequence;

struct cpu_step {
    uint32_t sequence_count, row_count, output_count; /* all 0 without a valid plan */
    uint32_t highest_block;
    step_sequence *sequences;
    uint32_t *blocks;    /* the sequences' tables, end to end */
    int32_t *tokens;     /* [row_count] */
    uint32_t *positions; /* [row_count] */
    size_t *places;      /* [row_count]: block * block_size + offset, where a row is cached */
    uint32_t *output_rows;
    float *rope_frequencies; /* NULL for no rotation */
    float *rotations;        /* [row_count][cosines, sines][head_size / 2], times rope_scale */
};

cpu_step *step_reserve(tenon_device *device, const float *rope_frequencies);
tenon_status step_plan(tenon_device *device, const tenon_batch *batch, tenon_plan *plan,
                       tenon_error *error);
tenon_status step_check_planned(const tenon_device *device, tenon_error *error);

static inline size_t step_place(const step_sequence *sequence, uint32_t position,
                                uint32_t block_size)
{
    return (size_t)sequence->blocks[position / block_size] * block_size + position % block_size;
}

#endif
