/* Plans and graphs. Either all ranks capture or replay a step, or none does. */
#include "ranks/state.h"

#include "base/random.h"

#include <stdlib.h>

typedef struct group_graph {
    tenon_graph *of[MAX_RANKS];
} group_graph;

typedef struct plan_job {
    const tenon_batch *batch;
    tenon_plan *plans; /* [rank_count] */
} plan_job;

static tenon_status plan_on_rank(const rank_view *rank, const void *argument, tenon_error *error)
{
    const plan_job *job = argument;
    job->plans[rank->index] = (tenon_plan){.size = sizeof(tenon_plan)};
    return rank->ops->step->plan(rank->device, job->batch, &job->plans[rank->index], error);
}

static tenon_status plan(tenon_device *device, const tenon_batch *batch, tenon_plan *joint,
                         tenon_error *error)
{
    rank_group *group = group_of(device);
    tenon_plan plans[MAX_RANKS] = {0};
    TENON_TRY(group_run(group, plan_on_rank, &(plan_job){batch, plans}, error));
    *joint = plans[0];
    for (uint32_t rank = 1; rank < group->plan.rank_count; rank++) {
        const tenon_plan *own = &plans[rank];
        if (own->padded_rows != joint->padded_rows || own->padded_outputs != joint->padded_outputs)
            return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                              "%s pads a step differently on ranks 0 and %u; give it devices of "
                              "one model",
                              group->plugin->name, rank);
        /* Devices of different sizes may tell different steps apart. */
        const bool has_key = joint->graph_key && own->graph_key;
        joint->graph_key = has_key ? random_at(random_at(joint->graph_key, 0), own->graph_key) : 0;
    }
    return TENON_OK;
}

static tenon_status end_on_rank(const rank_view *rank, const void *job, tenon_error *error)
{
    (void)job;
    return rank->ops->step->end(rank->device, error);
}

static tenon_status end(tenon_device *device, tenon_error *error)
{
    return group_run(group_of(device), end_on_rank, NULL, error);
}

const tenon_step_ops group_step_ops = {.size = sizeof group_step_ops, .plan = plan, .end = end};

/* ---- Graphs ---- */

static void destroy_parts(rank_group *group, const group_graph *graph)
{
    for (uint32_t rank = 0; rank < group->plan.rank_count && group_can_release(group); rank++)
        group->plugin->graph->destroy(group->devices[rank], graph->of[rank]);
}

typedef struct capture_job {
    bool *is_capturing; /* [rank_count]; NULL if all are */
    group_graph *graph;
} capture_job;

static tenon_status begin_on_rank(const rank_view *rank, const void *argument, tenon_error *error)
{
    const capture_job *job = argument;
    TENON_TRY(rank->ops->graph->capture_begin(rank->device, error));
    job->is_capturing[rank->index] = true;
    return TENON_OK;
}

static tenon_status finish_on_rank(const rank_view *rank, const void *argument, tenon_error *error)
{
    const capture_job *job = argument;
    tenon_graph *own = NULL;
    if (!job->is_capturing || job->is_capturing[rank->index])
        TENON_TRY(rank->ops->graph->capture_end(rank->device, &own, error));
    job->graph->of[rank->index] = own;
    return TENON_OK;
}

static tenon_status capture_begin(tenon_device *device, tenon_error *error)
{
    rank_group *group = group_of(device);
    bool is_capturing[MAX_RANKS] = {0};
    group_graph empty = {0};
    const capture_job job = {is_capturing, &empty};
    const tenon_status status = group_run(group, begin_on_rank, &job, error);
    if (status != TENON_OK) {
        tenon_error consequence;
        (void)group_run(group, finish_on_rank, &job, &consequence);
        destroy_parts(group, &empty);
    }
    return status;
}

static tenon_status capture_end(tenon_device *device, tenon_graph **graph, tenon_error *error)
{
    rank_group *group = group_of(device);
    group_graph captured = {0};
    const tenon_status status =
        group_run(group, finish_on_rank, &(capture_job){.graph = &captured}, error);
    group_graph *kept = status == TENON_OK ? malloc(sizeof *kept) : NULL;
    if (!kept) {
        destroy_parts(group, &captured);
        TENON_TRY(status);
        return FAIL_NO_MEMORY(error, "a graph");
    }
    *kept = captured;
    *graph = (tenon_graph *)kept;
    return TENON_OK;
}

static tenon_status replay_on_rank(const rank_view *rank, const void *job, tenon_error *error)
{
    const group_graph *graph = job;
    return rank->ops->graph->replay(rank->device, graph->of[rank->index], error);
}

static tenon_status replay(tenon_device *device, tenon_graph *graph, tenon_error *error)
{
    return group_run_collective(group_of(device), replay_on_rank, graph, error);
}

static void destroy(tenon_device *device, tenon_graph *graph)
{
    if (graph)
        destroy_parts(group_of(device), (const group_graph *)graph);
    free(graph);
}

const tenon_graph_ops group_graph_ops = {
    .size = sizeof group_graph_ops,
    .capture_begin = capture_begin,
    .capture_end = capture_end,
    .replay = replay,
    .destroy = destroy,
};
