#include "section_upload.h"

#include "carver.h"
#include "upload.h"

#include <string.h>

typedef struct section_job {
    tenon_device *device;
    const weight_section *section;
    const tenon_weight_args *args;
    uint32_t expert;
    tenon_error *error;
} section_job;

tenon_status upload_vector(tenon_device *device, const void *values, tenon_dtype dtype,
                           uint32_t count, uint16_t *target, tenon_error *error)
{
    const host_matrix row = {values, dtype, .rows = 1, .columns = count};
    const convert_params placement = {.target = target, .target_dtype = device->work.dtype};
    return upload_matrix(device, &row, placement, error);
}

static const tenon_weight_part *part_of(const section_job *job, uint32_t part)
{
    return job->args->parts[job->expert * job->args->part_count + part];
}

/* Within the expert. */
static uint32_t first_row_of(const section_job *job, uint32_t part)
{
    return part_column(job->args, part) - job->section->first_column;
}

static bool has_nan(const uint8_t *e4m3fn, size_t count)
{
    return memchr(e4m3fn, 0x7F, count) || memchr(e4m3fn, 0xFF, count);
}

static tenon_status send_codes(const section_job *job, const tenon_weight_part *part,
                               uint32_t first_row)
{
    tenon_device *device = job->device;
    tenon_error *error = job->error;
    gpu_staging *staging = &device->work.staging;
    const uint32_t columns = job->args->columns;
    const size_t row_bytes = part->dtype == TENON_DTYPE_UINT4
                                 ? divide_up(columns, 2)
                                 : columns * element_bytes(part->dtype);
    const uint32_t at_once = larger((uint32_t)(INBOX_BYTES / row_bytes), 1);

    for (uint32_t done = 0; done < part->rows; done += at_once) {
        const uint32_t rows = smaller(part->rows - done, at_once);
        uint8_t *message = NULL;
        TENON_TRY(staging_begin(staging, &device->gpu, rows * row_bytes, &message, error));
        for (uint32_t i = 0; i < rows; i++) {
            const uint8_t *row = (const uint8_t *)part->data + (done + i) * part->row_bytes;
            /* As FNUZ these codes would be read as the largest numbers. */
            if (part->dtype == TENON_DTYPE_FP8_E4M3FN && has_nan(row, row_bytes))
                return TENON_FAIL(error, TENON_ERROR_INVALID,
                                  "row %u of an FP8 weight holds NaN; quantize the model again",
                                  done + i);
            memcpy(message + i * row_bytes, row, row_bytes);
        }
        TENON_TRY(staging_send(staging, &device->gpu, staging->inbox, rows * row_bytes, error));
        const pack_params params = {
            .matrix = job->section->matrix,
            .format = job->section->format,
            .source = staging->inbox,
            .source_dtype = part->dtype,
            .dtype = device->work.dtype,
            .row_bytes = (uint32_t)row_bytes,
            .columns = columns,
            .first_row = first_row + done,
            .group_columns = job->section->group_columns,
            .group_room = job->section->group_room,
        };
        const launch pack = {device->kernels.pack_rows, .blocks = rows, .threads = WAVE_LANES,
                             .params = &params};
        TENON_TRY(gpu_launch(&device->gpu, &pack, error));
    }
    return TENON_OK;
}

/* As packed_matrix.scales has it. */
static uint32_t scale_word(const section_job *job, const tenon_weight_part *part, uint32_t row,
                           uint32_t set)
{
    const weight_section *section = job->section;
    const uint32_t groups = divide_up(job->args->columns, section->group_columns);
    const uint32_t group = (set << section->matrix.set_shift) / (section->group_room / RUN_COLUMNS);
    const size_t index = (size_t)(row / part->scale_rows) * groups + smaller(group, groups - 1);
    const bool is_fp8 = part->dtype == TENON_DTYPE_FP8_E4M3FN;
    const float scale = part->scales[index] * (is_fp8 ? 2.0F : 1.0F);
    uint32_t word;
    memcpy(&word, &scale, sizeof word);
    if (is_fp8)
        return word;
    const uint32_t middle = part->dtype == TENON_DTYPE_UINT4 ? 8 : 128;
    return ((word + 0x80) & ~0xFFU) | (part->zeros ? part->zeros[index] : middle);
}

