/* A group's shape, memory and marks. */
#include "ranks/state.h"

#include <sys/param.h>

enum {
    /* A rank may be waiting for one that has faulted, so the others are asked this often. */
    WAIT_SLICE_MS = 200,
};

static tenon_status reserve_rank(const rank_view *rank, const void *job, tenon_error *error)
{
    const split_plan *plan = &rank->group->plan;
    tenon_shape own = *(const tenon_shape *)job;
    own.query_heads = split_query_heads(plan, rank->index).count;
    own.kv_heads = split_kv_heads(plan, rank->index).count;
    own.ffn_size = split_widest(plan, SPLIT_FFN_UP, own.ffn_size);
    own.expert_ffn_size = split_widest(plan, SPLIT_FFN_UP, own.expert_ffn_size);
    own.vocab_shard_size = split_widest(plan, SPLIT_VOCABULARY, own.vocab_size);
    return rank->ops->device->reserve(rank->device, &own, error);
}

static tenon_status reserve(tenon_device *device, const tenon_shape *shape, tenon_error *error)
{
    rank_group *group = group_of(device);
    split_plan *plan = &group->plan;
    group->requirements = *shape->requirements;
    plan->query_heads = shape->query_heads;
    plan->kv_heads = shape->kv_heads;
    plan->head_size = shape->requirements->head_size;
    if (!split_is_possible(plan, shape->vocab_size))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "%u query heads, %u KV heads and %u tokens do not split among %u ranks",
                          shape->query_heads, shape->kv_heads, shape->vocab_size, plan->rank_count);
    for (uint32_t rank = 0; rank < plan->rank_count; rank++)
        group->vocab_widths[rank] = split_width(plan, SPLIT_VOCABULARY, shape->vocab_size, rank);
    return group_run(group, reserve_rank, shape, error);
}

static tenon_status memory(tenon_device *device, tenon_memory *least, tenon_error *error)
{
    rank_group *group = group_of(device);
    least->total_bytes = least->free_bytes = UINT64_MAX;
    for (uint32_t rank = 0; rank < group->plan.rank_count; rank++) {
        tenon_memory own = {.size = sizeof own};
        const tenon_status status =
            group->plugin->device->memory(group->devices[rank], &own, error);
        TENON_TRY(group_note(group, rank, status, error));
        least->total_bytes = MIN(least->total_bytes, own.total_bytes);
        least->free_bytes = MIN(least->free_bytes, own.free_bytes);
    }
    return TENON_OK;
}

/* Rank 0's, since only its sampler writes to the caller's transfer memory. */
static tenon_status transfer_alloc(tenon_device *device, uint64_t bytes, void **transfer,
                                   tenon_error *error)
{
    rank_group *group = group_of(device);
    return group_note(
        group, 0, group->plugin->device->transfer_alloc(group->devices[0], bytes, transfer, error),
        error);
}

static void transfer_free(tenon_device *device, void *transfer)
{
    rank_group *group = group_of(device);
    if (group_can_release(group))
        group->plugin->device->transfer_free(group->devices[0], transfer);
}

static tenon_status mark(tenon_device *device, uint64_t *issued, tenon_error *error)
{
    rank_group *group = group_of(device);
    uint64_t *marks = group->marks[group->mark_count % KEPT_MARKS];
    for (uint32_t rank = 0; rank < group->plan.rank_count; rank++) {
        const tenon_status status =
            group->plugin->device->mark(group->devices[rank], &marks[rank], error);
        TENON_TRY(group_note(group, rank, status, error));
    }
    *issued = group->mark_count++;
    return TENON_OK;
}

/* Once a rank has timed out, the rest are only polled. */
static tenon_status wait_for_all(rank_group *group, const uint64_t *marks, uint32_t timeout_ms,
                                 tenon_error *error)
{
    tenon_status outcome = TENON_OK;
    for (uint32_t rank = 0; rank < group->plan.rank_count; rank++) {
        const tenon_status status = group->plugin->device->wait(group->devices[rank], marks[rank],
                                                                outcome ? 0 : timeout_ms, error);
        if (status == TENON_ERROR_TIMEOUT)
            outcome = status;
        else
            TENON_TRY(group_note(group, rank, status, error));
    }
    return outcome;
}

static tenon_status wait_for(tenon_device *device, uint64_t wanted, uint32_t timeout_ms,
                             tenon_error *error)
{
    rank_group *group = group_of(device);
    /* The oldest mark that is kept stands for those before it. */
    const uint64_t oldest = group->mark_count - MIN(group->mark_count, KEPT_MARKS);
    const uint64_t *marks = group->marks[MAX(wanted, oldest) % KEPT_MARKS];
    for (uint32_t left = timeout_ms;; left -= timeout_ms == UINT32_MAX ? 0 : WAIT_SLICE_MS) {
        const tenon_status status = wait_for_all(group, marks, MIN(left, WAIT_SLICE_MS), error);
        if (status != TENON_ERROR_TIMEOUT || left <= WAIT_SLICE_MS)
            return status;
    }
}

tenon_status group_finish(rank_group *group, tenon_error *error)
{
    const uint32_t seconds = group->backend->settings.step_timeout;
    uint64_t end = 0;
    TENON_TRY(mark((tenon_device *)group, &end, error));
    const tenon_status status = wait_for((tenon_device *)group, end, seconds * 1000, error);
    if (status != TENON_ERROR_TIMEOUT)
        return status;
    group->has_faulted = true;
    return TENON_FAIL(error, TENON_ERROR_DEVICE,
                      "the ranks did not end their work within step_timeout, %u s: check the "
                      "devices and the links between them, and restart",
                      seconds);
}

const tenon_device_ops group_device_ops = {
    .size = sizeof group_device_ops,
    .close = group_close,
    .reserve = reserve,
    .memory = memory,
    .transfer_alloc = transfer_alloc,
    .transfer_free = transfer_free,
    .activation_create = group_activation_create,
    .activation_destroy = group_activation_destroy,
    .activation_import = group_activation_import,
    .activation_export = group_activation_export,
    .mark = mark,
    .wait = wait_for,
};
