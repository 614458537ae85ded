#ifndef TENON_CPU_ATTENTION_H
#define TENON_CPU_ATTENTION_H

#include "device.h"

attention_workspace *attention_reserve(tenon_device *device);
/* Cuts the planned step into tasks. */
void attention_plan(const tenon_device *device);
tenon_status attention_run(tenon_device *device, const tenon_attention_args *args,
                           tenon_error *error);

#endif
