#ifndef TENON_CUDA_ATTENTION_H
#define TENON_CUDA_ATTENTION_H

#include "device.h"

/* If `output` is what a deferred attention.run would fill, makes that store FP8 codes in `codes`
 * instead, in units of *scale on the GPU. Returns whether it did. */
bool attention_redirect(tenon_device *device, const tenon_activation *output, void *codes,
                        const float *scale);

#endif
