#ifndef TENON_CPU_SAMPLER_H
#define TENON_CPU_SAMPLER_H

#include "device.h"

sampler_workspace *sampler_reserve(tenon_device *device);
tenon_status sampler_last_token(const tenon_device *device, uint32_t slot, int32_t *token,
                                tenon_error *error);
void sampler_copy_last_tokens(const tenon_device *target, const tenon_device *source);
tenon_status sampler_set_history(tenon_device *device, const tenon_history *history,
                                 tenon_error *error);
tenon_status sampler_sample(tenon_device *device, const tenon_sample_args *args,
                            tenon_error *error);

#endif