static void fill_scales(const section_job *job, uint32_t first_tile, uint32_t tiles,
                        uint32_t *words)
{
    const weight_section *section = job->section;
    const uint32_t sets = section->matrix.sets, start = first_tile * TILE;
    for (uint32_t i = section->first_part; i < section->first_part + section->part_count; i++) {
        const tenon_weight_part *part = part_of(job, i);
        const uint32_t first = first_row_of(job, i);
        const uint32_t end = smaller(first + part->rows, start + tiles * TILE);
        for (uint32_t row = larger(first, start); row < end; row++)
            for (uint32_t set = 0; set < sets; set++)
                words[((row - start) / TILE * sets + set) * TILE + row % TILE] =
                    scale_word(job, part, row - first, set);
    }
}

static tenon_status send_scales(const section_job *job)
{
    gpu_staging *staging = &job->device->work.staging;
    const gpu_context *gpu = &job->device->gpu;
    const packed_matrix *matrix = &job->section->matrix;
    const size_t tile_words = (size_t)matrix->sets * TILE;
    const uint32_t at_once = larger((uint32_t)(INBOX_BYTES / sizeof(uint32_t) / tile_words), 1);
    for (uint32_t done = 0; done < matrix->tiles; done += at_once) {
        const uint32_t tiles = smaller(matrix->tiles - done, at_once);
        const size_t bytes = tiles * tile_words * sizeof(uint32_t);
        uint8_t *message = NULL;
        TENON_TRY(staging_begin(staging, gpu, bytes, &message, job->error));
        fill_scales(job, done, tiles, memset(message, 0, bytes));
        uint32_t *target = matrix->scales + (job->expert * matrix->tiles + done) * tile_words;
        TENON_TRY(staging_send(staging, gpu, target, bytes, job->error));
    }
    return TENON_OK;
}

static tenon_status send_order(const section_job *job, const uint32_t *given)
{
    const weight_section *section = job->section;
    gpu_staging *staging = &job->device->work.staging;
    const size_t depth = (size_t)section->matrix.steps * STEP_COLUMNS;
    const size_t bytes = depth * sizeof(uint32_t);
    uint8_t *message = NULL;
    TENON_TRY(staging_begin(staging, &job->device->gpu, bytes, &message, job->error));
    uint32_t *order = memset(message, 0xFF, bytes); /* NO_INDEX */
    for (uint32_t i = 0; i < job->args->columns; i++)
        order[i / section->group_columns * section->group_room + i % section->group_columns] =
            given ? given[i] : i;
    return staging_send(staging, &job->device->gpu, section->order + job->expert * depth, bytes,
                        job->error);
}

static tenon_status send_expert(const section_job *job)
{
    const weight_section *section = job->section;
    for (uint32_t i = section->first_part; i < section->first_part + section->part_count; i++) {
        const tenon_weight_part *part = part_of(job, i);
        const uint32_t row = job->expert * section->matrix.tiles * TILE + first_row_of(job, i);
        TENON_TRY(send_codes(job, part, row));
        if (part->bias)
            TENON_TRY(upload_vector(job->device, part->bias, TENON_DTYPE_FLOAT32, part->rows,
                                    section->matrix.bias + row, job->error));
    }
    const tenon_weight_part *first = part_of(job, section->first_part);
    if (section->has_order)
        TENON_TRY(send_order(job, first->column_order));
    if (section->scaling == TENON_INPUT_STATIC)
        TENON_TRY(gpu_write(&job->device->gpu, section->static_scales + job->expert,
                            &first->input_scale, sizeof(float), job->error));
    return section->format == FORMAT_HALF ? TENON_OK : send_scales(job);
}

static size_t lay_out(weight_section *section, uint8_t *memory)
{
    carver from = {memory, .alignment = 256};
    packed_matrix *matrix = &section->matrix;
    const size_t experts = section->expert_count, tiles = experts * matrix->tiles;
    matrix->pieces =
        carve(&from, tiles * matrix->steps * RUN_PIECES(section->format) * WAVE_LANES, PIECE_BYTES);
    matrix->scales = carve(&from, tiles * matrix->sets * TILE, sizeof(uint32_t));
    section->static_scales = carve(&from, experts, sizeof(float));
    if (section->has_bias)
        matrix->bias = carve(&from, tiles * TILE, sizeof(uint16_t));
    if (section->has_order)
        section->order = carve(&from, experts * matrix->steps * STEP_COLUMNS, sizeof(uint32_t));
    return from.used;
}

tenon_status section_upload(tenon_device *device, weight_section *section,
                            const tenon_weight_args *args, tenon_error *error)
{
    const size_t bytes = lay_out(section, NULL);
    TENON_TRY(gpu_allocate(&device->gpu, &section->matrix.pieces, bytes, "weights", error));
    lay_out(section, section->matrix.pieces);
    for (uint32_t expert = 0; expert < section->expert_count; expert++)
        TENON_TRY(send_expert(&(section_job){device, section, args, expert, error}));
    return TENON_OK;
}
