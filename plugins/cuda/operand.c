#include "operand.h"

#include "arguments.h"

tenon_status operand_from_args(const tenon_device *device, const tenon_operand *args,
                               uint32_t width, tenon_rows which, operand *result,
                               tenon_error *error)
{
    const tenon_dtype dtype = device->work.dtype;
    const plan_size *size = &device->step.size;
    TENON_TRY(operand_check(device, args, width, which, error));

    const bool centered = args->norm && args->centered;
    *result = (operand){
        .pending =
            {
                .input = args->input->data,
                .width = width,
                .input_stride = args->input->stride,
                .dtype = dtype,
                .gather = which == TENON_ROWS_OUTPUTS ? device->lists.output_rows : NULL,
                .addend = args->addend ? args->addend->data : NULL,
                .shifts = centered ? args->norm->slabs[0].half_bias : NULL,
                .centered = centered,
                .epsilon = args->norm_epsilon,
            },
        .rows = which == TENON_ROWS_OUTPUTS ? size->outputs : size->rows,
        .readable_rows = smaller(args->input->rows, device->work.shape.max_rows),
    };
    return weight_as_gains(args->norm, width, &result->pending.gains, error);
}

const float *operand_static_scales(const tenon_weight *weight)
{
    const weight_slab *slab = &weight->slabs[0];
    return weight->slab_count == 1 && slab->depth == weight->columns ? slab->static_scales : NULL;
}

static bool has_arithmetic(const operand *rows)
{
    return rows->pending.gains || rows->pending.applies_nonlinearity;
}

static bool is_plain(const operand_params *params)
{
    return !params->applies_nonlinearity && !params->centered && !params->order &&
           params->scaling != TENON_INPUT_PER_GROUP && params->width % VECTOR_HALVES == 0;
}

static tenon_status prepare(tenon_device *device, const operand *rows, const operand_params *params,
                            uint64_t room_bytes, tenon_error *error)
{
    const uint32_t vectors = divide_up(params->width, VECTOR_HALVES),
                   held_bytes = vectors * 16 * (params->gains ? 2 : 1);
    const uint32_t written =
        params->choices ? sorted_rows(rows->rows, device->work.shape.expert_count) : rows->rows;
    const uint64_t row_bytes =
        (uint64_t)params->output_stride * (params->scaling == TENON_INPUT_WIDE ? 2 : 1);
    if (written * row_bytes > room_bytes || held_bytes + 1024 > device->gpu.shared_bytes)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "an input of %u columns, stored as %u, exceeds the reserved shape or the "
                          "GPU's shared memory",
                          params->width, params->output_stride);

    /* Few rows want the least delay, and many want the most blocks on a processor. */
    const bool has_few_rows = rows->rows <= 2 * device->gpu.processor_count;
    const launch plain = {
        device->kernels.prepare_plain_operand,
        .blocks = rows->rows,
        .threads =
            round_up(divide_up(params->output_stride, PLAIN_VECTORS * VECTOR_HALVES), WARP_SIZE),
        .params = params,
    };
    if (is_plain(params) && plain.threads <= (has_few_rows ? 1024 : 512))
        return gpu_launch(&device->gpu, &plain, error);

    const uint32_t threads = has_few_rows ? vectors : divide_up(vectors, OPERAND_BATCH);
    const launch kernel = {
        device->kernels.prepare_operand,
        .blocks = rows->rows,
        .threads = smaller(round_up(threads, WARP_SIZE), 256),
        .shared_bytes = held_bytes,
        .params = params,
    };
    return gpu_launch(&device->gpu, &kernel, error);
}

static uint32_t rows_within(uint64_t bytes, uint32_t row_bytes)
{
    return bytes / row_bytes < INT32_MAX ? (uint32_t)(bytes / row_bytes) : INT32_MAX;
}

tenon_status operand_settle(tenon_device *device, operand *rows, tenon_error *error)
{
    const product_scratch *scratch = &device->work.products;
    if (!has_arithmetic(rows))
        return TENON_OK;
    operand_params params = rows->pending;
    params.output = scratch->settled;
    params.output_stride = padded_width(params.width);
    TENON_TRY(prepare(device, rows, &params, scratch->settled_bytes, error));
    rows->pending = (operand_params){
        .input = scratch->settled,
        .width = params.width,
        .input_stride = params.output_stride,
        .dtype = params.dtype,
    };
    rows->readable_rows = rows_within(scratch->settled_bytes, params.output_stride * 2);
    return TENON_OK;
}

static tenon_status stage(tenon_device *device, const operand *rows, const weight_slab *slab,
                          product_input *input, tenon_error *error)
{
    const product_scratch *scratch = &device->work.products;
    operand_params params = rows->pending;
    *input = (product_input){params.input, params.input_stride * (rows->is_rounded ? 1 : 2),
                             rows->rows, rows->tile_tokens, rows->readable_rows};
    const bool takes_fp8 = slab->scaling != TENON_INPUT_WIDE;
    if (rows->is_rounded ||
        (!has_arithmetic(rows) && !params.fan_out && !takes_fp8 && !slab->order))
        return TENON_OK;

    params.output = scratch->staged;
    params.output_stride = takes_fp8 || slab->order ? slab->depth : padded_width(params.width);
    params.order = slab->order;
    params.scaling = slab->scaling;
    params.static_scales = slab->static_scales;
    params.scales = scratch->input_scales;
    params.scale_stride = scratch->scale_stride;
    input->values = scratch->staged;
    input->row_bytes = params.output_stride * (takes_fp8 ? 1 : 2);
    input->readable_rows = rows_within(scratch->staged_bytes, input->row_bytes);
    return prepare(device, rows, &params, scratch->staged_bytes, error);
}

tenon_status operand_multiply(tenon_device *device, operand rows, const tenon_weight *weight,
                              const product_output *output, tenon_error *error)
{
    if (weight->slab_count > 1 && rows.pending.gains)
        TENON_TRY(operand_settle(device, &rows, error));
    for (uint32_t i = 0; i < weight->slab_count; i++) {
        product_input input;
        TENON_TRY(stage(device, &rows, &weight->slabs[i], &input, error));
        TENON_TRY(product_run(device, &weight->slabs[i], &input, output, error));
    }
    return TENON_OK;
}
