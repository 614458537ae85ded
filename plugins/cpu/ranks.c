/* In each collective the ranks meet twice: when their offers are up, and when all have read them.
 */
#include "ranks.h"

#include "activation.h"
#include "sampler.h"
#include "step.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct offer {
    const tenon_device *device;
    const tenon_activation *activation;
    bool is_valid;
} offer;

typedef struct rank_circle {
    pthread_barrier_t meeting;
    atomic_uint members; /* the last to leave frees the circle */
    uint32_t count;
    offer offers[];
} rank_circle;

tenon_status ranks_join(tenon_device *const *devices, uint32_t count, tenon_error *error)
{
    rank_circle *circle = calloc(1, sizeof *circle + count * sizeof(offer));
    if (!circle || pthread_barrier_init(&circle->meeting, NULL, count) != 0) {
        free(circle);
        return FAIL_OUT_OF_MEMORY(error, "the ranks");
    }
    circle->count = count;
    atomic_init(&circle->members, count);
    for (uint32_t rank = 0; rank < count; rank++) {
        devices[rank]->circle = circle;
        devices[rank]->rank = rank;
    }
    return TENON_OK;
}

void ranks_leave(tenon_device *device)
{
    rank_circle *circle = device->circle;
    if (circle && atomic_fetch_sub(&circle->members, 1) == 1) {
        pthread_barrier_destroy(&circle->meeting);
        free(circle);
    }
}

typedef void exchange(const tenon_device *device, const void *args);

/* `checked` is this rank's verdict on its arguments. Even a refusal must come to the meetings. */
static tenon_status meet(const tenon_device *device, const tenon_activation *activation,
                         tenon_status checked, exchange *work, const void *args, tenon_error *error)
{
    rank_circle *circle = device->circle;
    if (!circle)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "ranks.join must come before this call");
    circle->offers[device->rank] = (offer){device, activation, checked == TENON_OK};
    pthread_barrier_wait(&circle->meeting);
    bool all_are_valid = true;
    for (uint32_t rank = 0; rank < circle->count; rank++)
        all_are_valid &= circle->offers[rank].is_valid;
    if (all_are_valid)
        work(device, args);
    pthread_barrier_wait(&circle->meeting);
    return checked;
}

/* Each rank adds up some of the rows, always in the order of the ranks, and hands them out. */
static void add_rows(const tenon_device *device, const void *args)
{
    (void)args;
    const rank_circle *circle = device->circle;
    const uint32_t width = circle->offers[0].activation->width;
    for (uint32_t row = device->rank; row < device->step->row_count; row += circle->count) {
        float *total = activation_row(circle->offers[0].activation, row);
        for (uint32_t rank = 1; rank < circle->count; rank++)
            device->kernels->mix(total, total, 1,
                                 activation_row(circle->offers[rank].activation, row), 1, width);
        for (uint32_t rank = 1; rank < circle->count; rank++)
            memcpy(activation_row(circle->offers[rank].activation, row), total,
                   width * sizeof *total);
    }
}

static tenon_status check_sum(const tenon_device *device, const tenon_sum_args *args,
                              tenon_error *error)
{
    TENON_TRY(step_check_planned(device, error));
    return activation_check(args->activation, "a sum over ranks", device->step->row_count,
                            device->shape.hidden_size, error);
}

tenon_status ranks_sum(tenon_device *device, const tenon_sum_args *args, tenon_error *error)
{
    return meet(device, args->activation, check_sum(device, args, error), add_rows, args, error);
}

static void collect_shards(const tenon_device *device, const void *argument)
{
    const tenon_gather_args *args = argument;
    for (uint32_t row = 0; args->logits && row < device->step->output_count; row++) {
        float *next = activation_row(args->logits, row);
        for (uint32_t rank = 0; rank < device->circle->count; next += args->widths[rank++])
            memcpy(next, activation_row(device->circle->offers[rank].activation, row),
                   args->widths[rank] * sizeof *next);
    }
}

static tenon_status check_gather(const tenon_device *device, const tenon_gather_args *args,
                                 tenon_error *error)
{
    TENON_TRY(step_check_planned(device, error));
    const uint32_t rows = device->step->output_count;
    if (args->logits)
        TENON_TRY(
            activation_check(args->logits, "the logits", rows, device->shape.vocab_size, error));
    return activation_check(args->shard, "a shard of the logits", rows, args->widths[device->rank],
                            error);
}

tenon_status ranks_gather(tenon_device *device, const tenon_gather_args *args, tenon_error *error)
{
    return meet(device, args->shard, check_gather(device, args, error), collect_shards, args,
                error);
}

static void copy_tokens(const tenon_device *device, const void *args)
{
    (void)args;
    if (device->rank > 0)
        sampler_copy_last_tokens(device, device->circle->offers[0].device);
}

tenon_status ranks_share_tokens(tenon_device *device, tenon_error *error)
{
    return meet(device, NULL, device_check_reserved(device, error), copy_tokens, NULL, error);
}
