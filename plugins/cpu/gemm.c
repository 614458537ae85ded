#include "gemm.h"

#include "activation.h"
#include "matmul.h"
#include "step.h"
#include "weight.h"

#include <math.h>

enum {
    NORM_TASK_ROWS = 16,
};

struct gemm_workspace {
    matmul_scratch *scratch;
    tenon_activation normed, gated;

    /* For routed layers. In `routing`, the shares of a row's chosen experts are negated. */
    tenon_activation routing, expert_input;
    uint32_t *expert_rows;
    float *expert_shares;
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
    work->scratch = matmul_reserve(device);
    work->normed = activation_take(device, shape->max_rows, shape->hidden_size);
    work->gated = activation_take(device, shape->max_rows, shape->ffn_size);
    return work;
}

tenon_status gemm_reserve_experts(tenon_device *device, uint32_t expert_count, tenon_error *error)
{
    gemm_workspace *work = device->gemm;
    if (expert_count <= work->routing.width)
        return TENON_OK;
    const uint32_t rows = device->shape.max_rows;
    gemm_workspace grown = *work;
    grown.routing = activation_take(device, rows, expert_count);
    grown.expert_input = activation_take(device, rows, device->shape.hidden_size);
    grown.expert_rows = device_take(device, rows, sizeof *grown.expert_rows);
    grown.expert_shares = device_take(device, rows, sizeof *grown.expert_shares);
    if (device->workspace_failed) {
        device->workspace_failed = false;
        return FAIL_OUT_OF_MEMORY(error, "routing rows to experts");
    }
    *work = grown;
    return TENON_OK;
}

static tenon_status check_reserved_width(const char *name, uint32_t width, uint32_t reserved,
                                         tenon_error *error)
{
    if (width > reserved)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a width of %u exceeds the reserved %s of %u",
                          width, name, reserved);
    return TENON_OK;
}

static tenon_status check_operand(const tenon_device *device, const tenon_operand *operand,
                                  uint32_t width, tenon_error *error)
{
    TENON_TRY(step_check_planned(device, error));
    const uint32_t rows = device->step->row_count;
    TENON_TRY(activation_check(operand->input, "a product's input", rows, width, error));
    if (operand->addend && !operand->norm)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "an addend needs a norm");
    if (operand->addend)
        TENON_TRY(activation_check(operand->addend, "a product's addend", rows, width, error));
    if (!operand->norm)
        return TENON_OK;
    TENON_TRY(weight_check_norm(operand->norm, width, error));
    return check_reserved_width("hidden_size", width, device->shape.hidden_size, error);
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
        if (operand->addend)
            kernels->mix(input, input, 1, activation_row(operand->addend, row), 1, width);
        kernels_rms_norm(kernels, activation_row(&job->device->gemm->normed, i), input,
                         operand->norm->norm, operand->norm_epsilon, width);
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

static void multiply(const tenon_device *device, matmul_args args)
{
    matmul_run(device, device->gemm->scratch, &args);
}

static bool is_dense_linear(const tenon_weight *weight)
{
    return (weight->role == TENON_ROLE_LINEAR || weight->role == TENON_ROLE_EMBEDDING) &&
           weight->expert_count == 0;
}

tenon_status gemm_linear(tenon_device *device, const tenon_linear_args *args, tenon_error *error)
{
    const tenon_weight *weight = args->weight;
    if (!is_dense_linear(weight))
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
    multiply(device,
             (matmul_args){.input = input, .output = args->output, .rows = rows, .weight = weight});
    return TENON_OK;
}

