#ifndef TENON_CPU_ACTIVATION_H
#define TENON_CPU_ACTIVATION_H

#include "device.h"

tenon_status activation_create(tenon_device *device, const tenon_activation_args *args,
                               tenon_activation **activation, tenon_error *error);
void activation_destroy(tenon_device *device, tenon_activation *activation);
tenon_status activation_import(tenon_device *device, tenon_activation *activation,
                               const float *values, uint32_t rows, tenon_error *error);
tenon_status activation_export(tenon_device *device, const tenon_activation *activation,
                               float *values, uint32_t rows, tenon_error *error);

/* One that is part of the workspace; see device_take. */
tenon_activation activation_take(tenon_device *device, uint32_t rows, uint32_t width);
/* Fails unless it has at least these rows and exactly this width. */
tenon_status activation_check(const tenon_activation *activation, const char *name, uint32_t rows,
                              uint32_t width, tenon_error *error);

static inline float *activation_row(const tenon_activation *activation, size_t row)
{
    return activation->values + row * activation->stride;
}

#endif
