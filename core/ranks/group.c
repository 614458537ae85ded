/* A group's life, and how a call reaches its ranks. */
#include "ranks/state.h"

#include "backend/survey.h"
#include "base/log.h"

#include <stdlib.h>

enum {
    REST_TIMEOUT_MS = 2000,
};

typedef struct dispatch {
    const rank_group *group;
    rank_task *task;
    const void *job;
} dispatch;

static const tenon_device_info *device_of(const rank_group *group, uint32_t rank)
{
    const backend_device *backend = group->backend;
    return backend->info.is_host || rank == 0 ? &backend->info : &backend->rank_devices[rank];
}

tenon_status group_note(rank_group *group, uint32_t rank, tenon_status status, tenon_error *error)
{
    if (status == TENON_OK)
        return status;
    group->has_faulted |= status == TENON_ERROR_DEVICE;
    char label[DEVICE_LABEL_SIZE];
    device_label(device_of(group, rank), label);
    error_prefix(error, "rank %u, on %s", rank, label);
    return status;
}

static tenon_status run_on_rank(const void *argument, uint32_t index, tenon_error *error)
{
    const dispatch *call = argument;
    const rank_view rank = {call->group, call->group->plugin, call->group->devices[index], index};
    return call->task(&rank, call->job, error);
}

tenon_status group_run(rank_group *group, rank_task *task, const void *job, tenon_error *error)
{
    uint32_t failed_rank = 0;
    const tenon_status status =
        team_run(group->team, run_on_rank, &(dispatch){group, task, job}, &failed_rank, error);
    return group_note(group, failed_rank, status, error);
}

tenon_status group_run_collective(rank_group *group, rank_task *task, const void *job,
                                  tenon_error *error)
{
    if (group_run(group, task, job, error) == TENON_OK)
        return TENON_OK;
    group->has_faulted = true;
    return TENON_ERROR_DEVICE;
}

static bool comes_to_rest(const rank_group *group, uint32_t rank)
{
    const tenon_device_ops *ops = group->plugin->device;
    tenon_error ignored;
    uint64_t mark = 0;
    return !group->devices[rank] || ops->mark(group->devices[rank], &mark, &ignored) != TENON_OK ||
           ops->wait(group->devices[rank], mark, REST_TIMEOUT_MS, &ignored) != TENON_ERROR_TIMEOUT;
}

bool group_can_release(rank_group *group)
{
    for (uint32_t rank = 0; group->has_faulted && rank < group->plan.rank_count; rank++) {
        if (!group->is_abandoned && !comes_to_rest(group, rank)) {
            log_write(TENON_LOG_WARNING,
                      "rank %u still waits for one that failed, so the devices' memory stays "
                      "taken until exit",
                      rank);
            group->is_abandoned = true;
        }
    }
    group->has_faulted = false;
    return !group->is_abandoned;
}

void group_close(tenon_device *device)
{
    rank_group *group = group_of(device);
    if (!group)
        return;
    for (uint32_t rank = 0; rank < group->plan.rank_count && group_can_release(group); rank++)
        group->plugin->device->close(group->devices[rank]);
    team_destroy(group->team);
    free(group);
}

static tenon_status open_rank(const rank_view *rank, const void *job, tenon_error *error)
{
    tenon_device **devices = (tenon_device **)job;
    const tenon_open_args args = {
        .size = sizeof args,
        .device = device_of(rank->group, rank->index),
        .rank = rank->index,
        .rank_count = rank->group->plan.rank_count,
    };
    tenon_device *opened = NULL;
    TENON_TRY(rank->ops->device->open(rank->group->backend->host, &args, &opened, error));
    devices[rank->index] = opened;
    return TENON_OK;
}

static tenon_status start(rank_group *group, tenon_error *error)
{
    TENON_TRY(team_create(group->plan.rank_count, &group->team, error));
    TENON_TRY(group_run(group, open_rank, group->devices, error));
    return group->plugin->ranks->join(group->devices, group->plan.rank_count, error);
}

static void fill_tables(rank_group *group)
{
    group->device_ops = group_device_ops;
    group->device_ops.probe = group->plugin->device->probe;
    group->device_ops.supports = group->plugin->device->supports;
    group->ops = *group->plugin;
    group->ops.device = &group->device_ops;
    group->ops.step = &group_step_ops;
    group->ops.cache = &group_cache_ops;
    group->ops.attention = &group_attention_ops;
    group->ops.gemm = &group_gemm_ops;
    group->ops.token = &group_token_ops;
    group->ops.graph = group->plugin->graph ? &group_graph_ops : NULL;
    group->ops.ranks = NULL;
}

tenon_status group_open(const group_args *args, const tenon_backend **ops, tenon_device **device,
                        tenon_error *error)
{
    rank_group *group = calloc(1, sizeof *group);
    if (!group)
        return FAIL_NO_MEMORY(error, "the ranks");
    group->backend = args->backend;
    group->plugin = args->backend->ops;
    group->plan = (split_plan){.rank_count = args->rank_count, .ffn_grain = args->ffn_grain};
    fill_tables(group);
    const tenon_status status = start(group, error);
    if (status != TENON_OK) {
        group_close((tenon_device *)group);
        return status;
    }
    *ops = &group->ops;
    *device = (tenon_device *)group;
    return TENON_OK;
}

bool group_is_behind(const tenon_backend *ops)
{
    return ops->gemm == &group_gemm_ops;
}
