/* Sends a matrix to the GPU piece by piece, converting it there. */
#ifndef TENON_GPU_UPLOAD_H
#define TENON_GPU_UPLOAD_H

#include "device.h"

typedef struct host_matrix {
    const void *data;
    tenon_dtype dtype; /* float32, float16 or bfloat16 */
    uint32_t rows, columns;
    uint64_t row_bytes;
} host_matrix;

static inline size_t element_bytes(tenon_dtype dtype)
{
    return dtype == TENON_DTYPE_FLOAT32                                    ? 4
           : dtype == TENON_DTYPE_FLOAT16 || dtype == TENON_DTYPE_BFLOAT16 ? 2
                                                                           : 1;
}

/* Of `placement`, the caller sets the target, its dtype and stride, first_row and period. */
tenon_status upload_matrix(tenon_device *device, const host_matrix *source,
                           convert_params placement, tenon_error *error);

#endif
