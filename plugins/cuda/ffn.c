#include "ffn.h"

#include "activation.h"
#include "operand.h"

typedef struct network {
    const tenon_weight *up, *down;
    tenon_nonlinearity nonlinearity;
} network;

static tenon_status check_network(const network *net, uint32_t experts, uint32_t widest,
                                  const tenon_ffn_args *args, tenon_error *error)
{
    const bool is_gated = net->nonlinearity == TENON_NONLINEARITY_SWIGLU;
    if (!net->up || !net->down ||
        net->up->role != (is_gated ? TENON_ROLE_GATE_UP : TENON_ROLE_LINEAR) ||
        net->down->role != TENON_ROLE_LINEAR || net->up->expert_count != experts ||
        net->down->expert_count != experts)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "an ffn's weights were prepared for another role");
    if (net->up->rows != net->down->columns || net->up->columns != args->gate_up->columns ||
        net->down->rows != args->output->width)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "an ffn's weights do not fit each other");
    if (net->up->rows > widest)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "an ffn of width %u exceeds the reserved %u",
                          net->up->rows, widest);
    return TENON_OK;
}

static tenon_status run_network(tenon_device *device, const network *net, operand rows,
                                const product_output *output, tenon_error *error)
{
    const bool is_fused = product_can_gate(device, &net->up->slabs[0], rows.rows);
    const bool has_both = !is_fused && net->nonlinearity == TENON_NONLINEARITY_SWIGLU;
    const product_output inner = {
        .values = device->work.products.inner,
        .dtype = device->work.dtype,
        .stride = padded_width(net->up->rows) * (has_both ? 2 : 1),
        .applies_gate = is_fused,
        .scales = is_fused ? operand_static_scales(net->down) : NULL,
    };
    TENON_TRY(operand_multiply(device, rows, net->up, &inner, error));
    rows.pending = (operand_params){
        .input = inner.values,
        .width = net->up->rows,
        .input_stride = inner.stride,
        .dtype = inner.dtype,
        .choices = rows.pending.choices,
        .positions = rows.pending.positions,
        .applies_nonlinearity = !is_fused,
        .nonlinearity = net->nonlinearity,
    };
    rows.readable_rows = device->work.shape.max_rows;
    rows.is_rounded = inner.scales != NULL;
    return operand_multiply(device, rows, net->down, output, error);
}

static tenon_status score(tenon_device *device, const operand *rows, const tenon_weight *weight,
                          uint32_t count, float *logits, tenon_error *error)
{
    if (!weight || weight->rows != count || weight->columns != rows->pending.width ||
        weight->expert_count != 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a router or shared gate must be %u x %u",
                          count, rows->pending.width);
    const product_output output = {
        .values = logits, .dtype = TENON_DTYPE_FLOAT32, .stride = padded_width(count)};
    return operand_multiply(device, *rows, weight, &output, error);
}

static tenon_status route(tenon_device *device, const route_params *params, tenon_error *error)
{
    const launch choose = {device->kernels.choose_experts,
                           .blocks = divide_up(params->row_count, 4), .threads = 4 * WARP_SIZE,
                           .params = params};
    const launch sort = {
        device->kernels.sort_choices,
        .blocks = params->expert_count,
        .threads = smaller(round_up(params->row_count * params->fan_out, WARP_SIZE), 1024),
        .shared_bytes = params->expert_count * (uint32_t)sizeof(uint32_t),
        .params = params,
    };
    TENON_TRY(gpu_launch(&device->gpu, &choose, error));
    return gpu_launch(&device->gpu, &sort, error);
}

static tenon_status run_experts(tenon_device *device, const tenon_ffn_args *args, operand rows,
                                const product_output *output, tenon_error *error)
{
    const tenon_shape *shape = &device->work.shape;
    const product_scratch *scratch = &device->work.products;
    const network experts = {args->gate_up, args->down, TENON_NONLINEARITY_SWIGLU};
    const uint32_t count = args->router->rows, choices = rows.rows * args->experts_per_row;
    if (count > shape->expert_count || args->experts_per_row == 0 ||
        args->experts_per_row > smaller(count, shape->experts_per_row) ||
        args->output->width > shape->hidden_size)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "%u of %u experts exceed the reserved %u of %u", args->experts_per_row,
                          count, shape->experts_per_row, shape->expert_count);
    TENON_TRY(check_network(&experts, count, shape->expert_ffn_size, args, error));
    TENON_TRY(operand_settle(device, &rows, error));

    const bool has_shared = args->shared_gate_up;
    if (has_shared) {
        const network shared = {args->shared_gate_up, args->shared_down, TENON_NONLINEARITY_SWIGLU};
        TENON_TRY(check_network(&shared, 0, shape->ffn_size, args, error));
        TENON_TRY(score(device, &rows, args->shared_gate, 1, scratch->shared_gates, error));
        TENON_TRY(run_network(device, &shared, rows, output, error));
    }

    const route_params params = {
        .rows = device->lists.rows,
        .row_count = rows.rows,
        .expert_count = count,
        .fan_out = args->experts_per_row,
        .logits = scratch->router_logits,
        .logit_stride = padded_width(count),
        .renormalize = args->renormalize,
        .choices = scratch->choices,
        .positions = scratch->positions,
        .shares = scratch->shares,
        .tiles = scratch->tiles,
        .tile_count = scratch->tile_count,
        .tile_tokens = product_tile_tokens(device, &experts.up->slabs[0], choices),
        .results = scratch->expert_results,
        .shared_gates = has_shared ? scratch->shared_gates : NULL,
        .output = output->values,
        .width = args->output->width,
        .stride = output->stride,
        .dtype = output->dtype,
    };
    TENON_TRY(score(device, &rows, args->router, count, scratch->router_logits, error));
    TENON_TRY(route(device, &params, error));

    product_output results = *output;
    results.values = scratch->expert_results;
    rows.pending.choices = params.choices;
    rows.pending.positions = params.positions;
    rows.pending.fan_out = params.fan_out;
    rows.rows = choices;
    rows.tile_tokens = params.tile_tokens;
    TENON_TRY(run_network(device, &experts, rows, &results, error));
    const launch combine = {device->kernels.combine_experts, .blocks = params.row_count,
                            .threads = 256, .params = &params};
    return gpu_launch(&device->gpu, &combine, error);
}

tenon_status ffn_run(tenon_device *device, const tenon_ffn_args *args, tenon_error *error)
{
    operand rows;
    TENON_TRY(device_require_step(device, error));
    TENON_TRY(operand_from_args(device, args->operand, args->gate_up->columns, TENON_ROWS_ALL,
                                &rows, error));
    TENON_TRY(activation_check(args->output, "output", device->work.dtype, rows.rows,
                               args->down->rows, error));
    const product_output output = {
        .values = args->output->data,
        .dtype = args->output->dtype,
        .stride = args->output->stride,
    };
    if (args->router)
        return run_experts(device, args, rows, &output, error);

    const network dense = {args->gate_up, args->down, args->nonlinearity};
    TENON_TRY(check_network(&dense, 0, device->work.shape.ffn_size, args, error));
    return run_network(device, &dense, rows, &output, error);
}
