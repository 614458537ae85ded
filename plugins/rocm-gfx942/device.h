/* An open device, as the ROCm plugin makes it. */
#ifndef TENON_ROCM_DEVICE_H
#define TENON_ROCM_DEVICE_H

#include "marks.h"
#include "objects.h"
#include "ranks.h"
#include "workspace.h"

struct tenon_device {
    gpu_context gpu;
    gpu_marks marks;
    gpu_ranks ranks;
    struct {
        gpu_kernel convert_rows, pack_rows, embed, prepare_operand, sample;
        gpu_kernel copy_blocks, transfer_blocks;
        gpu_kernel choose_experts, group_choices, combine_experts;
    } kernels;

    workspace work;
    plan_summary step; /* the last one planned, or zero */
    plan_lists lists;  /* that step's, in the GPU's memory */
    deferred_work *deferred;
};

#endif
