#include "arguments.h"
#include "variant.h"

static tenon_status run_prefills(tenon_device *device, const attention_params *params,
                                 tenon_error *error)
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
        .params = params,
    };
    return gpu_launch(&device->gpu, &prefill, error);
}

static tenon_status run_decodes(tenon_device *device, const attention_params *params,
                                tenon_error *error)
{
    const workspace *work = &device->work;
    const attention_kernels *kernels = &work->attention;
    const uint32_t rows = device->step.size.rows;
    const launch decode = {
        kernels->decode,
        .blocks = divide_up(params->lane_count * kernels->lane_warps, kernels->decode_warps),
        .threads = kernels->decode_warps * WARP_SIZE,
        .shared_bytes = kernels->decode_warps * kernels->geometry.decode_warp_bytes,
        .params = params,
    };
    /* The fewer the sequences, the more partials each has. */
    const launch merge = {
        kernels->merge,
        .blocks = smaller(params->lane_count, rows),
        .blocks_y = work->shape.query_heads,
        .threads = work->head_size / 4,
        .threads_y = rows <= 16 ? MERGE_MAX_SLICES : 2,
        .params = params,
    };
    TENON_TRY(gpu_launch(&device->gpu, &decode, error));
    return gpu_launch(&device->gpu, &merge, error);
}

static tenon_status run(tenon_device *device, const tenon_attention_args *args, tenon_error *error)
{
    attention_params params;
    TENON_TRY(attention_params_of(device, args, &params, error));
    if (device->step.size.has_prefills)
        TENON_TRY(run_prefills(device, &params, error));
    if (device->step.size.has_decodes)
        TENON_TRY(run_decodes(device, &params, error));
    return TENON_OK;
}

const tenon_attention_ops gpu_attention_ops = {
    .size = sizeof gpu_attention_ops,
    .run = run,
};
