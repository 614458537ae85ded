/* Fills the device: the workspace, the weights, the activations, and with what is left the cache.
 */
#ifndef TENON_ENGINE_PLACEMENT_H
#define TENON_ENGINE_PLACEMENT_H

#include "engine/capacity.h"
#include "engine/engine.h"

/* With several accelerators, sizes are those on each. */
typedef struct placement {
    uint64_t weight_bytes, cache_bytes;
    cache_size cache;
    bool uses_graphs; /* they were asked for, and passed the start-up check */
} placement;

/* Gives the engine its model and cache. A lack of memory names the settings to change. */
tenon_status placement_run(tenon_engine *self, placement *placed, tenon_error *error);

#endif
