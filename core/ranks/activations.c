/* Activations, of which each rank has all columns or its own. */
#include "ranks/state.h"

#include <stdlib.h>
#include <string.h>

typedef struct create_job {
    const tenon_activation_args *args;
    group_activation *made;
} create_job;

typedef struct rows_job {
    const group_activation *activation;
    uint32_t rows;
    const float *imported; /* one of these two; [rows][the whole width] */
    float *exported;
} rows_job;

static tenon_status create_one(const rank_view *rank, const tenon_activation_args *args,
                               tenon_activation **kept, tenon_error *error)
{
    tenon_activation *made = NULL;
    TENON_TRY(rank->ops->device->activation_create(rank->device, args, &made, error));
    *kept = made;
    return TENON_OK;
}

static tenon_status create_on_rank(const rank_view *rank, const void *argument, tenon_error *error)
{
    const create_job *job = argument;
    tenon_activation_args own = *job->args;
    if (own.is_logits && rank->index == 0)
        TENON_TRY(create_one(rank, &own, &job->made->logits, error));
    own.width = split_width(&rank->group->plan, job->made->split, own.width, rank->index);
    return create_one(rank, &own, &job->made->of[rank->index], error);
}

static tenon_status create(tenon_device *device, const tenon_activation_args *args,
                           rank_split split, tenon_activation **activation, tenon_error *error)
{
    group_activation *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY(error, "an activation");
    made->split = args->is_logits ? SPLIT_VOCABULARY : split;
    made->width = args->width;
    const tenon_status status =
        group_run(group_of(device), create_on_rank, &(create_job){args, made}, error);
    if (status == TENON_OK)
        *activation = (tenon_activation *)made;
    else
        group_activation_destroy(device, (tenon_activation *)made);
    return status;
}

tenon_status group_activation_create(tenon_device *device, const tenon_activation_args *args,
                                     tenon_activation **activation, tenon_error *error)
{
    return create(device, args, SPLIT_NONE, activation, error);
}

tenon_status group_create_activation(const tenon_backend *ops, tenon_device *device,
                                     const tenon_activation_args *args, rank_split split,
                                     tenon_activation **activation, tenon_error *error)
{
    return group_is_behind(ops) ? create(device, args, split, activation, error)
                                : ops->device->activation_create(device, args, activation, error);
}

void group_activation_destroy(tenon_device *device, tenon_activation *activation)
{
    rank_group *group = group_of(device);
    group_activation *self = (group_activation *)activation;
    if (self && group_can_release(group)) {
        const tenon_device_ops *ops = group->plugin->device;
        ops->activation_destroy(group->devices[0], self->logits);
        for (uint32_t rank = 0; rank < group->plan.rank_count; rank++)
            ops->activation_destroy(group->devices[rank], self->of[rank]);
    }
    free(self);
}

/* Between the job's rows and a rank's, which are `own`. */
static void copy_columns(const rank_view *rank, const rows_job *job, float *own)
{
    const split_plan *plan = &rank->group->plan;
    const uint32_t width = job->activation->width;
    split_span spans[SPLIT_MAX_SPANS];
    const uint32_t count = split_spans(plan, job->activation->split, width, rank->index, spans);
    for (size_t row = 0; row < job->rows; row++) {
        for (uint32_t i = 0; i < count; own += spans[i++].count) {
            const size_t start = row * width + spans[i].first, bytes = spans[i].count * sizeof *own;
            if (job->imported)
                memcpy(own, job->imported + start, bytes);
            else if (i == 0 || split_owns_kv_heads(plan, rank->index))
                memcpy(job->exported + start, own, bytes);
        }
    }
}

static tenon_status move_columns(const rank_view *rank, const rows_job *job, tenon_error *error)
{
    const tenon_device_ops *ops = rank->ops->device;
    const group_activation *whole = job->activation;
    tenon_activation *own = whole->of[rank->index];
    const size_t width = split_width(&rank->group->plan, whole->split, whole->width, rank->index);
    float *values = calloc(job->rows * width + 1, sizeof *values);
    if (!values)
        return FAIL_NO_MEMORY(error, "a rank's activations");
    if (job->imported)
        copy_columns(rank, job, values);
    const tenon_status status =
        job->imported ? ops->activation_import(rank->device, own, values, job->rows, error)
                      : ops->activation_export(rank->device, own, values, job->rows, error);
    if (job->exported && status == TENON_OK)
        copy_columns(rank, job, values);
    free(values);
    return status;
}

static tenon_status import_on_rank(const rank_view *rank, const void *argument, tenon_error *error)
{
    const rows_job *job = argument;
    if (job->activation->logits && rank->index == 0)
        TENON_TRY(rank->ops->device->activation_import(rank->device, job->activation->logits,
                                                       job->imported, job->rows, error));
    return move_columns(rank, job, error);
}

/* Rows that are whole come from the last rank, which has them only if the collectives work. */
static tenon_status export_on_rank(const rank_view *rank, const void *argument, tenon_error *error)
{
    const rows_job *job = argument;
    const group_activation *whole = job->activation;
    if (whole->logits && rank->index == 0)
        return rank->ops->device->activation_export(rank->device, whole->logits, job->exported,
                                                    job->rows, error);
    const bool is_last = rank->index + 1 == rank->group->plan.rank_count;
    if (!whole->logits && (whole->split != SPLIT_NONE || is_last))
        return move_columns(rank, job, error);
    return TENON_OK;
}

tenon_status group_activation_import(tenon_device *device, tenon_activation *activation,
                                     const float *values, uint32_t rows, tenon_error *error)
{
    const rows_job job = {(const group_activation *)activation, rows, .imported = values};
    TENON_TRY(group_finish(group_of(device), error));
    return group_run(group_of(device), import_on_rank, &job, error);
}

tenon_status group_activation_export(tenon_device *device, const tenon_activation *activation,
                                     float *values, uint32_t rows, tenon_error *error)
{
    rows_job job = {(const group_activation *)activation, .rows = rows};
    job.exported = values;
    TENON_TRY(group_finish(group_of(device), error));
    return group_run(group_of(device), export_on_rank, &job, error);
}
