#include "slab_upload.h"

#include "carver.h"
#include "upload.h"

#include <string.h>

/* Where a part's rows go: row r to row_offset + spread(first_row + r, period). */
typedef struct placement {
    uint32_t expert, row_offset, first_row, period;
} placement;

static size_t bias_count(const weight_slab *slab, const tenon_weight_args *args)
{
    return args->role == TENON_ROLE_NORM ? slab->depth : (size_t)slab->expert_count * slab->width;
}

static void carve_slab(weight_slab *slab, const tenon_weight_args *args, carver *from)
{
    const size_t rows = (size_t)slab->expert_count * slab->width;
    slab->data = carve(from, slab->data_bytes, 1);
    if (slab->format == FORMAT_FP8_BLOCK)
        slab->block_scales = carve(from, rows / SCALE_GROUP_ROWS * slab->steps, sizeof(float));
    else if (slab->format != FORMAT_HALF)
        slab->row_scales = carve(from, rows, sizeof(float));
    if (slab->scaling == TENON_INPUT_STATIC)
        slab->static_scales = carve(from, slab->expert_count, sizeof(float));
    if (slab->has_order)
        slab->order = carve(from, (size_t)slab->expert_count * slab->depth, sizeof(uint32_t));
    if (slab->has_bias) {
        slab->half_bias = carve(from, bias_count(slab, args), sizeof(uint16_t));
        slab->bias = carve(from, bias_count(slab, args), sizeof(float));
    }
}

static tenon_status upload_floats(tenon_device *device, const host_matrix *source, uint16_t *target,
                                  uint32_t stride, const placement *at, tenon_error *error)
{
    const convert_params params = {
        .target = target + ((size_t)at->row_offset * stride),
        .target_dtype = device->work.dtype,
        .target_stride = stride,
        .first_row = at->first_row,
        .period = at->period,
    };
    return upload_matrix(device, source, params, error);
}

/* Sends `count` rows from `first` on, with their scales and zeros, and packs them. */
static tenon_status pack_rows(tenon_device *device, const tenon_weight_part *part,
                              pack_params params, uint32_t first, uint32_t count,
                              tenon_error *error)
{
    gpu_staging *staging = &device->work.staging;
    const size_t first_scale = (size_t)(first / part->scale_rows) * params.group_count;
    const size_t scale_count =
        (size_t)((first + count - 1) / part->scale_rows + 1) * params.group_count - first_scale;
    const size_t zeros_at = scale_count * sizeof(float), codes_at = zeros_at + scale_count;
    const size_t bytes = codes_at + (size_t)count * params.row_bytes;

    uint8_t *message = NULL;
    TENON_TRY(staging_begin(staging, &device->gpu, bytes, &message, error));
    memcpy(message, part->scales + first_scale, zeros_at);
    if (part->zeros)
        memcpy(message + zeros_at, part->zeros + first_scale, scale_count);
    for (size_t row = 0; row < count; row++)
        memcpy(message + codes_at + row * params.row_bytes,
               (const uint8_t *)part->data + (first + row) * part->row_bytes, params.row_bytes);
    TENON_TRY(staging_send(staging, &device->gpu, staging->inbox, bytes, error));

    params.scales = (const float *)staging->inbox;
    params.zeros = part->zeros ? staging->inbox + zeros_at : NULL;
    params.codes = staging->inbox + codes_at;
    params.scale_phase = first % part->scale_rows;
    params.first_row += first;
    const launch pack = {device->kernels.pack_rows, .blocks = count, .threads = 256,
                         .params = &params};
    return gpu_launch(&device->gpu, &pack, error);
}

static tenon_status upload_codes(tenon_device *device, const weight_slab *slab,
                                 const tenon_weight_part *part, uint32_t columns,
                                 const placement *at, tenon_error *error)
{
    const size_t expert_rows = (size_t)at->expert * slab->width;
    const pack_params params = {
        .row_bytes = part->dtype == TENON_DTYPE_UINT4 ? divide_up(columns, 2) : columns,
        .columns = columns,
        .scale_rows = smaller(part->scale_rows, part->rows),
        .group_count = divide_up(columns, slab->group_columns),
        .group_columns = slab->group_columns,
        .padded_group_columns = slab->padded_group_columns,
        .format = slab->format,
        .dtype = device->work.dtype,
        .weights = slab->data + slab->data_bytes / slab->expert_count * at->expert,
        .row_scales = slab->row_scales ? slab->row_scales + expert_rows : NULL,
        .block_scales = slab->block_scales
                            ? slab->block_scales + expert_rows / SCALE_GROUP_ROWS * slab->steps
                            : NULL,
        .first_row = at->first_row,
        .period = at->period,
        .row_offset = at->row_offset - (uint32_t)expert_rows,
        .width = slab->width,
        .steps = slab->steps,
        .weight_row_bytes = slab->row_bytes,
        .tile_bytes = slab->tile_bytes,
        .set_shift = slab->set_shift,
    };
    const uint32_t at_once = larger(INBOX_BYTES / (params.row_bytes + 5 * params.group_count), 1);
    for (uint32_t first = 0; first < part->rows; first += at_once)
        TENON_TRY(
            pack_rows(device, part, params, first, smaller(at_once, part->rows - first), error));
    return TENON_OK;
}

