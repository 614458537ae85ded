/* Which GPUs are there, and what the plugin can do on one. */
#ifndef TENON_CUDA_SUPPORT_H
#define TENON_CUDA_SUPPORT_H

#include <tenon/backend.h>

tenon_status cuda_probe(const tenon_host *host, tenon_device_found *found, void *context,
                        tenon_error *error);
tenon_status cuda_supports(const tenon_host *host, const tenon_device_info *device,
                           const tenon_requirements *requirements, tenon_verdict *verdict,
                           tenon_error *error);

/* Of a text such as "8.9"; 0 for any other. */
uint32_t parse_capability(const char *text);
/* The device's capability, or the max_capability option if that is lower. */
uint32_t usable_capability(const tenon_host *host, const tenon_device_info *device);

#endif
