/* gemm.linear and gemm.ffn: their checks, and the norm before a product. */
#ifndef TENON_CPU_GEMM_H
#define TENON_CPU_GEMM_H

#include "device.h"

gemm_workspace *gemm_reserve(tenon_device *device);
tenon_status gemm_linear(tenon_device *device, const tenon_linear_args *args, tenon_error *error);
tenon_status gemm_ffn(tenon_device *device, const tenon_ffn_args *args, tenon_error *error);

#endif
