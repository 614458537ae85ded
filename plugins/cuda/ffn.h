#ifndef TENON_CUDA_FFN_H
#define TENON_CUDA_FFN_H

#include "device.h"

tenon_status ffn_run(tenon_device *device, const tenon_ffn_args *args, tenon_error *error);

#endif
