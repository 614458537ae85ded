/* Rows times a packed weight, shared among the threads. */
#ifndef TENON_CPU_MATMUL_H
#define TENON_CPU_MATMUL_H

#include "device.h"

/* output = input * weight^T + bias; for TENON_ROLE_GATE_UP, silu of the gate's times up's. */
typedef struct matmul_args {
    const tenon_activation *input;
    const tenon_weight *weight;
    const tenon_activation *output;
    uint32_t rows, expert;
    tenon_nonlinearity ungated; /* applied to the result, unless 0 */
    /* Unless NULL: add row r, times shares[r], to output row targets[r]. */
    const uint32_t *targets;
    const float *shares;
} matmul_args;

/* One for each thread. */
matmul_scratch *matmul_reserve(tenon_device *device);
void matmul_run(const tenon_device *device, matmul_args args);

#endif
