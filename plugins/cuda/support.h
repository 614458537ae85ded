/* Which GPUs are there, and what the plugin can do on one. */
#ifndef TENON_CUDA_SUPPORT_H
#define TENON_CUDA_SUPPORT_H

#include "objects.h"

/* Of a text such as "8.9"; 0 for any other. */
uint32_t parse_capability(const char *text);
/* The device's capability, or the max_capability option if that is lower. */
uint32_t usable_capability(const tenon_host *host, const tenon_device_info *device);

#endif
