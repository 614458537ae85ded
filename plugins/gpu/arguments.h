/* Checks the ABI's arguments, and turns them into what the planner and the kernels take. */
#ifndef TENON_GPU_ARGUMENTS_H
#define TENON_GPU_ARGUMENTS_H

#include "device.h"

/* Leaves lane_count and prefill_queries to the caller, since they depend on the kernels. */
tenon_status plan_limits_of(const tenon_shape *shape, plan_limits *limits, tenon_error *error);

/* These two are for the planned step. */
tenon_status attention_params_of(tenon_device *device, const tenon_attention_args *args,
                                 attention_params *params, tenon_error *error);
tenon_status operand_check(const tenon_device *device, const tenon_operand *operand, uint32_t width,
                           tenon_rows rows, tenon_error *error);

#endif
