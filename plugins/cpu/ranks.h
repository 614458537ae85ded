/* Collectives among devices of one process, which read one another's memory. */
#ifndef TENON_CPU_RANKS_H
#define TENON_CPU_RANKS_H

#include "device.h"

tenon_status ranks_join(tenon_device *const *devices, uint32_t count, tenon_error *error);
void ranks_leave(tenon_device *device);

tenon_status ranks_sum(tenon_device *device, const tenon_sum_args *args, tenon_error *error);
tenon_status ranks_gather(tenon_device *device, const tenon_gather_args *args, tenon_error *error);
tenon_status ranks_share_tokens(tenon_device *device, tenon_error *error);

#endif
