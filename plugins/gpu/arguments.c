#include "arguments.h"

#include "activation.h"
#include "cache.h"

tenon_status plan_limits_of(const tenon_shape *shape, plan_limits *limits, tenon_error *error)
{
    const uint32_t block_size = shape->requirements->block_size;
    if (shape->kv_heads == 0 || shape->query_heads == 0 ||
        shape->query_heads % shape->kv_heads != 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "%u query heads cannot share %u KV heads",
                          shape->query_heads, shape->kv_heads);
    if (block_size == 0 || block_size % PAGE_TOKENS != 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "block_size must be a multiple of %d, not %u",
                          PAGE_TOKENS, block_size);
    *limits = (plan_limits){
        .max_rows = shape->max_rows,
        .max_sequences = shape->max_sequences,
        .max_outputs = shape->max_outputs,
        .max_length = shape->max_length,
        .vocab_size = shape->vocab_size,
        .slot_count = shape->slot_count,
        .block_size = block_size,
        .window = shape->window,
        .group = shape->query_heads / shape->kv_heads,
    };
    return TENON_OK;
}

tenon_status attention_params_of(tenon_device *device, const tenon_attention_args *args,
                                 attention_params *params, tenon_error *error)
{
    const workspace *work = &device->work;
    const plan_lists *lists = &device->lists;
    const int view = args->windowed && work->shape.window ? VIEW_WINDOWED : VIEW_FULL;
    *params = (attention_params){
        .pages = lists->pages,
        .output = args->output->data,
        .query_heads = work->shape.query_heads,
        .scale = args->scale,
        .dtype = work->dtype,
        .lanes = lists->views[view].lanes,
        .segments = lists->views[view].segments,
        .splits = lists->views[view].splits,
        .lane_count = work->limits.lane_count,
        .partials = work->partials,
        .partial_sums = work->partial_sums,
        .items = lists->items,
        .item_count = lists->item_count,
        .window = view == VIEW_WINDOWED ? work->shape.window : UINT32_MAX,
    };
    TENON_TRY(cache_find_layer(device, args->cache, args->layer, &params->cache, error));
    return activation_check(args->output, "attention's output", work->dtype, device->step.size.rows,
                            work->shape.query_heads * work->head_size, error);
}

tenon_status operand_check(const tenon_device *device, const tenon_operand *operand, uint32_t width,
                           tenon_rows rows, tenon_error *error)
{
    const tenon_dtype dtype = device->work.dtype;
    const uint32_t count = device->step.size.rows;
    if (!operand->norm && (operand->addend || rows == TENON_ROWS_OUTPUTS))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "an addend and output rows need a norm");
    if (operand->addend)
        TENON_TRY(activation_check(operand->addend, "addend", dtype, count, width, error));
    return activation_check(operand->input, "input", dtype, count, width, error);
}
