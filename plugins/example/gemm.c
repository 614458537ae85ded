/* Weights, widened to float32, and their products. */
#include "example.h"

#include <math.h>
#include <string.h>

static float widen_float16(uint16_t bits)
{
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float special = fraction ? NAN : INFINITY;
    const float finite =
        exponent ? ldexpf((float)(1024 + fraction), exponent - 25) : ldexpf((float)fraction, -24);
    return (bits >> 15 ? -1.0F : 1.0F) * (exponent == 31 ? special : finite);
}

/* A part may have any alignment. */
static float read_element(const tenon_weight_part *part, size_t row, size_t column)
{
    const char *elements = (const char *)part->data + row * part->row_bytes;
    float value = 0;
    if (part->dtype == TENON_DTYPE_FLOAT32) {
        memcpy(&value, elements + column * sizeof value, sizeof value);
        return value;
    }
    uint16_t bits = 0;
    memcpy(&bits, elements + column * sizeof bits, sizeof bits);
    if (part->dtype == TENON_DTYPE_FLOAT16)
        return widen_float16(bits);
    memcpy(&value, &(uint32_t){(uint32_t)bits << 16}, sizeof value);
    return value;
}

/* Whatever the role, the parts are stacked by rows. */
static tenon_status prepare(tenon_device *device, const tenon_weight_args *args,
                            tenon_weight **weight, tenon_error *error)
{
    size_t rows = 0;
    for (size_t p = 0; p < args->part_count; p++)
        rows += args->parts[p]->rows;
    const size_t bytes = sizeof **weight + rows * (args->columns + 1) * sizeof(float);
    tenon_weight *made = *weight = example_alloc(device, bytes, error);
    if (!made)
        return TENON_ERROR_NO_MEMORY;
    made->rows = rows;
    made->columns = args->columns;

    float *next = made->values;
    for (size_t p = 0; p < args->part_count; p++) {
        const tenon_weight_part *part = args->parts[p];
        for (size_t row = 0; row < part->rows; row++) {
            for (size_t column = 0; column < args->columns; column++)
                *next++ = read_element(part, row, column);
            *next++ = part->bias ? part->bias[row] : 0;
        }
    }
    return TENON_OK;
}

static void release(tenon_device *device, tenon_weight *weight)
{
    example_free(device, weight);
}

/* A row of an operand. The norm leaves the input alone, so it is applied as the row is read. */
typedef struct operand_row {
    const float *values, *gains; /* gains may be NULL */
    double scale;
} operand_row;

static operand_row take_row(const tenon_operand *operand, size_t row)
{
    const size_t width = operand->input->width;
    float *values = operand->input->values + row * width;
    for (size_t i = 0; operand->addend && i < width; i++)
        values[i] += operand->addend->values[row * width + i];
    if (!operand->norm)
        return (operand_row){values, NULL, 1};

    double squares = 0;
    for (size_t i = 0; i < width; i++)
        squares += (double)values[i] * values[i];
    const double scale = 1 / sqrt(squares / (double)width + operand->norm_epsilon);
    return (operand_row){values, weight_row(operand->norm, 0), scale};
}

static double product(operand_row x, const tenon_weight *weight, size_t row)
{
    const float *weights = weight_row(weight, row);
    double sum = 0;
    for (size_t i = 0; i < weight->columns; i++)
        sum += (double)x.values[i] * (x.gains ? x.gains[i] : 1) * weights[i];
    return sum * x.scale + weights[weight->columns];
}

static void multiply(operand_row x, const tenon_weight *weight, tenon_activation *output,
                     size_t row)
{
    for (size_t i = 0; i < weight->rows; i++)
        output->values[row * output->width + i] = (float)product(x, weight, i);
}

static tenon_status linear(tenon_device *device, const tenon_linear_args *args, tenon_error *error)
{
    (void)error;
    const bool takes_all = args->rows == TENON_ROWS_ALL;
    for (size_t i = 0; i < (takes_all ? device->row_count : device->output_count); i++) {
        const size_t row = takes_all ? i : device->work.output_rows[i];
        multiply(take_row(args->operand, row), args->weight, args->output, i);
    }
    return TENON_OK;
}

static tenon_status ffn(tenon_device *device, const tenon_ffn_args *args, tenon_error *error)
{
    (void)error;
    const size_t width = args->gate_up->rows / 2;
    float *gated = device->work.gated;
    for (size_t row = 0; row < device->row_count; row++) {
        const operand_row x = take_row(args->operand, row);
        for (size_t i = 0; i < width; i++) {
            const double gate = product(x, args->gate_up, i);
            gated[i] = (float)(gate / (1 + exp(-gate)) * product(x, args->gate_up, width + i));
        }
        multiply((operand_row){gated, NULL, 1}, args->down, args->output, row);
    }
    return TENON_OK;
}

const tenon_gemm_ops example_gemm_ops = {
    .size = sizeof example_gemm_ops,
    .prepare = prepare,
    .release = release,
    .linear = linear,
    .ffn = ffn,
};
