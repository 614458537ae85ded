/* Experts run in turn, each on all threads, so a row's sum has the same order in any batch. */
#include "experts.h"

#include "activation.h"
#include "matmul.h"
#include "step.h"
#include "weight.h"

#include <math.h>

struct experts_workspace {
    tenon_activation routing; /* [rows][experts]: shares, with those of chosen experts negated */
    /* What one expert works on. */
    tenon_activation input;
    uint32_t *rows;
    float *shares;
};

experts_workspace *experts_reserve(tenon_device *device)
{
    const tenon_shape *shape = &device->shape;
    const uint32_t rows = shape->expert_count ? shape->max_rows : 0;
    experts_workspace *work = device_take(device, 1, sizeof *work);
    if (!work)
        return NULL;
    work->routing = activation_take(device, rows, shape->expert_count);
    work->input = activation_take(device, rows, shape->hidden_size);
    work->rows = device_take(device, rows, sizeof *work->rows);
    work->shares = device_take(device, rows, sizeof *work->shares);
    return work;
}

static bool is_gate(const tenon_weight *weight, uint32_t rows, uint32_t columns)
{
    return weight && weight_is_dense_linear(weight) && weight->rows == rows &&
           weight->columns == columns;
}

tenon_status experts_check(const tenon_device *device, const tenon_ffn_args *args,
                           tenon_error *error)
{
    const uint32_t count = args->gate_up->expert_count, width = args->gate_up->columns;
    if (!is_gate(args->router, count, width) || args->experts_per_row == 0 ||
        args->experts_per_row > count)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "%u experts need a router with a row for each, and experts_per_row from "
                          "1 to their count",
                          count);
    if (args->shared_gate_up && !is_gate(args->shared_gate, 1, width))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a shared expert needs a gate of one row");
    TENON_TRY(device_check_limit("expert_count", count, device->shape.expert_count, error));
    return device_check_limit("hidden_size", width, device->shape.hidden_size, error);
}

/* Turns one row's logits into shares, and negates the chosen ones. NaN logits still choose
 * experts, so that the NaN reaches the output. */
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

/* Collects the rows that chose `expert`, and counts them. */
static uint32_t gather_rows(const tenon_device *device, const tenon_activation *input,
                            uint32_t width, uint32_t expert)
{
    const experts_workspace *work = device->experts;
    uint32_t count = 0;
    for (uint32_t row = 0; row < device->step->row_count; row++) {
        const float share = activation_row(&work->routing, row)[expert];
        if (!signbit(share))
            continue;
        memcpy(activation_row(&work->input, count), activation_row(input, row),
               width * sizeof(float));
        work->rows[count] = row;
        work->shares[count++] = -share;
    }
    return count;
}

/* Runs `gate_up`, then adds each row's share of `down` to its row of the output. */
static void add_expert(const tenon_device *device, matmul_args gate_up, const tenon_weight *down,
                       const tenon_activation *output)
{
    matmul_run(device, gate_up);
    matmul_run(device, (matmul_args){
                           .input = gate_up.output,
                           .weight = down,
                           .output = output,
                           .rows = gate_up.rows,
                           .expert = gate_up.expert,
                           .targets = device->experts->rows,
                           .shares = device->experts->shares,
                       });
}

void experts_run(const tenon_device *device, const tenon_ffn_args *args,
                 const tenon_activation *input, const tenon_activation *inner)
{
    const experts_workspace *work = device->experts;
    const uint32_t rows = device->step->row_count;
    matmul_run(device, (matmul_args){input, args->router, &work->routing, .rows = rows});
    for (uint32_t row = 0; row < rows; row++) {
        choose_experts(device->kernels, args, activation_row(&work->routing, row));
        memset(activation_row(args->output, row), 0, args->output->width * sizeof(float));
    }
    for (uint32_t expert = 0; expert < args->router->rows; expert++) {
        const uint32_t count = gather_rows(device, input, args->gate_up->columns, expert);
        add_expert(device,
                   (matmul_args){&work->input, args->gate_up, inner, count, .expert = expert},
                   args->down, args->output);
    }
    if (!args->shared_gate_up)
        return;

    matmul_run(device, (matmul_args){input, args->shared_gate, &work->routing, .rows = rows});
    for (uint32_t row = 0; row < rows; row++) {
        work->rows[row] = row;
        work->shares[row] = 1 / (1 + expf(-*activation_row(&work->routing, row)));
    }
    add_expert(device, (matmul_args){input, args->shared_gate_up, inner, .rows = rows},
               args->shared_down, args->output);
}
