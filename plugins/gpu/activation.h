#ifndef TENON_GPU_ACTIVATION_H
#define TENON_GPU_ACTIVATION_H

#include "device.h"

tenon_status activation_create(tenon_device *device, const tenon_activation_args *args,
                               tenon_activation **created, tenon_error *error);
void activation_destroy(tenon_device *device, tenon_activation *activation);
tenon_status activation_import(tenon_device *device, tenon_activation *activation,
                               const float *values, uint32_t rows, tenon_error *error);
tenon_status activation_export(tenon_device *device, const tenon_activation *activation,
                               float *values, uint32_t rows, tenon_error *error);

/* Fails unless the activation has this type and width, and at least these rows. */
tenon_status activation_check(const tenon_activation *activation, const char *role,
                              tenon_dtype dtype, uint32_t rows, uint32_t width, tenon_error *error);

#endif
