#include "activation.h"

/* An odd number of cache lines, so that neighbouring rows fall into different cache sets. */
static size_t stride_for(uint32_t width)
{
    const uint32_t line = CACHE_LINE_BYTES / sizeof(float);
    return (size_t)(divide_up(width, line) | 1) * line;
}

static size_t bytes_of(const tenon_activation *activation)
{
    return activation->rows * activation->stride * sizeof(float);
}

tenon_status activation_create(tenon_device *device, const tenon_activation_args *args,
                               tenon_activation **activation, tenon_error *error)
{
    const size_t stride = stride_for(args->width);
    tenon_activation *created = malloc(sizeof *created);
    float *values = allocate_array(args->rows, stride * sizeof(float));
    if (!created || !values) {
        free(created);
        free(values);
        return FAIL_OUT_OF_MEMORY(error, "an activation");
    }
    *created = (tenon_activation){values, stride, args->rows, args->width};
    device->promised_bytes += bytes_of(created);
    *activation = created;
    return TENON_OK;
}

void activation_destroy(tenon_device *device, tenon_activation *activation)
{
    if (!activation)
        return;
    device->promised_bytes -= bytes_of(activation);
    free(activation->values);
    free(activation);
}

tenon_activation activation_take(tenon_device *device, uint32_t rows, uint32_t width)
{
    const size_t stride = stride_for(width);
    return (tenon_activation){device_take(device, rows, stride * sizeof(float)), stride, rows,
                              width};
}

tenon_status activation_check(const tenon_activation *activation, const char *name, uint32_t rows,
                              uint32_t width, tenon_error *error)
{
    if (activation->rows < rows || activation->width != width)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "%s has %u rows of width %u, but needs %u rows of width %u", name,
                          activation->rows, activation->width, rows, width);
    return TENON_OK;
}

tenon_status activation_import(tenon_device *device, tenon_activation *activation,
                               const float *values, uint32_t rows, tenon_error *error)
{
    (void)device;
    const uint32_t width = activation->width;
    TENON_TRY(activation_check(activation, "the imported activation", rows, width, error));
    for (size_t row = 0; row < rows; row++)
        memcpy(activation_row(activation, row), values + row * width, width * sizeof(float));
    return TENON_OK;
}

tenon_status activation_export(tenon_device *device, const tenon_activation *activation,
                               float *values, uint32_t rows, tenon_error *error)
{
    (void)device;
    const uint32_t width = activation->width;
    TENON_TRY(activation_check(activation, "the exported activation", rows, width, error));
    for (size_t row = 0; row < rows; row++)
        memcpy(values + row * width, activation_row(activation, row), width * sizeof(float));
    return TENON_OK;
}
