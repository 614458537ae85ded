#ifndef TENON_CUDA_SLAB_UPLOAD_H
#define TENON_CUDA_SLAB_UPLOAD_H

#include "device.h"
#include "slab.h"

/* Takes the slab's memory and fills it. The caller frees slab->data, after a failure too. */
tenon_status slab_upload(tenon_device *device, weight_slab *slab, const tenon_weight_args *args,
                         tenon_error *error);

#endif
