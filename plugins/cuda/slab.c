#include "slab.h"

#include "counts.h"

#include <string.h>

/* FP8 goes to FP8 tensor cores if its scales can be applied to sums: once, or once a stage. */
static weight_format format_of(const tenon_weight_part *part, uint32_t columns, bool has_fp8_cores)
{
    if (is_float(part->dtype))
        return FORMAT_HALF;
    if (part->dtype != TENON_DTYPE_FP8_E4M3FN)
        return part->dtype == TENON_DTYPE_UINT4 ? FORMAT_INT4 : FORMAT_INT8;
    if (!has_fp8_cores || part->column_order || part->input_scaling == TENON_INPUT_WIDE)
        return FORMAT_FP8_WIDE;
    if (part->input_scaling != TENON_INPUT_PER_GROUP)
        return part->scale_columns >= columns ? FORMAT_FP8 : FORMAT_FP8_WIDE;
    const bool rows_fit =
        part->scale_rows % SCALE_GROUP_ROWS == 0 || part->scale_rows >= part->rows;
    return rows_fit && part->scale_columns == SCALE_GROUP_COLUMNS ? FORMAT_FP8_BLOCK
                                                                  : FORMAT_FP8_WIDE;
}

static bool fits_format(const weight_slab *slab, const tenon_weight_part *part, uint32_t columns,
                        bool has_fp8_cores)
{
    return format_of(part, columns, has_fp8_cores) == slab->format &&
           (slab->format != FORMAT_FP8 || part->input_scaling == slab->scaling) &&
           (slab->format == FORMAT_HALF ||
            smaller(part->scale_columns, columns) == slab->group_columns);
}

static bool can_follow(const weight_slab *slab, const tenon_weight_part *before,
                       const tenon_weight_part *part, uint32_t columns)
{
    if (slab->format == FORMAT_HALF)
        return true;
    if (slab->format == FORMAT_FP8_BLOCK && before->rows % SCALE_GROUP_ROWS != 0)
        return false;
    if (slab->scaling == TENON_INPUT_STATIC && before->input_scale != part->input_scale)
        return false;
    if (!before->column_order || !part->column_order)
        return before->column_order == part->column_order;
    return memcmp(before->column_order, part->column_order, columns * sizeof(uint32_t)) == 0;
}

static bool takes_next_part(const weight_slab *slab, const tenon_weight_args *args,
                            bool has_fp8_cores)
{
    const uint32_t next = slab->part_count;
    if (slab->first_part + next == args->part_count)
        return false;
    for (uint32_t expert = 0; expert < slab->expert_count; expert++) {
        const tenon_weight_part *part = slab_part(slab, args, expert, next);
        if (!fits_format(slab, part, args->columns, has_fp8_cores) ||
            (next > 0 &&
             !can_follow(slab, slab_part(slab, args, expert, next - 1), part, args->columns)))
            return false;
    }
    return true;
}

static void place_results(weight_slab *slab, const tenon_weight_args *args)
{
    const bool is_gated = args->role == TENON_ROLE_GATE_UP;
    for (uint32_t i = 0; i < slab->first_part + slab->part_count; i++)
        *(i < slab->first_part ? &slab->first_column : &slab->columns) += args->parts[i]->rows;
    slab->is_interleaved = is_gated && slab->part_count == 2;
    if (slab->is_interleaved) {
        slab->columns = 2 * round_up(args->parts[0]->rows, VECTOR_HALVES);
    } else if (is_gated) {
        slab->first_column = slab->first_part * VECTOR_HALVES;
        slab->period = 2 * VECTOR_HALVES;
    }
}

static void size_rows(weight_slab *slab, const tenon_weight_args *args)
{
    const uint32_t element_bytes = slab->format == FORMAT_HALF ? 2 : 1;
    slab->width = args->role == TENON_ROLE_NORM ? 1 : round_up(slab->columns, VECTOR_HALVES);
    slab->depth = round_up(args->columns, 16 / element_bytes);
    slab->row_bytes = slab->depth * element_bytes;
    slab->steps = divide_up(slab->row_bytes, TILE_ROW_BYTES);
    slab->tile_bytes = TILE_ROWS * TILE_ROW_BYTES;
    slab->data_bytes = (uint64_t)slab->expert_count * slab->width * slab->row_bytes;
}

/* A scale serves whole steps of 16 columns. Groups of another size are padded, and the input is
 * then spread to match, by the same means that follows a column order. */
static void size_tiles(weight_slab *slab, const tenon_weight_args *args)
{
    const uint32_t groups = divide_up(args->columns, slab->group_columns);
    slab->padded_group_columns = round_up(slab->group_columns, groups == 1 ? PACKED_COLUMNS : 16);
    const uint32_t padding = (groups - 1) * (slab->padded_group_columns - slab->group_columns);
    slab->has_order |= padding != 0;
    slab->width = round_up(slab->columns, TILE_ROWS);
    slab->depth = round_up(args->columns + padding, PACKED_COLUMNS);
    slab->steps = slab->depth / PACKED_COLUMNS;
    slab->set_shift = smaller((uint32_t)__builtin_ctz(slab->padded_group_columns / 16), 3);

    const uint32_t code_bytes = slab->format == FORMAT_INT4 ? PACKED_COLUMNS / 2 : PACKED_COLUMNS;
    const uint32_t set_bytes = slab->format == FORMAT_FP8_WIDE ? 2 : 3;
    slab->tile_bytes =
        TILE_ROWS * (code_bytes + (PACKED_COLUMNS / 16 >> slab->set_shift) * set_bytes);
    slab->data_bytes =
        (uint64_t)slab->expert_count * (slab->width / TILE_ROWS) * slab->steps * slab->tile_bytes;
}

tenon_status slab_lay_out(weight_slab *slab, const tenon_weight_args *args, uint32_t first_part,
                          bool has_fp8_cores, tenon_error *error)
{
    const tenon_weight_part *first = args->parts[first_part];
    const weight_format format = format_of(first, args->columns, has_fp8_cores);
    *slab = (weight_slab){
        .first_part = first_part,
        .format = format,
        .scaling = format == FORMAT_FP8 || format == FORMAT_FP8_BLOCK ? first->input_scaling
                                                                      : TENON_INPUT_WIDE,
        .expert_count = larger(args->expert_count, 1),
        .group_columns = smaller(first->scale_columns, args->columns),
    };
    while (takes_next_part(slab, args, has_fp8_cores))
        slab->part_count++;
    if (slab->part_count == 0)
        return TENON_FAIL(
            error, TENON_ERROR_UNSUPPORTED,
            "a layer's experts are quantized in different ways; quantize all of them alike");

    for (uint32_t i = 0; i < slab->expert_count * slab->part_count; i++) {
        const tenon_weight_part *part =
            slab_part(slab, args, i / slab->part_count, i % slab->part_count);
        slab->has_bias |= part->bias != NULL;
        slab->has_order |= is_packed(format) && part->column_order != NULL;
    }
    slab->is_whole = slab->part_count == args->part_count && args->expert_count == 0;
    place_results(slab, args);
    if (is_packed(format))
        size_tiles(slab, args);
    else
        size_rows(slab, args);
    return TENON_OK;
}
