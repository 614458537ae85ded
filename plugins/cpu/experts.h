/* The routed form of gemm.ffn. */
#ifndef TENON_CPU_EXPERTS_H
#define TENON_CPU_EXPERTS_H

#include "device.h"

experts_workspace *experts_reserve(tenon_device *device);
/* Checks the router and the shared gate. The caller checks the experts themselves. */
tenon_status experts_check(const tenon_device *device, const tenon_ffn_args *args,
                           tenon_error *error);
/* `input` is the operand's value, and `inner` has room for what lies between gate_up and down. */
void experts_run(const tenon_device *device, const tenon_ffn_args *args,
                 const tenon_activation *input, const tenon_activation *inner);

#endif
