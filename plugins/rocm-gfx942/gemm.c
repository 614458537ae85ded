/* gemm.linear and gemm.ffn, as sequences of products. */
#include "activation.h"
#include "product.h"
#include "tables.h"

static product_output output_of(const tenon_activation *activation)
{
    return (product_output){activation->data, activation->stride,
                            activation->dtype == TENON_DTYPE_FLOAT32};
}

static tenon_status linear(tenon_device *device, const tenon_linear_args *args, tenon_error *error)
{
    const tenon_weight *weight = args->weight;
    product_input input;
    TENON_TRY(device_require_step(device, error));
    if (weight->role == TENON_ROLE_GATE_UP || weight->role == TENON_ROLE_NORM ||
        weight->expert_count)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the weight is not that of a linear layer");
    TENON_TRY(
        product_input_from(device, args->operand, weight->columns, args->rows, &input, error));
    if (input.count == 0)
        return TENON_OK;
    TENON_TRY(activation_check(args->output, "output", args->output->dtype, input.count,
                               weight->rows, error));
    return product_run(device, &input, weight, output_of(args->output), error);
}

static bool is_weight(const tenon_weight *weight, tenon_weight_role role, uint32_t rows,
                      uint32_t columns, uint32_t expert_count)
{
    return weight && weight->role == role && weight->rows == rows && weight->columns == columns &&
           weight->expert_count == expert_count;
}

/* output = down(nonlinearity(up(input))), with rows as wide as the input's. */
static tenon_status run_layers(tenon_device *device, product_input *input, const tenon_weight *up,
                               tenon_nonlinearity nonlinearity, const tenon_weight *down,
                               product_output output, tenon_error *error)
{
    const route_params *routing = input->routing;
    const tenon_shape *shape = &device->work.shape;
    const bool is_gated = nonlinearity == TENON_NONLINEARITY_SWIGLU;
    const uint32_t width = input->params.width, experts = routing ? routing->expert_count : 0;
    if (!is_weight(up, is_gated ? TENON_ROLE_GATE_UP : TENON_ROLE_LINEAR, up->rows, width,
                   experts) ||
        !is_weight(down, TENON_ROLE_LINEAR, width, up->rows, experts) ||
        up->rows > (routing ? shape->expert_ffn_size : shape->ffn_size))
        return TENON_FAIL(
            error, TENON_ERROR_INVALID,
            "an ffn's weights must fit their roles, each other and the reserved shape");

    product_input inner = {.count = input->count, .routing = routing};
    inner.params = (operand_params){
        .input = device->work.inner,
        .width = up->rows,
        .stride = padded_width(up->rows) * (is_gated ? 2 : 1),
        .dtype = device->work.dtype,
        .sources = input->params.places,
        .fan_out = 1,
        .activates = true,
        .nonlinearity = nonlinearity,
        .choices = input->params.choices,
        .places = input->params.places,
    };
    const product_output between = {inner.params.input, .stride = inner.params.stride};
    TENON_TRY(product_run(device, input, up, between, error));
    return product_run(device, &inner, down, output, error);
}

static tenon_status run_gate(tenon_device *device, product_input *input, const tenon_weight *gate,
                             uint32_t count, float *logits, tenon_error *error)
{
    if (!is_weight(gate, TENON_ROLE_LINEAR, count, input->params.width, 0))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a router or shared gate is not %u x %u",
                          count, input->params.width);
    return product_run(device, input, gate, (product_output){logits, padded_width(count), true},
                       error);
}

static route_params plan_routing(const tenon_device *device, const tenon_ffn_args *args)
{
    const workspace *work = &device->work;
    const uint32_t experts = args->gate_up->expert_count;
    const uint32_t choices = device->step.size.rows * args->experts_per_row;
    const uint32_t tile_tokens = product_tile_tokens(device, args->gate_up->sections, choices);
    return (route_params){
        .rows = device->lists.rows,
        .row_count = device->step.size.rows,
        .expert_count = experts,
        .fan_out = args->experts_per_row,
        .logits = work->router_logits,
        .logit_stride = padded_width(experts),
        .renormalize = args->renormalize,
        .choices = work->choices,
        .places = work->places,
        .shares = work->shares,
        .token_tiles = work->token_tiles,
        .tile_tokens = tile_tokens,
        .tile_count = smaller(choices, choices / tile_tokens + experts),
        .results = work->expert_results,
        .output = args->output->data,
        .width = args->output->width,
        .stride = args->output->stride,
        .dtype = work->dtype,
    };
}

static tenon_status run_routed(tenon_device *device, const tenon_ffn_args *args,
                               product_input *input, tenon_error *error)
{
    const workspace *work = &device->work;
    const tenon_nonlinearity gated = TENON_NONLINEARITY_SWIGLU;
    const uint32_t experts = args->gate_up->expert_count, fan_out = args->experts_per_row;
    if (fan_out == 0 || fan_out > experts || fan_out > work->shape.experts_per_row ||
        experts > work->shape.expert_count || input->params.width > work->shape.hidden_size)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "choosing %u of %u experts does not fit the reserved shape", fan_out,
                          experts);

    route_params routing = plan_routing(device, args);
    TENON_TRY(run_gate(device, input, args->router, experts, work->router_logits, error));
    if (args->shared_gate_up) {
        routing.shared_gates = work->shared_gates;
        TENON_TRY(run_gate(device, input, args->shared_gate, 1, work->shared_gates, error));
        TENON_TRY(run_layers(device, input, args->shared_gate_up, gated, args->shared_down,
                             output_of(args->output), error));
    }

    const launch choose = {device->kernels.choose_experts, .blocks = routing.row_count,
                           .threads = WAVE_LANES, .params = &routing};
    const launch group = {device->kernels.group_choices, .blocks = 1, .threads = BLOCK_THREADS,
                          .params = &routing};
    const launch combine = {device->kernels.combine_experts, .blocks = routing.row_count,
                            .threads = BLOCK_THREADS, .params = &routing};
    TENON_TRY(gpu_launch(&device->gpu, &choose, error));
    TENON_TRY(gpu_launch(&device->gpu, &group, error));
    product_input chosen = {input->params, input->count * fan_out, &routing};
    chosen.params.fan_out = fan_out;
    chosen.params.choices = routing.choices;
    chosen.params.places = routing.places;
    const product_output results = {work->expert_results, .stride = routing.stride};
    TENON_TRY(run_layers(device, &chosen, args->gate_up, gated, args->down, results, error));
    return gpu_launch(&device->gpu, &combine, error);
}

static tenon_status ffn(tenon_device *device, const tenon_ffn_args *args, tenon_error *error)
{
    const uint32_t width = args->gate_up->columns;
    product_input input;
    TENON_TRY(device_require_step(device, error));
    TENON_TRY(product_input_from(device, args->operand, width, TENON_ROWS_ALL, &input, error));
    TENON_TRY(
        activation_check(args->output, "output", device->work.dtype, input.count, width, error));
    if (args->router)
        return run_routed(device, args, &input, error);
    return run_layers(device, &input, args->gate_up, args->nonlinearity, args->down,
                      output_of(args->output), error);
}

const tenon_gemm_ops gpu_gemm_ops = {
    .size = sizeof gpu_gemm_ops,
    .prepare = weight_prepare,
    .release = weight_release,
    .linear = linear,
    .ffn = ffn,
};
