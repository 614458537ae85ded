/* Chooses the format and layout of a weight's sections. */
#include "weight.h"

#include "section_upload.h"

#include <stdlib.h>
#include <string.h>

/* FP8 meets FP8 only where the scales of both sides can be applied to sums. */
static weight_format choose_format(const tenon_weight_part *part, uint32_t columns)
{
    switch (part->dtype) {
    case TENON_DTYPE_UINT4:
        return FORMAT_INT4;
    case TENON_DTYPE_UINT8:
        return FORMAT_INT8;
    case TENON_DTYPE_FP8_E4M3FN:
        if (part->input_scaling == TENON_INPUT_WIDE || part->column_order)
            return FORMAT_FP8_WIDE;
        if (part->input_scaling == TENON_INPUT_PER_GROUP)
            return part->scale_columns == STEP_COLUMNS ? FORMAT_FP8_BLOCK : FORMAT_FP8_WIDE;
        return part->scale_columns < columns ? FORMAT_FP8_WIDE : FORMAT_FP8;
    default:
        return FORMAT_HALF;
    }
}

static bool have_one_kernel(const tenon_weight_part *a, const tenon_weight_part *b,
                            uint32_t columns)
{
    const weight_format format = choose_format(a, columns);
    if (format != choose_format(b, columns))
        return false;
    if (TAKES_FP8(format))
        return a->input_scaling == b->input_scaling;
    return format == FORMAT_HALF ||
           smaller(a->scale_columns, columns) == smaller(b->scale_columns, columns);
}

static bool take_one_input(const tenon_weight_part *a, const tenon_weight_part *b, uint32_t columns)
{
    if (is_float(a->dtype))
        return true;
    if (a->column_order && b->column_order)
        return memcmp(a->column_order, b->column_order, columns * sizeof(uint32_t)) == 0;
    return a->column_order == b->column_order &&
           (a->input_scaling != TENON_INPUT_STATIC || a->input_scale == b->input_scale);
}

static tenon_status count_sections(const tenon_weight_args *args, uint32_t *count,
                                   tenon_error *error)
{
    *count = 1;
    for (uint32_t i = 0; i < args->part_count * larger(args->expert_count, 1); i++) {
        const uint32_t index = i % args->part_count;
        const tenon_weight_part *part = args->parts[i], *first = args->parts[i - index];
        if (!have_one_kernel(part, args->parts[index], args->columns))
            return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                              "expert %u is quantized unlike the first; quantize a layer's "
                              "experts alike",
                              i / args->part_count);
        if (!have_one_kernel(part, first, args->columns) ||
            !take_one_input(part, first, args->columns))
            *count = args->part_count;
    }
    return TENON_OK;
}

/* A lane's run has one scale. Groups that end within a run are padded to whole runs, and the input
 * is spread to match by the same means that follows a column order. */
static tenon_status lay_out_columns(weight_section *section, const tenon_weight_part *part,
                                    uint32_t columns, tenon_error *error)
{
    const bool is_grouped = section->format != FORMAT_HALF && part->scale_columns < columns;
    section->group_columns = is_grouped ? part->scale_columns : columns;
    section->group_room = round_up(section->group_columns, RUN_COLUMNS);
    const uint64_t padding = (uint64_t)(section->group_room - section->group_columns) *
                             ((columns - 1) / section->group_columns);
    if (columns + padding > deepest(columns))
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "groups of %u columns are too small; quantize in groups of 16 or more",
                          section->group_columns);
    section->has_order |= padding != 0;

    packed_matrix *matrix = &section->matrix;
    matrix->steps = divide_up(columns + (uint32_t)padding, STEP_COLUMNS);
    matrix->set_shift =
        is_grouped ? (uint32_t)__builtin_ctz(section->group_room / RUN_COLUMNS) : 31;
    if (section->format != FORMAT_HALF)
        matrix->sets = ((4 * matrix->steps - 1) >> matrix->set_shift) + 1;
    return TENON_OK;
}

static tenon_status prepare_section(tenon_device *device, weight_section *section,
                                    const tenon_weight_args *args, tenon_error *error)
{
    const uint32_t last = section->first_part + section->part_count - 1;
    const tenon_weight_part *part = args->parts[last];
    section->expert_count = larger(args->expert_count, 1);
    section->format = choose_format(part, args->columns);
    section->scaling = TAKES_FP8(section->format) ? part->input_scaling : TENON_INPUT_WIDE;
    section->first_column = part_column(args, section->first_part);
    section->columns = part_column(args, last) + part->rows - section->first_column;
    section->matrix.tiles = divide_up(section->columns, TILE);
    for (uint32_t expert = 0; expert < section->expert_count; expert++) {
        for (uint32_t i = section->first_part; i <= last; i++) {
            const tenon_weight_part *each = args->parts[expert * args->part_count + i];
            section->has_bias |= each->bias != NULL;
            section->has_order |= !is_float(each->dtype) && each->column_order != NULL;
        }
    }
    TENON_TRY(lay_out_columns(section, part, args->columns, error));
    return section_upload(device, section, args, error);
}

static tenon_status prepare_norm(tenon_device *device, packed_matrix *norm,
                                 const tenon_weight_args *args, tenon_error *error)
{
    const tenon_weight_part *part = args->parts[0];
    const uint32_t stride = padded_width(args->columns);
    TENON_TRY(
        gpu_allocate(&device->gpu, &norm->pieces, 2 * sizeof(uint16_t) * stride, "weights", error));
    TENON_TRY(upload_vector(device, part->data, part->dtype, args->columns, norm->pieces, error));
    if (!part->bias)
        return TENON_OK;
    norm->bias = (uint16_t *)norm->pieces + stride;
    return upload_vector(device, part->bias, TENON_DTYPE_FLOAT32, args->columns, norm->bias, error);
}

static tenon_status prepare_sections(tenon_device *device, tenon_weight *weight,
                                     const tenon_weight_args *args, tenon_error *error)
{
    if (args->role == TENON_ROLE_NORM)
        return prepare_norm(device, &weight->sections[0].matrix, args, error);
    for (uint32_t i = 0; i < weight->section_count; i++) {
        weight->sections[i].first_part = i;
        weight->sections[i].part_count = args->part_count / weight->section_count;
        TENON_TRY(prepare_section(device, &weight->sections[i], args, error));
    }
    return TENON_OK;
}

tenon_status weight_prepare(tenon_device *device, const tenon_weight_args *args,
                            tenon_weight **weight, tenon_error *error)
{
    uint32_t sections = 0;
    TENON_TRY(device_require_shape(device, error));
    TENON_TRY(weight_check(args, error));
    TENON_TRY(count_sections(args, &sections, error));
    tenon_weight *made = calloc(1, sizeof *made + sections * sizeof *made->sections);
    if (!made)
        return FAIL_NO_HOST_MEMORY(error);
    *made = (tenon_weight){
        .role = args->role,
        .rows = args->role == TENON_ROLE_GATE_UP ? args->parts[0]->rows
                                                 : part_column(args, args->part_count),
        .columns = args->columns,
        .expert_count = args->expert_count,
        .section_count = sections,
    };
    const tenon_status status = prepare_sections(device, made, args, error);
    if (status == TENON_OK)
        *weight = made;
    else
        weight_release(device, made);
    return status;
}

void weight_release(tenon_device *device, tenon_weight *weight)
{
    if (!weight)
        return;
    for (uint32_t i = 0; i < weight->section_count; i++)
        gpu_free(&device->gpu, weight->sections[i].matrix.pieces);
    free(weight);
}
