#include "activation.h"

#include "upload.h"

#include <stdlib.h>
#include <string.h>

tenon_status activation_create(tenon_device *device, const tenon_activation_args *args,
                               tenon_activation **created, tenon_error *error)
{
    TENON_TRY(device_require_shape(device, error));
    tenon_activation *activation = calloc(1, sizeof *activation);
    if (!activation)
        return FAIL_NO_HOST_MEMORY(error);
    activation->rows = args->rows;
    activation->width = args->width;
    activation->stride = padded_width(args->width);
    activation->dtype = args->is_logits ? TENON_DTYPE_FLOAT32 : device->work.dtype;

    const uint64_t bytes = element_bytes(activation->dtype) * activation->stride * args->rows;
    const tenon_status status =
        gpu_allocate(&device->gpu, &activation->data, bytes, "activations", error);
    if (status != TENON_OK) {
        activation_destroy(device, activation);
        return status;
    }
    *created = activation;
    return TENON_OK;
}

void activation_destroy(tenon_device *device, tenon_activation *activation)
{
    if (activation)
        gpu_free(&device->gpu, activation->data);
    free(activation);
}

tenon_status activation_check(const tenon_activation *activation, const char *role,
                              tenon_dtype dtype, uint32_t rows, uint32_t width, tenon_error *error)
{
    if (activation->dtype != dtype)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the %s must %sbe made for logits", role,
                          dtype == TENON_DTYPE_FLOAT32 ? "" : "not ");
    if (activation->rows < rows || activation->width != width)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the %s is %u x %u, and must be %u x %u",
                          role, activation->rows, activation->width, rows, width);
    return TENON_OK;
}

tenon_status activation_import(tenon_device *device, tenon_activation *activation,
                               const float *values, uint32_t rows, tenon_error *error)
{
    TENON_TRY(activation_check(activation, "activation", activation->dtype, rows, activation->width,
                               error));
    const host_matrix source = {values, TENON_DTYPE_FLOAT32, rows, activation->width,
                                activation->width * sizeof(float)};
    const convert_params placement = {
        .target = activation->data,
        .target_dtype = activation->dtype,
        .target_stride = activation->stride,
    };
    /* A product with NaN in a row will have left some in that row's padding. */
    TENON_TRY(gpu_enter(&device->gpu, error));
    TENON_TRY(gpu_clear(&device->gpu, activation->data,
                        element_bytes(activation->dtype) * activation->stride * rows, error));
    TENON_TRY(upload_matrix(device, &source, placement, error));
    return gpu_finish(&device->gpu, error);
}

tenon_status activation_export(tenon_device *device, const tenon_activation *activation,
                               float *values, uint32_t rows, tenon_error *error)
{
    TENON_TRY(activation_check(activation, "activation", activation->dtype, rows, activation->width,
                               error));
    gpu_staging *staging = &device->work.staging;
    const size_t stride = activation->stride;
    for (uint32_t done = 0; done < rows;) {
        const uint32_t count =
            smaller(rows - done, (uint32_t)(INBOX_BYTES / sizeof(float) / stride));
        uint8_t *floats = NULL;
        TENON_TRY(
            staging_begin(staging, &device->gpu, count * stride * sizeof(float), &floats, error));
        const convert_params params = {
            .source =
                (uint8_t *)activation->data + done * stride * element_bytes(activation->dtype),
            .target = floats,
            .source_dtype = activation->dtype,
            .target_dtype = TENON_DTYPE_FLOAT32,
            .columns = activation->stride,
            .target_stride = activation->stride,
        };
        const launch convert = {device->kernels.convert_rows, .blocks = count, .threads = 256,
                                .params = &params};
        TENON_TRY(gpu_launch(&device->gpu, &convert, error));
        TENON_TRY(gpu_finish(&device->gpu, error));
        for (uint32_t row = 0; row < count; row++, done++)
            memcpy(values + (size_t)done * activation->width, floats + row * stride * sizeof(float),
                   activation->width * sizeof(float));
    }
    return TENON_OK;
}
