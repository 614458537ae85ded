#include "arguments.h"
#include "tables.h"

tenon_status device_write_cache(tenon_device *device, const write_params *params,
                                tenon_error *error)
{
    const workspace *work = &device->work;
    const uint32_t heads = work->shape.query_heads + 2 * work->shape.kv_heads;
    write_params with_queries = *params;
    with_queries.frequencies = work->frequencies;
    with_queries.queries = work->queries;
    const launch write = {
        work->attention.write,
        .blocks = device->step.size.rows,
        .threads = smaller(round_up(heads * work->head_size / 16, 128), WRITE_MAX_THREADS),
        .params = &with_queries,
    };
    return gpu_launch(&device->gpu, &write, error);
}

static tenon_status run(tenon_device *device, const tenon_attention_args *args, tenon_error *error)
{
    const workspace *work = &device->work;
    const plan_limits *limits = &work->limits;
    const uint32_t rows = device->step.size.rows;
    attention_params params;
    TENON_TRY(attention_params_of(device, args, &params, error));
    params.queries = work->queries;

    /* Each chunk has two rows or more, and can end in an item that is not full. */
    const uint32_t most_items =
        rows * limits->group / limits->prefill_queries + smaller(rows / 2, limits->max_sequences);
    const launch prefill = {work->attention.prefill, .blocks = most_items * work->shape.kv_heads,
                            .threads = BLOCK_THREADS, .params = &params};
    if (device->step.size.has_prefills)
        TENON_TRY(gpu_launch(&device->gpu, &prefill, error));
    if (!device->step.size.has_decodes)
        return TENON_OK;

    const launch decode = {work->attention.decode, .blocks = work->attention.lane_waves,
                           .blocks_y = limits->lane_count, .threads = WAVE_LANES,
                           .params = &params};
    const launch merge = {work->attention.merge, .blocks = work->shape.query_heads,
                          .blocks_y = smaller(rows, limits->lane_count), .threads = BLOCK_THREADS,
                          .params = &params};
    TENON_TRY(gpu_launch(&device->gpu, &decode, error));
    return gpu_launch(&device->gpu, &merge, error);
}

const tenon_attention_ops gpu_attention_ops = {
    .size = sizeof gpu_attention_ops,
    .run = run,
};
