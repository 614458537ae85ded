#ifndef TENON_ROCM_SECTION_UPLOAD_H
#define TENON_ROCM_SECTION_UPLOAD_H

#include "weight.h"

/* Allocates and fills a section whose sizes are set. The GPU does the repacking. */
tenon_status section_upload(tenon_device *device, weight_section *section,
                            const tenon_weight_args *args, tenon_error *error);

/* Rounds floats of any type to halves in the GPU's memory. */
tenon_status upload_vector(tenon_device *device, const void *values, tenon_dtype dtype,
                           uint32_t count, uint16_t *target, tenon_error *error);

#endif
