/* The vector loops. Everything else in the plugin is the same on every processor. */
#ifndef TENON_CPU_KERNELS_H
#define TENON_CPU_KERNELS_H

#include "common.h"

#include <math.h>

/* A panel is [depth][PANEL_WIDTH] stored numbers: the right side of a product, for PANEL_WIDTH
 * outputs. Weights, keys and values all have this form. A step of a UINT4 panel is 8 bytes, with
 * lanes 0 to 7 in their low nibbles. */
enum {
    PANEL_WIDTH = 16,
    MAX_DEPTH = 256, /* a widened panel fills half of a 32 KiB first-level cache */
    PANEL_BATCH = 4, /* many rows are multiplied fastest by a multiple of so many panels */
};

/* output[row][panel][lane] = scale * sum over depth of input[row][k] * (stored[k][lane] - zero).
 * Each sum runs in the order of k, so it does not depend on the other rows or panels. */
typedef struct panel_product {
    tenon_dtype dtype;
    uint32_t rows, panel_count, depth; /* depth is at most MAX_DEPTH */
    const uint8_t *const *panels;      /* [panel_count] */
    size_t step_bytes;                 /* to the next k */
    const float *scales;               /* [panel_count][PANEL_WIDTH]; NULL means 1 */
    const uint8_t *zeros;              /* as scales; integer types only */
    const float *input;
    float *output;
    size_t input_stride, output_stride;
    bool accumulate; /* add to the output */
} panel_product;

/* TENON_NONLINEARITY_GELU_TANH is x * sigmoid(GELU_SLOPE * x * (1 + GELU_CUBIC * x * x)). */
#define GELU_SLOPE ((float)(M_2_SQRTPI * M_SQRT2))
#define GELU_CUBIC 0.044715F

typedef struct cpu_kernels {
    const char *name;
    void (*multiply)(const panel_product *product);
    /* The largest of at least one value. NaN may or may not be left out. */
    float (*maximum)(const float *values, size_t count);
    double (*sum_squares)(const float *values, size_t count);
    /* output = exp((input - maximum) * scale), possibly in place. Returns the sum. */
    double (*exponentiate)(float *output, const float *input, float maximum, float scale,
                           size_t count);
    /* output = silu(gate) * up */
    void (*gate)(float *output, const float *gate, const float *up, size_t count);
    /* For the ungated nonlinearities. */
    void (*activate)(float *output, const float *input, tenon_nonlinearity kind, size_t count);
    /* output = input * scale */
    void (*scale)(float *output, const float *input, float scale, size_t count);
    /* output = input * scale * weights, possibly in place */
    void (*weigh)(float *output, const float *input, float scale, const float *weights,
                  size_t count);
    /* output = left * left_scale + right * right_scale, possibly in place */
    void (*mix)(float *output, const float *left, float left_scale, const float *right,
                float right_scale, size_t count);
    /* Turns each pair (i, half + i) of `head` in place. `rotation` is [cosines, sines][half]. */
    void (*rotate)(float *head, const float *rotation, size_t half);
} cpu_kernels;

const cpu_kernels *kernels_portable(void);
/* NULL unless this processor can run them. */
const cpu_kernels *kernels_avx2(void);
const cpu_kernels *kernels_avx512(void);
/* `name` is a value of the `kernels` option. */
tenon_status kernels_choose(const char *name, const cpu_kernels **kernels, tenon_error *error);

static inline void kernels_rms_norm(const cpu_kernels *kernels, float *output, const float *input,
                                    const float *weights, float epsilon, size_t count)
{
    const double mean = kernels->sum_squares(input, count) / (double)count;
    kernels->weigh(output, input, (float)(1 / sqrt(mean + epsilon)), weights, count);
}

#endif
