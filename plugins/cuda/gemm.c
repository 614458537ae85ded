#include "activation.h"
#include "variant.h"
#include "weight.h"

/* Leaves in *values the rows that a product multiplies: the input itself, or its norm. */
static tenon_status prepare_operand(tenon_device *device, const tenon_operand *operand,
                                    uint32_t width, tenon_rows which, const void **values,
                                    tenon_error *error)
{
    const workspace *work = &device->work;
    const plan_size *size = &device->step.size;
    TENON_TRY(activation_check(operand->input, "input", work->dtype, size->rows, width, error));
    if (!operand->norm) {
        *values = operand->input->data;
        if (operand->addend || which == TENON_ROWS_OUTPUTS)
            return TENON_FAIL(error, TENON_ERROR_INVALID, "an addend and output rows need a norm");
        return TENON_OK;
    }
    if (operand->addend)
        TENON_TRY(
            activation_check(operand->addend, "addend", work->dtype, size->rows, width, error));
    if (width > work->normed_stride)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "a norm of width %u exceeds the reserved shape", width);

    norm_params params = {
        .input = operand->input->data,
        .addend = operand->addend ? operand->addend->data : NULL,
        .gather = which == TENON_ROWS_OUTPUTS ? device->lists.output_rows : NULL,
        .output = work->normed,
        .width = width,
        .stride = padded_width(width),
        .epsilon = operand->norm_epsilon,
        .dtype = work->dtype,
    };
    TENON_TRY(weight_as_gains(operand->norm, width, &params.weight, error));
    const launch norm = {
        device->kernels.add_and_norm,
        .blocks = params.gather ? size->outputs : size->rows,
        .threads = smaller(round_up(params.stride / VECTOR_HALVES, WARP_SIZE), 1024),
        .params = &params,
    };
    *values = work->normed;
    return gpu_launch(&device->gpu, &norm, error);
}

static tenon_status multiply(tenon_device *device, const void *input, uint32_t rows,
                             const tenon_weight *weight, void *output, tenon_dtype output_dtype,
                             tenon_error *error)
{
    const blas_product product = {
        .input = input,
        .weight = weight->halves,
        .bias = output_dtype == TENON_DTYPE_FLOAT32 ? (void *)weight->wide_bias : weight->bias,
        .output = output,
        .rows = rows,
        .width = weight->width,
        .depth = weight->depth,
        .dtype = device->work.dtype,
        .output_dtype = output_dtype,
    };
    return blas_multiply(&device->blas, &device->gpu, &product, error);
}

static tenon_status check_product(const tenon_weight *weight, const tenon_activation *output,
                                  uint32_t rows, tenon_error *error)
{
    if (weight->role != TENON_ROLE_LINEAR && weight->role != TENON_ROLE_EMBEDDING)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the weight was prepared for another role");
    return activation_check(output, "output", output->dtype, rows, weight->rows, error);
}

static tenon_status linear(tenon_device *device, const tenon_linear_args *args, tenon_error *error)
{
    TENON_TRY(device_require_step(device, error));
    const plan_size *size = &device->step.size;
    const uint32_t rows = args->rows == TENON_ROWS_OUTPUTS ? size->outputs : size->rows;
    if (rows == 0)
        return TENON_OK;

    const void *input = NULL;
    TENON_TRY(check_product(args->weight, args->output, rows, error));
    TENON_TRY(
        prepare_operand(device, args->operand, args->weight->columns, args->rows, &input, error));
    return multiply(device, input, rows, args->weight, args->output->data, args->output->dtype,
                    error);
}

static tenon_status ffn(tenon_device *device, const tenon_ffn_args *args, tenon_error *error)
{
    TENON_TRY(device_require_step(device, error));
    const workspace *work = &device->work;
    const uint32_t rows = device->step.size.rows;
    if (args->router)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED, "this plugin lacks mixtures of experts");
    if (args->gate_up->role != TENON_ROLE_GATE_UP || args->gate_up->rows != args->down->columns ||
        args->gate_up->rows > work->shape.ffn_size)
        return TENON_FAIL(
            error, TENON_ERROR_INVALID,
            "the gate must be as wide as down's input, and within the reserved shape");
    TENON_TRY(check_product(args->down, args->output, rows, error));

    const void *input = NULL;
    TENON_TRY(prepare_operand(device, args->operand, args->gate_up->columns, TENON_ROWS_ALL, &input,
                              error));
    TENON_TRY(multiply(device, input, rows, args->gate_up, work->gate_up, work->dtype, error));
    const swiglu_params params = {
        .gate_up = work->gate_up,
        .output = work->gated,
        .vector_count = (uint64_t)rows * args->down->depth / VECTOR_HALVES,
        .dtype = work->dtype,
    };
    const launch swiglu = {device->kernels.swiglu,
                           .blocks = (uint32_t)((params.vector_count + 255) / 256), .threads = 256,
                           .params = &params};
    TENON_TRY(gpu_launch(&device->gpu, &swiglu, error));
    return multiply(device, work->gated, rows, args->down, args->output->data, args->output->dtype,
                    error);
}

const tenon_gemm_ops cuda_gemm_ops = {
    .size = sizeof cuda_gemm_ops,
    .prepare = weight_prepare,
    .release = weight_release,
    .linear = linear,
    .ffn = ffn,
};
