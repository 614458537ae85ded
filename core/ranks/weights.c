/* Hands each rank its slice of a weight.
 *
 * An ffn's inner columns may be in any order, if both its weights agree. So where `down` has a
 * column order, the rows before it take that order, and `down` is cut as it is stored. */
#include "ranks/state.h"

#include "base/log.h"
#include "ranks/slice.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

typedef struct prepare_job {
    const tenon_weight_args *args;
    const group_weight *down; /* or NULL */
    group_weight *made;
} prepare_job;

static uint32_t copies_of(const tenon_weight_args *args)
{
    return MAX(args->expert_count, 1);
}

/* Q, K and V are three parts, or all in one. */
static tenon_status slice_heads(const rank_view *rank, const tenon_weight_args *args,
                                uint32_t which, part_slice *slice, tenon_error *error)
{
    split_span spans[SPLIT_MAX_SPANS];
    split_spans(&rank->group->plan, SPLIT_QKV, 0, rank->index, spans);
    split_span rows = spans[which];
    const tenon_weight_part *const *part = args->parts;
    for (; rows.first >= (*part)->rows; part++)
        rows.first -= (*part)->rows;
    return slice_rows(*part, args->columns, rows, NULL, slice, error);
}

static tenon_status slice_part(const rank_view *rank, const prepare_job *job, uint32_t index,
                               part_slice *slice, tenon_error *error)
{
    const tenon_weight_args *args = job->args;
    const rank_split split = job->made->split;
    if (split == SPLIT_QKV)
        return slice_heads(rank, args, index, slice, error);

    tenon_weight_part whole = *args->parts[index];
    split_span share[SPLIT_MAX_SPANS];
    split_spans(&rank->group->plan, split, split_cuts_columns(split) ? args->columns : whole.rows,
                rank->index, share);
    if (split == SPLIT_FFN_DOWN)
        whole.column_order = NULL;
    if (split_cuts_columns(split))
        return slice_columns(&whole, args->columns, share[0], slice, error);
    const uint32_t *order = job->down ? job->down->orders[index / args->part_count] : NULL;
    return slice_rows(&whole, args->columns, share[0], order, slice, error);
}

static tenon_status prepare_one(const rank_view *rank, const tenon_weight_args *args,
                                group_weight *made, tenon_error *error)
{
    tenon_weight *own = NULL;
    TENON_TRY(rank->ops->gemm->prepare(rank->device, args, &own, error));
    made->of[rank->index] = own;
    return TENON_OK;
}

static tenon_status prepare_on_rank(const rank_view *rank, const void *argument, tenon_error *error)
{
    const prepare_job *job = argument;
    const rank_split split = job->made->split;
    if (split == SPLIT_NONE)
        return prepare_one(rank, job->args, job->made, error);

    tenon_weight_args own = *job->args;
    if (split == SPLIT_QKV)
        own.part_count = SPLIT_MAX_SPANS;
    if (split_cuts_columns(split))
        own.columns = split_width(&rank->group->plan, split, own.columns, rank->index);
    const uint32_t count = own.part_count * copies_of(&own);
    part_slice *slices = calloc(count, sizeof *slices);
    const tenon_weight_part **parts = calloc(count, sizeof(tenon_weight_part *));
    tenon_status status = slices && parts ? TENON_OK : FAIL_NO_MEMORY(error, "a rank's weight");
    for (uint32_t i = 0; i < count && status == TENON_OK; i++) {
        parts[i] = &slices[i].part;
        status = slice_part(rank, job, i, &slices[i], error);
    }
    own.parts = parts;
    if (status == TENON_OK)
        status = prepare_one(rank, &own, job->made, error);

    for (uint32_t i = 0; slices && i < count; i++)
        slice_release(&slices[i]);
    free(parts);
    free(slices);
    return status;
}

static tenon_status keep_orders(group_weight *made, const tenon_weight_args *args,
                                tenon_error *error)
{
    const size_t bytes = args->columns * sizeof(uint32_t);
    for (uint32_t expert = 0; expert < made->order_count; expert++) {
        const uint32_t *order = args->parts[expert]->column_order;
        if (!order)
            continue;
        made->orders[expert] = malloc(bytes);
        if (!made->orders[expert])
            return FAIL_NO_MEMORY(error, "a weight's column order");
        memcpy(made->orders[expert], order, bytes);
    }
    return TENON_OK;
}

static void tell_of_widening(rank_group *group, const tenon_weight_args *args, rank_split split)
{
    if (split != SPLIT_ATTENDED || !args->parts[0]->column_order || group->plan.rank_count == 1 ||
        group->has_widened)
        return;
    group->has_widened = true;
    log_write(TENON_LOG_NOTICE, "attention's output weights are held unquantized, since their "
                                "activation order spreads each scale group over the ranks");
}

static tenon_status prepare(tenon_device *device, const tenon_weight_args *args, weight_split how,
                            tenon_weight **weight, tenon_error *error)
{
    const uint32_t order_count = how.split == SPLIT_FFN_DOWN ? copies_of(args) : 0;
    group_weight *made = calloc(1, sizeof *made + order_count * sizeof(uint32_t *));
    if (!made)
        return FAIL_NO_MEMORY(error, "a weight");
    made->split = how.split;
    made->order_count = order_count;
    tell_of_widening(group_of(device), args, how.split);

    const prepare_job job = {args, (const group_weight *)how.down, made};
    tenon_status status = keep_orders(made, args, error);
    if (status == TENON_OK)
        status = group_run(group_of(device), prepare_on_rank, &job, error);
    if (status == TENON_OK)
        *weight = (tenon_weight *)made;
    else
        group_weight_release(device, (tenon_weight *)made);
    return status;
}

tenon_status group_weight_prepare(tenon_device *device, const tenon_weight_args *args,
                                  tenon_weight **weight, tenon_error *error)
{
    return prepare(device, args, (weight_split){.split = SPLIT_NONE}, weight, error);
}

tenon_status group_prepare(const tenon_backend *ops, tenon_device *device,
                           const tenon_weight_args *args, weight_split split, tenon_weight **weight,
                           tenon_error *error)
{
    return group_is_behind(ops) ? prepare(device, args, split, weight, error)
                                : ops->gemm->prepare(device, args, weight, error);
}

void group_weight_release(tenon_device *device, tenon_weight *weight)
{
    rank_group *group = group_of(device);
    group_weight *self = (group_weight *)weight;
    if (!self)
        return;
    for (uint32_t rank = 0; rank < group->plan.rank_count && group_can_release(group); rank++)
        group->plugin->gemm->release(group->devices[rank], self->of[rank]);
    for (uint32_t expert = 0; expert < self->order_count; expert++)
        free(self->orders[expert]);
    free(self);
}
