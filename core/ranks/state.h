/* What a group's handles point to. Private to this folder. */
#ifndef TENON_RANKS_STATE_H
#define TENON_RANKS_STATE_H

#include "ranks/group.h"
#include "ranks/team.h"

enum {
    KEPT_MARKS = 16,
};

typedef struct rank_group {
    const backend_device *backend;
    const tenon_backend *plugin;
    tenon_backend ops;
    tenon_device_ops device_ops;
    rank_team *team;
    tenon_device *devices[MAX_RANKS];

    split_plan plan; /* `reserve` sets its heads */
    tenon_requirements requirements;
    uint32_t vocab_widths[MAX_RANKS];

    uint64_t mark_count;
    uint64_t marks[KEPT_MARKS][MAX_RANKS]; /* a ring */
    bool has_widened, has_faulted, is_abandoned;
} rank_group;

typedef struct group_weight {
    tenon_weight *of[MAX_RANKS];
    rank_split split;
    uint32_t order_count;
    uint32_t *orders[]; /* SPLIT_FFN_DOWN: each expert's column order, or NULL */
} group_weight;

typedef struct group_activation {
    tenon_activation *of[MAX_RANKS];
    tenon_activation *logits; /* SPLIT_VOCABULARY: all of them, on rank 0 */
    rank_split split;
    uint32_t width;
} group_activation;

typedef struct group_cache {
    tenon_cache *of[MAX_RANKS];
    uint32_t layer_count;
    void *staging[MAX_RANKS]; /* transfer, taken when blocks first move */
} group_cache;

static inline rank_group *group_of(tenon_device *device)
{
    return (rank_group *)device;
}

/* A rank's own objects. The first two accept NULL. */
static inline const tenon_weight *weight_on(const tenon_weight *weight, uint32_t rank)
{
    return weight ? ((const group_weight *)weight)->of[rank] : NULL;
}

static inline tenon_activation *activation_on(const tenon_activation *activation, uint32_t rank)
{
    return activation ? ((const group_activation *)activation)->of[rank] : NULL;
}

static inline tenon_cache *cache_on(const tenon_cache *cache, uint32_t rank)
{
    return ((const group_cache *)cache)->of[rank];
}

/* One rank, as its task sees it. */
typedef struct rank_view {
    const rank_group *group;
    const tenon_backend *ops;
    tenon_device *device;
    uint32_t index;
} rank_view;

typedef tenon_status rank_task(const rank_view *rank, const void *job, tenon_error *error);

/* Runs a task on all ranks at once. A failure's sentence names the rank. */
tenon_status group_run(rank_group *group, rank_task *task, const void *job, tenon_error *error);
/* The same, for a collective: if that fails, the ranks are out of step for good. */
tenon_status group_run_collective(rank_group *group, rank_task *task, const void *job,
                                  tenon_error *error);
/* Passes on the status of a call that was made on one rank alone. */
tenon_status group_note(rank_group *group, uint32_t rank, tenon_status status, tenon_error *error);
/* Waits for every queue. It comes before calls that wait without a timeout, which one rank's fault
 * could hang on another. */
tenon_status group_finish(rank_group *group, tenon_error *error);
/* False if a fault has left ranks waiting in a collective, where destroying anything would hang. */
bool group_can_release(rank_group *group);

extern const tenon_device_ops group_device_ops; /* but for probe and supports */
extern const tenon_step_ops group_step_ops;
extern const tenon_cache_ops group_cache_ops;
extern const tenon_attention_ops group_attention_ops;
extern const tenon_gemm_ops group_gemm_ops;
extern const tenon_token_ops group_token_ops;
extern const tenon_graph_ops group_graph_ops;

/* Members of those tables that have files of their own. */
void group_close(tenon_device *device);
tenon_status group_activation_create(tenon_device *device, const tenon_activation_args *args,
                                     tenon_activation **activation, tenon_error *error);
void group_activation_destroy(tenon_device *device, tenon_activation *activation);
tenon_status group_activation_import(tenon_device *device, tenon_activation *activation,
                                     const float *values, uint32_t rows, tenon_error *error);
tenon_status group_activation_export(tenon_device *device, const tenon_activation *activation,
                                     float *values, uint32_t rows, tenon_error *error);
tenon_status group_weight_prepare(tenon_device *device, const tenon_weight_args *args,
                                  tenon_weight **weight, tenon_error *error);
void group_weight_release(tenon_device *device, tenon_weight *weight);

#endif
