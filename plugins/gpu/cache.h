#ifndef TENON_GPU_CACHE_H
#define TENON_GPU_CACHE_H

#include "device.h"

/* One layer for the planned step's kernels. Fails if the step names a block that is not there. */
tenon_status cache_find_layer(tenon_device *device, const tenon_cache *cache, uint32_t layer,
                              cache_layer *found, tenon_error *error);

#endif
