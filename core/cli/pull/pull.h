/* The work of tenon pull. */
#ifndef TENON_CLI_PULL_PULL_H
#define TENON_CLI_PULL_PULL_H

#include "checkpoint/hub.h"

/* Brings the files that Tenon reads with this load_format into the cache. A revision appears only
 * once it is whole. */
tenon_status pull_model(hub_model model, load_format format, tenon_error *error);

#endif
