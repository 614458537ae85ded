/* A canonical weight part, with the host memory behind it. */
#ifndef TENON_CHECKPOINT_HOST_PART_H
#define TENON_CHECKPOINT_HOST_PART_H

#include "base/error.h"
#include "checkpoint/tensor.h"

typedef struct host_part {
    tenon_weight_part part; /* owns its bias, scales, zeros and column order */
    uint32_t columns;
    void *buffer;  /* the part's data, unless that is borrowed */
    tensor mapped; /* the file's pages that were read for it */
} host_part;

static inline uint32_t tile_count(uint32_t length, uint32_t tile)
{
    return length / tile + (length % tile != 0);
}

static inline uint32_t quantized_bits(tenon_dtype dtype)
{
    return dtype == TENON_DTYPE_UINT4 ? 4 : 8;
}

static inline size_t host_part_scale_count(const host_part *self)
{
    return (size_t)tile_count(self->part.rows, self->part.scale_rows) *
           tile_count(self->columns, self->part.scale_columns);
}

/* These give the part an array to fill, or return NULL. The last two need the scales' tile set. */
void *host_part_add_data(host_part *self, uint64_t row_bytes);
float *host_part_add_scales(host_part *self);
uint8_t *host_part_add_zeros(host_part *self);

/* Replaces quantized values with the float32 ones that they stand for. */
tenon_status host_part_widen(host_part *self, tenon_error *error);
/* Replaces wide values with FP8 ones that have a scale for each row, exact in `scale_dtype`. */
tenon_status host_part_quantize(host_part *self, tenon_dtype scale_dtype, tenon_error *error);

void host_part_release(host_part *self); /* accepts a zeroed one */

#endif
