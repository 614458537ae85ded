#include "checkpoint/host_part.h"

#include "base/dtype.h"
#include "base/weight_part.h"
#include "checkpoint/float_rows.h"
#include "checkpoint/parallel.h"
#include "checkpoint/tensor_set.h"

#include <math.h>
#include <stdlib.h>

void *host_part_add_data(host_part *self, uint64_t row_bytes)
{
    self->buffer = malloc(self->part.rows * row_bytes);
    self->part.data = self->buffer;
    self->part.row_bytes = row_bytes;
    return self->buffer;
}

float *host_part_add_scales(host_part *self)
{
    float *scales = malloc(host_part_scale_count(self) * sizeof *scales);
    self->part.scales = scales;
    return scales;
}

uint8_t *host_part_add_zeros(host_part *self)
{
    uint8_t *zeros = malloc(host_part_scale_count(self));
    self->part.zeros = zeros;
    return zeros;
}

void host_part_release(host_part *self)
{
    if (self->mapped.data)
        tensor_evict(&self->mapped);
    free(self->buffer);
    free((void *)self->part.bias);
    free((void *)self->part.scales);
    free((void *)self->part.zeros);
    free((void *)self->part.column_order);
    *self = (host_part){0};
}

static host_part empty_like(const host_part *self, tenon_dtype dtype)
{
    return (host_part){
        .part = {.size = sizeof self->part, .dtype = dtype, .rows = self->part.rows},
        .columns = self->columns,
    };
}

static void replace_values(host_part *self, host_part *replacement)
{
    replacement->part.bias = self->part.bias;
    self->part.bias = NULL;
    host_part_release(self);
    *self = *replacement;
}

static const uint8_t *row_data(const host_part *self, size_t row)
{
    return (const uint8_t *)self->part.data + row * self->part.row_bytes;
}

tenon_status host_part_widen(host_part *self, tenon_error *error)
{
    host_part wide = empty_like(self, TENON_DTYPE_FLOAT32);
    float *values = host_part_add_data(&wide, self->columns * sizeof(float));
    if (!values)
        return FAIL_NO_MEMORY(error, "a weight");
    const uint32_t *order = self->part.column_order;
    for (size_t row = 0; row < self->part.rows; row++)
        for (size_t column = 0; column < self->columns; column++)
            values[row * self->columns + (order ? order[column] : column)] =
                (float)weight_part_value(&self->part, self->columns, row, column);
    replace_values(self, &wide);
    return TENON_OK;
}

typedef struct quantize_job {
    const host_part *wide;
    tenon_dtype scale_dtype;
    uint8_t *codes;
    float *scales;
} quantize_job;

static tenon_status quantize_row(const quantize_job *job, size_t row, float *values,
                                 tenon_error *error)
{
    const size_t columns = job->wide->columns;
    floats_widen(job->wide->part.dtype, row_data(job->wide, row), columns, values);
    const float largest = floats_largest(values, columns);
    if (!isfinite(largest))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "row %zu holds NaN or infinity, and cannot be quantized; download or "
                          "export the weights again",
                          row);
    const float scale = largest / (float)dtype_max(TENON_DTYPE_FP8_E4M3FN);
    job->scales[row] = isnormal(scale) ? (float)dtype_round_up(job->scale_dtype, scale) : 1;
    floats_to_fp8(values, columns, job->scales[row], job->codes + row * columns);
    return TENON_OK;
}

static tenon_status quantize_rows(const void *argument, size_t first, size_t end,
                                  tenon_error *error)
{
    const quantize_job *job = argument;
    float *values = malloc(job->wide->columns * sizeof *values);
    tenon_status status = values ? TENON_OK : FAIL_NO_MEMORY(error, "a weight");
    for (size_t row = first; row < end && status == TENON_OK; row++)
        status = quantize_row(job, row, values, error);
    free(values);
    return status;
}

tenon_status host_part_quantize(host_part *self, tenon_dtype scale_dtype, tenon_error *error)
{
    const uint32_t rows = self->part.rows;
    host_part narrow = empty_like(self, TENON_DTYPE_FP8_E4M3FN);
    narrow.part.scale_rows = 1;
    narrow.part.scale_columns = self->columns;
    narrow.part.input_scaling = TENON_INPUT_PER_ROW;
    uint8_t *codes = host_part_add_data(&narrow, self->columns);
    const quantize_job job = {self, scale_dtype, codes, host_part_add_scales(&narrow)};
    tenon_status status = job.codes && job.scales ? TENON_OK : FAIL_NO_MEMORY(error, "a weight");
    if (status == TENON_OK)
        status = parallel_run(quantize_rows, &job, rows, rows * self->part.row_bytes, error);
    if (status == TENON_OK)
        replace_values(self, &narrow);
    else
        host_part_release(&narrow);
    return status;
}
