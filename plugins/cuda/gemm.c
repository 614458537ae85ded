#include "activation.h"
#include "attention.h"
#include "ffn.h"
#include "operand.h"

static tenon_status linear(tenon_device *device, const tenon_linear_args *args, tenon_error *error)
{
    const tenon_weight *weight = args->weight;
    const float *scale = args->operand->norm ? NULL : operand_static_scales(weight);
    void *codes = device->work.products.staged;
    const bool is_rounded = scale && attention_redirect(device, args->operand->input, codes, scale);
    operand rows;
    TENON_TRY(device_require_step(device, error));
    if ((weight->role != TENON_ROLE_LINEAR && weight->role != TENON_ROLE_EMBEDDING) ||
        weight->expert_count != 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the weight was prepared for another role");
    TENON_TRY(operand_from_args(device, args->operand, weight->columns, args->rows, &rows, error));
    if (rows.rows == 0)
        return TENON_OK;
    if (is_rounded) {
        rows.pending.input = codes;
        rows.is_rounded = true;
    }

    TENON_TRY(activation_check(args->output, "output", args->output->dtype, rows.rows, weight->rows,
                               error));
    const product_output output = {
        .values = args->output->data,
        .dtype = args->output->dtype,
        .stride = args->output->stride,
    };
    return operand_multiply(device, rows, weight, &output, error);
}

const tenon_gemm_ops gpu_gemm_ops = {
    .size = sizeof gpu_gemm_ops,
    .prepare = weight_prepare,
    .release = weight_release,
    .linear = linear,
    .ffn = ffn_run,
};
