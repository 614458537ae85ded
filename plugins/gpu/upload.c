#include "upload.h"

#include <string.h>

tenon_status upload_matrix(tenon_device *device, const host_matrix *source,
                           convert_params placement, tenon_error *error)
{
    gpu_staging *staging = &device->work.staging;
    const size_t row_bytes = source->columns * element_bytes(source->dtype);
    if (row_bytes == 0 || row_bytes > INBOX_BYTES)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a row cannot have %u columns",
                          source->columns);
    placement.source = staging->inbox;
    placement.source_dtype = source->dtype;
    placement.columns = source->columns;

    for (uint32_t done = 0; done < source->rows;) {
        const uint32_t rows = smaller(source->rows - done, (uint32_t)(INBOX_BYTES / row_bytes));
        uint8_t *message = NULL;
        TENON_TRY(staging_begin(staging, &device->gpu, rows * row_bytes, &message, error));
        for (uint32_t row = 0; row < rows; row++)
            memcpy(message + row * row_bytes,
                   (const uint8_t *)source->data + (done + row) * source->row_bytes, row_bytes);
        TENON_TRY(staging_send(staging, &device->gpu, staging->inbox, rows * row_bytes, error));
        const launch convert = {device->kernels.convert_rows, .blocks = rows, .threads = 256,
                                .params = &placement};
        TENON_TRY(gpu_launch(&device->gpu, &convert, error));
        placement.first_row += rows;
        done += rows;
    }
    return TENON_OK;
}
