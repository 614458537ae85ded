/* Runs forward passes, by replaying a graph wherever the plugin's plan allows one. */
#ifndef TENON_ENGINE_GRAPHS_H
#define TENON_ENGINE_GRAPHS_H

#include "backend/backend.h"
#include "model/model.h"

enum {
    MAX_GRAPHS = 256
};

/* All that a graph is tied to. */
typedef struct forward_pass {
    const backend_device *backend;
    model *model;
    tenon_cache *cache;
} forward_pass;

typedef struct kept_graph {
    uint64_t key;
    uint64_t last_replay; /* the set's replay_count then */
    tenon_graph *graph;
} kept_graph;

typedef struct graph_set {
    forward_pass pass;
    bool is_enabled;
    uint32_t count;
    uint64_t replay_count;
    uint64_t last_key;
    kept_graph kept[MAX_GRAPHS];
} graph_set;

/* Plans the batch and queues its forward pass. A key's graph is captured when it first occurs. */
tenon_status graph_set_run(graph_set *set, const tenon_batch *batch, tenon_error *error);
void graph_set_destroy(graph_set *set);

/* After step.plan. Runs nothing. */
tenon_status graph_capture(const forward_pass *pass, tenon_graph **graph, tenon_error *error);

#endif