static tenon_status upload_part(tenon_device *device, const weight_slab *slab,
                                const tenon_weight_args *args, const tenon_weight_part *part,
                                const placement *at, tenon_error *error)
{
    if (part->bias) {
        const uint32_t count = args->role == TENON_ROLE_NORM ? args->columns : part->rows;
        const host_matrix bias = {part->bias, TENON_DTYPE_FLOAT32, count, 1, sizeof(float)};
        TENON_TRY(upload_floats(device, &bias, slab->half_bias, 1, at, error));
    }
    if (slab->format != FORMAT_HALF)
        return upload_codes(device, slab, part, args->columns, at, error);
    const host_matrix values = {part->data, part->dtype, part->rows, args->columns,
                                part->row_bytes};
    return upload_floats(device, &values, (uint16_t *)slab->data, slab->depth, at, error);
}

/* What the expert wants done to its input. */
static tenon_status upload_input_rules(tenon_device *device, const weight_slab *slab,
                                       const tenon_weight_args *args, uint32_t expert,
                                       tenon_error *error)
{
    gpu_staging *staging = &device->work.staging;
    const tenon_weight_part *part = slab_part(slab, args, expert, 0);
    const size_t bytes = slab->order ? slab->depth * sizeof(uint32_t) : sizeof(float);
    uint8_t *message = NULL;
    if (!slab->order && !slab->static_scales)
        return TENON_OK;
    TENON_TRY(staging_begin(staging, &device->gpu, bytes, &message, error));
    if (!slab->order) {
        memcpy(message, &part->input_scale, bytes);
        return staging_send(staging, &device->gpu, slab->static_scales + expert, bytes, error);
    }

    uint32_t *order = memset(message, 0xFF, bytes);
    for (uint32_t i = 0; i < args->columns; i++)
        order[i / slab->group_columns * slab->padded_group_columns + i % slab->group_columns] =
            part->column_order ? part->column_order[i] : i;
    return staging_send(staging, &device->gpu, slab->order + (size_t)expert * slab->depth, bytes,
                        error);
}

/* Widened from the rounded bias, so that every kernel adds the same. */
static tenon_status widen_bias(tenon_device *device, const weight_slab *slab,
                               const tenon_weight_args *args, tenon_error *error)
{
    const convert_params params = {
        .source = slab->half_bias,
        .target = slab->bias,
        .source_dtype = device->work.dtype,
        .target_dtype = TENON_DTYPE_FLOAT32,
        .columns = (uint32_t)bias_count(slab, args),
    };
    const launch widen = {device->kernels.convert_rows, .blocks = 1, .threads = 256,
                          .params = &params};
    return gpu_launch(&device->gpu, &widen, error);
}

tenon_status slab_upload(tenon_device *device, weight_slab *slab, const tenon_weight_args *args,
                         tenon_error *error)
{
    carver memory = {.alignment = 256};
    carve_slab(slab, args, &memory);
    TENON_TRY(gpu_allocate(&device->gpu, &slab->data, memory.used, "weights", error));
    carve_slab(slab, args, &(carver){.buffer = slab->data, .alignment = memory.alignment});

    for (uint32_t expert = 0; expert < slab->expert_count; expert++) {
        placement at = {expert, expert * slab->width, 0,
                        slab->is_interleaved ? 2 * VECTOR_HALVES : 0};
        for (uint32_t i = 0; i < slab->part_count; i++) {
            const tenon_weight_part *part = slab_part(slab, args, expert, i);
            TENON_TRY(upload_part(device, slab, args, part, &at, error));
            at.row_offset += slab->is_interleaved ? VECTOR_HALVES : part->rows;
        }
        TENON_TRY(upload_input_rules(device, slab, args, expert, error));
    }
    return slab->has_bias ? widen_bias(device, slab, args, error) : TENON_OK;
}
