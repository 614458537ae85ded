/* The start-up comparison of a graph's replay with an eager run. */
#ifndef TENON_ENGINE_GRAPH_CHECK_H
#define TENON_ENGINE_GRAPH_CHECK_H

#include "engine/graphs.h"

/* Uses a small cache of its own, so that the real one's statistics hold only real text. Says in
 * the log why graphs cannot be used; fails only if the model cannot run eagerly either. */
tenon_status graph_check(const backend_device *backend, model *loaded, const tenon_shape *shape,
                         bool *graphs_work, tenon_error *error);

#endif
