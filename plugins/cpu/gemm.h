/* gemm.linear and gemm.ffn: the norm before a product, and the routing of rows to experts. */
#ifndef TENON_CPU_GEMM_H
#define TENON_CPU_GEMM_H

#include "device.h"

gemm_workspace *gemm_reserve(tenon_device *device);
/* A shape has no count of experts, so this part of the workspace waits for their weights. */
tenon_status gemm_reserve_experts(tenon_device *device, uint32_t expert_count, tenon_error *error);
tenon_status gemm_linear(tenon_device *device, const tenon_linear_args *args, tenon_error *error);
tenon_status gemm_ffn(tenon_device *device, const tenon_ffn_args *args, tenon_error *error);

#endif
