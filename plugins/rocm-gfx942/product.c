#include "product.h"

#include "arguments.h"

tenon_status product_input_from(const tenon_device *device, const tenon_operand *operand,
                                uint32_t width, tenon_rows rows, product_input *input,
                                tenon_error *error)
{
    const bool is_gathered = rows == TENON_ROWS_OUTPUTS;
    TENON_TRY(operand_check(device, operand, width, rows, error));
    if (width > device->work.widest_input)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "an input of width %u exceeds the reserved %u", width,
                          device->work.widest_input);
    *input =
        (product_input){.count = is_gathered ? device->step.size.outputs : device->step.size.rows};
    operand_params *params = &input->params;
    params->input = operand->input->data;
    params->width = width;
    params->stride = operand->input->stride;
    params->dtype = device->work.dtype;
    params->fan_out = 1;
    if (!operand->norm)
        return TENON_OK;

    params->sources = is_gathered ? device->lists.output_rows : NULL;
    params->addend = operand->addend ? operand->addend->data : NULL;
    params->normed = device->work.normed;
    params->epsilon = operand->norm_epsilon;
    params->centered = operand->centered;
    params->shifts = params->centered ? operand->norm->sections[0].matrix.bias : NULL;
    return weight_as_gains(operand->norm, width, &params->gains, error);
}

/* Does the pending arithmetic, and points the product at rows in the form that it multiplies. */
static tenon_status prepare(tenon_device *device, product_input *input,
                            const weight_section *section, product_params *product,
                            tenon_error *error)
{
    operand_params *pending = &input->params, params = *pending;
    const bool is_ungrouped = input->routing && !params.sources;
    if (is_ungrouped || section->order || TAKES_FP8(section->format)) {
        params.staged = device->work.staged;
        params.depth = section->matrix.steps * STEP_COLUMNS;
        params.order = section->order;
        params.scaling = section->scaling;
        params.static_scales = section->static_scales;
        params.scales = device->work.input_scales;
    }
    const launch kernel = {device->kernels.prepare_operand, .blocks = input->count,
                           .threads = BLOCK_THREADS, .params = &params};
    if (params.staged || params.gains || params.activates)
        TENON_TRY(gpu_launch(&device->gpu, &kernel, error));

    pending->activates = false;
    if (pending->gains) {
        pending->input = pending->normed;
        pending->sources = NULL;
        pending->gains = NULL;
    }
    if (params.staged) {
        product->input = params.staged;
        product->input_stride = params.depth * (TAKES_FP8(section->format) ? 1 : 2);
        product->input_bytes = product->input_stride;
        product->input_scales = params.scales;
    } else {
        product->input = (const uint8_t *)pending->input;
        product->input_stride = 2 * pending->stride;
        product->input_bytes = 2 * padded_width(pending->width);
    }
    return TENON_OK;
}

/* The wide kernel has to be half full, and to have blocks for a good part of the GPU. It also takes
 * what has too few steps for the thin one's waves, which is how conform's small shapes reach it. */
uint32_t product_tile_tokens(const tenon_device *device, const weight_section *section,
                             uint32_t count)
{
    const uint32_t each = divide_up(count, section->expert_count);
    const uint32_t blocks = section->expert_count * divide_up(each, WIDE_TOKENS) *
                            divide_up(section->matrix.tiles, WIDE_TILES);
    const bool is_shallow = section->matrix.steps < BLOCK_WAVES;
    const bool is_large = 4 * blocks >= device->gpu.processor_count;
    return each > WIDE_TOKENS / 2 && (is_large || is_shallow) ? WIDE_TOKENS : THIN_TOKENS;
}

tenon_status product_run(tenon_device *device, product_input *input, const tenon_weight *weight,
                         product_output output, tenon_error *error)
{
    const route_params *routing = input->routing;
    for (uint32_t i = 0; i < weight->section_count; i++) {
        const weight_section *section = &weight->sections[i];
        product_params params = {
            .matrix = section->matrix,
            .token_count = input->count,
            .token_tiles = routing ? routing->token_tiles : NULL,
            .output = output.values,
            .dtype = device->work.dtype,
            .has_float_output = output.is_float,
            .output_stride = output.stride,
            .first_column = section->first_column,
            .columns = section->columns,
        };
        TENON_TRY(prepare(device, input, section, &params, error));

        const uint32_t tokens =
            routing ? routing->tile_tokens : product_tile_tokens(device, section, input->count);
        const bool is_wide = tokens == WIDE_TOKENS;
        const launch multiply = {
            is_wide ? device->work.products[section->format].wide
                    : device->work.products[section->format].thin,
            .blocks = routing ? routing->tile_count : divide_up(input->count, tokens),
            .blocks_y = divide_up(section->matrix.tiles, is_wide ? WIDE_TILES : 1),
            .threads = BLOCK_THREADS,
            .params = &params,
        };
        TENON_TRY(gpu_launch(&device->gpu, &multiply, error));
    }
    return TENON_OK;
}