static tenon_status check_ffn(const tenon_device *device, const tenon_ffn_args *args,
                              tenon_error *error)
{
    const tenon_weight *gate_up = args->gate_up, *down = args->down, *router = args->router;
    const uint32_t experts = gate_up->expert_count;
    if (gate_up->role != TENON_ROLE_GATE_UP || down->role != TENON_ROLE_LINEAR ||
        down->columns != gate_up->rows || down->expert_count != experts)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "gemm.ffn needs a gate_up weight, and a linear one that matches it");
    TENON_TRY(check_operand(device, args->operand, gate_up->columns, error));
    TENON_TRY(check_reserved_width("ffn_size", gate_up->rows, device->shape.ffn_size, error));
    TENON_TRY(activation_check(args->output, "an ffn's output", device->step->row_count, down->rows,
                               error));
    if (!router && experts == 0)
        return TENON_OK;
    if (!router || !is_dense_linear(router) || router->rows != experts ||
        router->columns != gate_up->columns || args->experts_per_row == 0 ||
        args->experts_per_row > experts)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "%u experts need a router with a row for each, and experts_per_row from "
                          "1 to their count",
                          experts);
    return check_reserved_width("hidden_size", gate_up->columns, device->shape.hidden_size, error);
}

/* Turns one row's logits into probabilities, and negates the chosen ones. NaN logits still
 * choose experts, so that the NaN reaches the output. */
static void choose_experts(const cpu_kernels *kernels, const tenon_ffn_args *args, float *shares)
{
    const uint32_t count = args->router->rows;
    double total = kernels->exponentiate(shares, shares, kernels->maximum(shares, count), 1, count);
    for (uint32_t expert = 0; expert < count; expert++)
        shares[expert] = fabsf(shares[expert]);

    double chosen_total = 0;
    for (uint32_t chosen = 0; chosen < args->experts_per_row; chosen++) {
        uint32_t best = 0;
        while (signbit(shares[best]))
            best++;
        for (uint32_t expert = best + 1; expert < count; expert++)
            if (shares[expert] > shares[best])
                best = expert;
        chosen_total += shares[best];
        shares[best] = -shares[best];
    }
    if (args->renormalize && !isnan(total))
        total = chosen_total;
    for (uint32_t expert = 0; expert < count; expert++)
        shares[expert] = copysignf((float)(shares[expert] / total), shares[expert]);
}

/* Copies the rows that chose `expert` to the top of expert_input, and counts them. */
static uint32_t gather_rows(const tenon_device *device, const tenon_activation *input,
                            uint32_t width, uint32_t expert)
{
    const gemm_workspace *work = device->gemm;
    uint32_t count = 0;
    for (uint32_t row = 0; row < device->step->row_count; row++) {
        const float share = activation_row(&work->routing, row)[expert];
        if (!signbit(share))
            continue;
        memcpy(activation_row(&work->expert_input, count), activation_row(input, row),
               width * sizeof(float));
        work->expert_rows[count] = row;
        work->expert_shares[count++] = -share;
    }
    return count;
}

/* Experts run in turn, so a row's sum has the same order in any batch. */
static void run_experts(const tenon_device *device, const tenon_ffn_args *args,
                        const tenon_activation *input)
{
    const gemm_workspace *work = device->gemm;
    const uint32_t rows = device->step->row_count;
    multiply(device, (matmul_args){input, &work->routing, rows, args->router, 0, NULL, NULL});
    for (uint32_t row = 0; row < rows; row++) {
        choose_experts(device->kernels, args, activation_row(&work->routing, row));
        memset(activation_row(args->output, row), 0, args->output->width * sizeof(float));
    }
    for (uint32_t expert = 0; expert < args->router->rows; expert++) {
        const uint32_t count = gather_rows(device, input, args->gate_up->columns, expert);
        multiply(device, (matmul_args){&work->expert_input, &work->gated, count, args->gate_up,
                                       expert, NULL, NULL});
        multiply(device, (matmul_args){&work->gated, args->output, count, args->down, expert,
                                       work->expert_rows, work->expert_shares});
    }
}

tenon_status gemm_ffn(tenon_device *device, const tenon_ffn_args *args, tenon_error *error)
{
    TENON_TRY(check_ffn(device, args, error));
    const uint32_t rows = device->step->row_count;
    const tenon_activation *input = evaluate_operand(device, args->operand, NULL, rows);
    const tenon_activation *gated = &device->gemm->gated;
    if (args->router) {
        run_experts(device, args, input);
    } else {
        multiply(device, (matmul_args){input, gated, rows, args->gate_up, 0, NULL, NULL});
        multiply(device, (matmul_args){gated, args->output, rows, args->down, 0, NULL, NULL});
    }
    return TENON_OK;
}
