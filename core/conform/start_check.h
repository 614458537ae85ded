#ifndef TENON_CONFORM_START_CHECK_H
#define TENON_CONFORM_START_CHECK_H

#include "backend/backend.h"

/* If the plugin calls itself unproven on its device, runs the few cases that stand for this model,
 * in its types, and fails unless they pass. Comes before any object is made on the device. */
tenon_status conform_start_check(const backend_device *backend, tenon_error *error);

#endif
