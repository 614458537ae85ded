#ifndef TENON_CPU_EMBED_H
#define TENON_CPU_EMBED_H

#include "device.h"

tenon_status embed_tokens(tenon_device *device, const tenon_embed_args *args, tenon_error *error);

#endif
