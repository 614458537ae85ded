#include "gemm.h"

#include "activation.h"
#include "experts.h"
#include "matmul.h"
#include "step.h"
#include "weight.h"

enum {
    NORM_TASK_ROWS = 16,
};

struct gemm_workspace {
    tenon_activation normed, inner;
};

typedef struct norm_job {
    const tenon_device *device;
    const tenon_operand *operand;
    const uint32_t *chosen_rows; /* NULL for all */
    uint32_t rows;
} norm_job;

gemm_workspace *gemm_reserve(tenon_device *device)
{
    const tenon_shape *shape = &device->shape;
    gemm_workspace *work = device_take(device, 1, sizeof *work);
    if (!work)
        return NULL;
    work->normed = activation_take(device, shape->max_rows, shape->hidden_size);
    work->inner = activation_take(device, shape->max_rows, shape->ffn_size);
    return work;
}

static tenon_status check_operand(const tenon_device *device, const tenon_operand *operand,
                                  uint32_t width, tenon_error *error)
{
    TENON_TRY(step_check_planned(device, error));
    const uint32_t rows = device->step->row_count;
    TENON_TRY(activation_check(operand->input, "a product's input", rows, width, error));
    if ((operand->addend || operand->centered) && !operand->norm)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "an addend or centering needs a norm");
    if (operand->addend)
        TENON_TRY(activation_check(operand->addend, "a product's addend", rows, width, error));
    if (!operand->norm)
        return TENON_OK;
    TENON_TRY(weight_check_norm(operand->norm, width, error));
    return device_check_limit("hidden_size", width, device->shape.hidden_size, error);
}

static void center(float *output, const float *input, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += input[i];
    const double mean = sum / (double)count;
    for (size_t i = 0; i < count; i++)
        output[i] = (float)(input[i] - mean);
}

static void norm_task(const void *argument, uint32_t task, uint32_t thread)
{
    (void)thread;
    const norm_job *job = argument;
    const tenon_operand *operand = job->operand;
    const cpu_kernels *kernels = job->device->kernels;
    const uint32_t width = operand->input->width, first = task * NORM_TASK_ROWS;
    for (uint32_t i = first; i < MIN(first + NORM_TASK_ROWS, job->rows); i++) {
        const uint32_t row = job->chosen_rows ? job->chosen_rows[i] : i;
        float *input = activation_row(operand->input, row);
        float *normed = activation_row(&job->device->gemm->normed, i);
        if (operand->addend)
            kernels->mix(input, input, 1, activation_row(operand->addend, row), 1, width);
        if (operand->centered)
            center(normed, input, width);
        kernels_rms_norm(kernels, normed, operand->centered ? normed : input, operand->norm->norm,
                         operand->norm_epsilon, width);
        if (operand->centered && operand->norm->norm_bias)
            kernels->mix(normed, normed, 1, operand->norm->norm_bias, 1, width);
    }
}

static const tenon_activation *evaluate_operand(const tenon_device *device,
                                                const tenon_operand *operand,
                                                const uint32_t *chosen_rows, uint32_t rows)
{
    if (!operand->norm)
        return operand->input;
    pool_run(device->pool, norm_task, &(norm_job){device, operand, chosen_rows, rows},
             divide_up(rows, NORM_TASK_ROWS));
    return &device->gemm->normed;
}

tenon_status gemm_linear(tenon_device *device, const tenon_linear_args *args, tenon_error *error)
{
    const tenon_weight *weight = args->weight;
    if (!weight_is_dense_linear(weight))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "gemm.linear needs a dense linear weight or an embedding");
    TENON_TRY(check_operand(device, args->operand, weight->columns, error));
    const bool only_outputs = args->rows == TENON_ROWS_OUTPUTS;
    if (only_outputs && !args->operand->norm)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a product of the output rows needs a norm");
    const cpu_step *step = device->step;
    const uint32_t rows = only_outputs ? step->output_count : step->row_count;
    TENON_TRY(activation_check(args->output, "a product's output", rows, weight->rows, error));

    const tenon_activation *input =
        evaluate_operand(device, args->operand, only_outputs ? step->output_rows : NULL, rows);
    matmul_run(device, (matmul_args){input, weight, args->output, .rows = rows});
    return TENON_OK;
}

static tenon_status check_pair(const tenon_device *device, const tenon_ffn_args *args,
                               const tenon_weight *gate_up, const tenon_weight *down,
                               uint32_t expert_count, tenon_error *error)
{
    const bool is_gated = args->router || args->nonlinearity == TENON_NONLINEARITY_SWIGLU;
    if (gate_up->role != (is_gated ? TENON_ROLE_GATE_UP : TENON_ROLE_LINEAR) || !down ||
        down->role != TENON_ROLE_LINEAR || down->columns != gate_up->rows ||
        gate_up->columns != args->operand->input->width)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "an ffn's gate_up must suit its input and nonlinearity, and down must "
                          "suit gate_up");
    if (gate_up->expert_count != expert_count || down->expert_count != expert_count)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "gate_up and down have %u and %u experts, but are routed as %u",
                          gate_up->expert_count, down->expert_count, expert_count);
    TENON_TRY(device_check_limit("ffn_size", gate_up->rows, device->shape.ffn_size, error));
    return activation_check(args->output, "an ffn's output", device->step->row_count, down->rows,
                            error);
}

static tenon_status check_ffn(const tenon_device *device, const tenon_ffn_args *args,
                              tenon_error *error)
{
    if (args->nonlinearity > TENON_NONLINEARITY_GELU_TANH)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED, "nonlinearity %d is unknown",
                          (int)args->nonlinearity);
    TENON_TRY(check_operand(device, args->operand, args->gate_up->columns, error));
    TENON_TRY(check_pair(device, args, args->gate_up, args->down,
                         args->router ? args->router->rows : 0, error));
    if (args->shared_gate_up)
        TENON_TRY(check_pair(device, args, args->shared_gate_up, args->shared_down, 0, error));
    if (args->router || args->shared_gate_up)
        return experts_check(device, args, error);
    return TENON_OK;
}

tenon_status gemm_ffn(tenon_device *device, const tenon_ffn_args *args, tenon_error *error)
{
    TENON_TRY(check_ffn(device, args, error));
    const uint32_t rows = device->step->row_count;
    const tenon_activation *input = evaluate_operand(device, args->operand, NULL, rows);
    const tenon_activation *inner = &device->gemm->inner;
    if (args->router) {
        experts_run(device, args, input, inner);
        return TENON_OK;
    }
    matmul_run(device,
               (matmul_args){input, args->gate_up, inner, rows, .ungated = args->nonlinearity});
    matmul_run(device, (matmul_args){inner, args->down, args->output, .rows = rows});
    return TENON_OK;
}
