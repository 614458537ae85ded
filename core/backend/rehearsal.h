/* Runs code that may crash or hang in a forked child, to learn whether it does. */
#ifndef TENON_BACKEND_REHEARSAL_H
#define TENON_BACKEND_REHEARSAL_H

#include "base/error.h"

/* Nothing that `act` does in memory or prints reaches this process. Fails with how it ended, such
 * as "crashed (Segmentation fault)", or with TENON_ERROR_UNAVAILABLE if no child could be made. */
tenon_status rehearse(void (*act)(void *context), void *context, uint32_t timeout_seconds,
                      tenon_error *error);

#endif
