/* cache.write waits to see whether attention.run follows, whose decode kernel can do its work too.
 * attention.run waits for the product after it, which may want its input in FP8. */
#include "attention.h"

#include "arguments.h"
#include "variant.h"

static tenon_status run_write(tenon_device *device, tenon_error *error)
{
    const attention_kernels *kernels = &device->work.attention;
    const uint32_t warps = divide_up(device->step.size.rows, kernels->geometry.write_warp_rows) *
                           device->work.shape.kv_heads;
    const launch write = {kernels->write, .blocks = divide_up(warps * WARP_SIZE, WRITE_THREADS),
                          .threads = WRITE_THREADS, .params = &device->layer};
    return gpu_launch(&device->gpu, &write, error);
}

tenon_status device_write_cache(tenon_device *device, const write_params *params,
                                tenon_error *error)
{
    (void)error;
    device->layer = (layer_params){
        .write = *params, .rotations = device->work.rotations, .row_count = device->step.size.rows};
    device->deferred = run_write;
    return TENON_OK;
}

static tenon_status run_prefills(tenon_device *device, tenon_error *error)
{
    const workspace *work = &device->work;
    const attention_geometry *geometry = &work->attention.geometry;
    /* Enough for a few chunks; with more, blocks take several items each. */
    const uint32_t items =
        divide_up(device->step.size.rows * work->limits.group, geometry->prefill_queries) + 8;
    const launch prefill = {
        work->attention.prefill,
        .blocks =
            smaller(items * work->shape.kv_heads,
                    geometry->prefill_is_persistent ? device->gpu.processor_count : UINT32_MAX),
        .threads = geometry->prefill_threads,
        .shared_bytes = geometry->prefill_bytes,
        .params = &device->layer,
    };
    return gpu_launch(&device->gpu, &prefill, error);
}

static tenon_status run_decodes(tenon_device *device, tenon_error *error)
{
    const workspace *work = &device->work;
    const attention_kernels *kernels = &work->attention;
    const uint32_t rows = device->step.size.rows;
    const launch decode = {
        kernels->decode,
        .blocks = divide_up(work->limits.lane_count * kernels->lane_warps, kernels->decode_warps),
        .threads = kernels->decode_warps * WARP_SIZE,
        .shared_bytes = kernels->decode_warps * kernels->geometry.decode_warp_bytes,
        .params = &device->layer,
    };
    /* The fewer the sequences, the more partials each has. */
    device->layer.merge_sharers = rows <= 16 ? MERGE_SLICES : rows <= 48 ? 2 : 1;
    const launch merge = {
        kernels->merge,
        .blocks = smaller(work->limits.lane_count, rows),
        .blocks_y = divide_up(work->shape.query_heads * device->layer.merge_sharers, MERGE_SLICES),
        .threads = work->head_size / 4,
        .threads_y = MERGE_SLICES,
        .params = &device->layer,
    };
    TENON_TRY(gpu_launch(&device->gpu, &decode, error));
    return gpu_launch(&device->gpu, &merge, error);
}

static tenon_status run_attention(tenon_device *device, tenon_error *error)
{
    if (device->step.size.has_prefills)
        TENON_TRY(run_prefills(device, error));
    if (device->step.size.has_decodes)
        TENON_TRY(run_decodes(device, error));
    return TENON_OK;
}

static tenon_status run(tenon_device *device, const tenon_attention_args *args, tenon_error *error)
{
    layer_params *layer = &device->layer;
    const bool follows_write = device->deferred == run_write;
    if (follows_write && !device->step.size.has_prefills)
        device->deferred = NULL;
    TENON_TRY(attention_params_of(device, args, &layer->attention, error));
    if (!follows_write || layer->write.cache.tiles != layer->attention.cache.tiles ||
        layer->write.qkv != args->qkv->data)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "attention.run must come straight after its layer's cache.write");

    layer->decodes_write = !device->step.size.has_prefills;
    if (args->consumer != TENON_CONSUMER_INPUT)
        return run_attention(device, error);
    device->deferred = run_attention;
    return TENON_OK;
}

bool attention_redirect(tenon_device *device, const tenon_activation *output, void *codes,
                        const float *scale)
{
    layer_params *layer = &device->layer;
    if (device->deferred != run_attention || layer->attention.output != output->data)
        return false;
    layer->attention.output = codes;
    layer->output_scale = scale;
    return true;
}

const tenon_attention_ops gpu_attention_ops = {
    .size = sizeof gpu_attention_ops,
    .run = run,
};
