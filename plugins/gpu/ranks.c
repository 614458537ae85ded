#include "ranks.h"

#include "activation.h"
#include "tables.h"

#include <stdlib.h>

static tenon_status join(tenon_device *const *devices, uint32_t count, tenon_error *error)
{
    TENON_TRY(nccl_open(error));
    TENON_TRY(gpu_enter(&devices[0]->gpu, error));
    int *indices = calloc(count, sizeof *indices);
    nccl_communicator **communicators = calloc(count, sizeof(nccl_communicator *));
    tenon_status status = indices && communicators ? TENON_OK : FAIL_NO_HOST_MEMORY(error);
    for (uint32_t rank = 0; rank < count && status == TENON_OK; rank++)
        indices[rank] = (int)devices[rank]->ranks.device_index;
    if (status == TENON_OK)
        status = nccl_check(nccl.create_all(communicators, (int)count, indices), "connect the GPUs",
                            error);
    for (uint32_t rank = 0; rank < count && status == TENON_OK; rank++) {
        gpu_ranks *ranks = &devices[rank]->ranks;
        ranks->communicator = communicators[rank];
        ranks->rank = rank;
        ranks->count = count;
    }
    free(communicators);
    free(indices);
    return status;
}

tenon_status ranks_reserve(gpu_ranks *ranks, const gpu_context *gpu, const tenon_shape *shape,
                           tenon_error *error)
{
    if (!ranks->communicator)
        return TENON_OK;
    gpu_free(gpu, ranks->shards);
    ranks->shards = NULL;
    ranks->shard_stride = padded_width(shape->vocab_shard_size);
    const uint64_t bytes = sizeof(float) * ranks->count * shape->max_outputs * ranks->shard_stride;
    return gpu_allocate(gpu, &ranks->shards, bytes, "the ranks' logits", error);
}

void ranks_leave(gpu_ranks *ranks, const gpu_context *gpu)
{
    if (!ranks->communicator)
        return;
    tenon_error ignored;
    (void)gpu_finish(gpu, &ignored);
    gpu_free(gpu, ranks->shards);
    (void)nccl.destroy(ranks->communicator);
}

static tenon_status require_ranks(const tenon_device *device, tenon_error *error)
{
    if (!device->ranks.communicator)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "there are no ranks; call ranks.join first");
    return device_require_shape(device, error);
}

static tenon_status sum(tenon_device *device, const tenon_sum_args *args, tenon_error *error)
{
    const tenon_activation *partial = args->activation;
    const uint32_t rows = device->step.size.rows;
    TENON_TRY(require_ranks(device, error));
    TENON_TRY(device_require_step(device, error));
    TENON_TRY(activation_check(partial, "sum", device->work.dtype, rows,
                               device->work.shape.hidden_size, error));
    const nccl_type type = partial->dtype == TENON_DTYPE_BFLOAT16 ? NCCL_BFLOAT16 : NCCL_FLOAT16;
    return nccl_check(nccl.all_reduce(partial->data, partial->data, (size_t)rows * partial->stride,
                                      type, NCCL_SUM, device->ranks.communicator,
                                      device->gpu.stream),
                      "sum over the ranks", error);
}

static float *shard_of(const tenon_device *device, size_t rank)
{
    return device->ranks.shards + rank * device->step.size.outputs * device->ranks.shard_stride;
}

/* All must send equal amounts, so a narrower shard is first spread out in its own place. */
static tenon_status exchange_shards(const tenon_device *device, const tenon_activation *shard,
                                    tenon_error *error)
{
    const gpu_ranks *ranks = &device->ranks;
    const size_t rows = device->step.size.outputs;
    const void *source = shard->data;
    if (shard->stride != ranks->shard_stride) {
        const row_copy spread = {
            .target = shard_of(device, ranks->rank),
            .source = shard->data,
            .target_pitch = ranks->shard_stride * sizeof(float),
            .source_pitch = shard->stride * sizeof(float),
            .row_bytes = shard->width * sizeof(float),
            .rows = rows,
        };
        TENON_TRY(gpu_copy_rows(&device->gpu, spread, error));
        source = spread.target;
    }
    return nccl_check(nccl.all_gather(source, ranks->shards, rows * ranks->shard_stride,
                                      NCCL_FLOAT32, ranks->communicator, device->gpu.stream),
                      "gather the logits", error);
}

static tenon_status line_up_shards(const tenon_device *device, const tenon_gather_args *args,
                                   tenon_error *error)
{
    const uint32_t rows = device->step.size.outputs;
    TENON_TRY(activation_check(args->logits, "logits", TENON_DTYPE_FLOAT32, rows,
                               device->work.shape.vocab_size, error));
    float *next = args->logits->data;
    for (uint32_t rank = 0; rank < device->ranks.count; next += args->widths[rank++]) {
        const row_copy place = {
            .target = next,
            .source = shard_of(device, rank),
            .target_pitch = args->logits->stride * sizeof(float),
            .source_pitch = device->ranks.shard_stride * sizeof(float),
            .row_bytes = args->widths[rank] * sizeof(float),
            .rows = rows,
        };
        TENON_TRY(gpu_copy_rows(&device->gpu, place, error));
    }
    return TENON_OK;
}

static tenon_status gather(tenon_device *device, const tenon_gather_args *args, tenon_error *error)
{
    TENON_TRY(require_ranks(device, error));
    TENON_TRY(device_require_step(device, error));
    const uint32_t rows = device->step.size.outputs, width = args->widths[device->ranks.rank];
    if (rows == 0)
        return TENON_OK;
    if (width > device->ranks.shard_stride)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "a shard of %u tokens exceeds the reserved %u", width,
                          device->ranks.shard_stride);
    TENON_TRY(activation_check(args->shard, "shard", TENON_DTYPE_FLOAT32, rows, width, error));
    TENON_TRY(exchange_shards(device, args->shard, error));
    return args->logits ? line_up_shards(device, args, error) : TENON_OK;
}

static tenon_status share_tokens(tenon_device *device, tenon_error *error)
{
    const workspace *work = &device->work;
    TENON_TRY(require_ranks(device, error));
    return nccl_check(nccl.broadcast(work->last_tokens, work->last_tokens, work->shape.slot_count,
                                     NCCL_INT32, 0, device->ranks.communicator, device->gpu.stream),
                      "share the sampled tokens", error);
}

const tenon_rank_ops gpu_rank_ops = {
    .size = sizeof gpu_rank_ops,
    .join = join,
    .sum = sum,
    .gather = gather,
    .share_tokens = share_tokens,
};
