#include "weight.h"

#include "upload.h"

#include <stdlib.h>

static tenon_status measure(tenon_weight *weight, const tenon_weight_args *args, tenon_error *error)
{
    const bool is_gated = args->role == TENON_ROLE_GATE_UP;
    if (args->expert_count != 0)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED, "this plugin lacks mixtures of experts");
    if (args->part_count == 0 || args->columns == 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a weight cannot be empty");
    if (is_gated && (args->part_count != 2 || args->parts[0]->rows != args->parts[1]->rows))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the gate and up must have equal rows");

    for (uint32_t i = 0; i < args->part_count; i++) {
        if (element_bytes(args->parts[i]->dtype) == 1)
            return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                              "this plugin lacks quantized weights");
        weight->rows += is_gated && i == 1 ? 0 : args->parts[i]->rows;
    }
    weight->role = args->role;
    weight->columns = args->columns;
    weight->depth = padded_width(args->columns);
    weight->width = args->role == TENON_ROLE_NORM ? weight->rows
                                                  : padded_width(weight->rows) * (is_gated ? 2 : 1);
    return TENON_OK;
}

/* Sends one matrix of each part, or each bias, to its rows of `target`. */
static tenon_status upload_parts(tenon_device *device, const tenon_weight_args *args, bool biases,
                                 uint16_t *target, uint32_t stride, tenon_error *error)
{
    convert_params placement = {.target_dtype = device->work.dtype, .target_stride = stride};
    for (uint32_t i = 0; i < args->part_count; i++) {
        const tenon_weight_part *part = args->parts[i];
        const host_matrix source =
            biases ? (host_matrix){part->bias, TENON_DTYPE_FLOAT32, part->rows, 1, sizeof(float)}
                   : (host_matrix){part->data, part->dtype, part->rows, args->columns,
                                   part->row_bytes};
        placement.target = target;
        placement.period = args->role == TENON_ROLE_GATE_UP ? 2 * VECTOR_HALVES : 0;
        if (source.data)
            TENON_TRY(upload_matrix(device, &source, placement, error));
        if (placement.period)
            target += (size_t)VECTOR_HALVES * stride;
        else
            placement.first_row += part->rows;
    }
    return TENON_OK;
}

static tenon_status upload_bias(tenon_device *device, tenon_weight *weight,
                                const tenon_weight_args *args, tenon_error *error)
{
    const cuda_gpu *gpu = &device->gpu;
    TENON_TRY(gpu_allocate(gpu, &weight->bias, weight->width * sizeof(uint16_t), "weights", error));
    TENON_TRY(
        gpu_allocate(gpu, &weight->wide_bias, weight->width * sizeof(float), "weights", error));
    TENON_TRY(upload_parts(device, args, true, weight->bias, 1, error));
    const convert_params params = {
        .source = weight->bias,
        .target = weight->wide_bias,
        .source_dtype = device->work.dtype,
        .target_dtype = TENON_DTYPE_FLOAT32,
        .columns = weight->width,
    };
    const launch widen = {device->kernels.convert_rows, .blocks = 1, .threads = 256,
                          .params = &params};
    return gpu_launch(gpu, &widen, error);
}

static tenon_status fill(tenon_device *device, tenon_weight *weight, const tenon_weight_args *args,
                         tenon_error *error)
{
    TENON_TRY(device_require_shape(device, error));
    TENON_TRY(measure(weight, args, error));
    TENON_TRY(gpu_allocate(&device->gpu, &weight->halves,
                           sizeof(uint16_t) * weight->width * weight->depth, "weights", error));
    TENON_TRY(upload_parts(device, args, false, weight->halves, weight->depth, error));
    for (uint32_t i = 0; i < args->part_count; i++)
        if (args->parts[i]->bias)
            return upload_bias(device, weight, args, error);
    return TENON_OK;
}

tenon_status weight_prepare(tenon_device *device, const tenon_weight_args *args,
                            tenon_weight **prepared, tenon_error *error)
{
    tenon_weight *weight = calloc(1, sizeof *weight);
    if (!weight)
        return FAIL_NO_HOST_MEMORY(error);
    const tenon_status status = fill(device, weight, args, error);
    if (status != TENON_OK) {
        weight_release(device, weight);
        return status;
    }
    *prepared = weight;
    return TENON_OK;
}

void weight_release(tenon_device *device, tenon_weight *weight)
{
    if (!weight)
        return;
    gpu_free(&device->gpu, weight->halves);
    gpu_free(&device->gpu, weight->bias);
    gpu_free(&device->gpu, weight->wide_bias);
    free(weight);
}

tenon_status weight_as_gains(const tenon_weight *weight, uint32_t width, const uint16_t **gains,
                             tenon_error *error)
{
    if (weight && (weight->role != TENON_ROLE_NORM || weight->columns != width))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the weight is no norm of width %u", width);
    *gains = weight ? weight->halves : NULL;
    return TENON_OK;
}
