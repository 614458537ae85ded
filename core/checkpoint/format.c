#include "checkpoint/format.h"

#include "checkpoint/float_rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    TRANSPOSED_ROWS = 64, /* at a time, so that their scales stay in the cache */
};

uint32_t format_word(const tensor *words, size_t index)
{
    uint32_t word;
    memcpy(&word, words->data + index * sizeof word, sizeof word);
    return word;
}

void format_set_group_size(stored_module *stored, uint64_t group_count)
{
    const uint32_t columns = stored->module->columns, wanted = stored->quantization->scale_columns;
    stored->scale_columns = wanted ? MIN(wanted, columns) : columns;
    const bool is_known = tile_count(columns, stored->scale_columns) == group_count &&
                          !stored->quantization->has_unequal_groups;
    if (!is_known && group_count > 0 && columns % group_count == 0)
        stored->scale_columns = (uint32_t)(columns / group_count);
}

static void widen_transposed(const tensor *stored, float *scales)
{
    const size_t groups = stored->shape[0], rows = stored->shape[1];
    const size_t width = stored->bytes / (groups * rows);
    for (size_t first = 0; first < rows; first += TRANSPOSED_ROWS) {
        const size_t count = MIN(TRANSPOSED_ROWS, rows - first);
        for (size_t group = 0; group < groups; group++) {
            float values[TRANSPOSED_ROWS];
            floats_widen(stored->dtype, stored->data + (group * rows + first) * width, count,
                         values);
            for (size_t i = 0; i < count; i++)
                scales[(first + i) * groups + group] = values[i];
        }
    }
}

tenon_status format_read_scales(const stored_module *stored, bool is_transposed, host_part *part,
                                tenon_error *error)
{
    float *scales = host_part_add_scales(part);
    if (!scales)
        return FAIL_NO_MEMORY(error, "a weight's scales");
    const size_t count = host_part_scale_count(part);
    if (is_transposed)
        widen_transposed(&stored->scales, scales);
    else
        floats_widen(stored->scales.dtype, stored->scales.data, count, scales);
    if (!isfinite(floats_largest(scales, count)))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "tensor %s holds NaN or infinity; quantize or download the model again",
                          stored->scales.name);
    return TENON_OK;
}

tenon_status format_find_groups(stored_module *stored, const char *suffix, tenon_error *error)
{
    if (!stored_module_claim(stored, suffix).data)
        return TENON_OK;
    TENON_TRY(stored_module_need(stored, suffix, "I32", &stored->groups, error));
    return tensor_expect_vector(&stored->groups, stored->module->columns, error);
}

/* compressed-tensors fills the tensor with -1 until it has an order. */
static bool needs_sorting(const tensor *groups, uint32_t columns, uint32_t group_size)
{
    bool is_sorted = true, is_unset = true;
    for (uint32_t column = 0; column < columns; column++) {
        is_sorted &= format_word(groups, column) == column / group_size;
        is_unset &= format_word(groups, column) == UINT32_MAX;
    }
    return !is_sorted && !is_unset;
}

/* `filled` counts the columns that each group has so far. False if one would overflow. */
static bool sort_columns(const tensor *groups, uint32_t columns, uint32_t group_size,
                         uint32_t *filled, uint32_t *order)
{
    for (uint32_t column = 0; column < columns; column++) {
        const uint32_t group = format_word(groups, column);
        if (group >= tile_count(columns, group_size) || filled[group] == group_size)
            return false;
        const uint32_t place = group * group_size + filled[group]++;
        if (place >= columns)
            return false;
        order[place] = column;
    }
    return true;
}

tenon_status format_read_order(const stored_module *stored, host_part *part, tenon_error *error)
{
    const uint32_t columns = part->columns, group_size = stored->scale_columns;
    if (!stored->groups.data || !needs_sorting(&stored->groups, columns, group_size))
        return TENON_OK;
    uint32_t *order = malloc(columns * sizeof *order);
    part->part.column_order = order;
    uint32_t *filled = order ? calloc(tile_count(columns, group_size), sizeof *filled) : NULL;
    if (!filled)
        return FAIL_NO_MEMORY(error, "a weight's column order");
    const bool sorted = sort_columns(&stored->groups, columns, group_size, filled, order);
    free(filled);
    if (!sorted)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "tensor %s does not put %u columns in groups of %u; check "
                          "\"group_size\", or download the model again",
                          stored->groups.name, columns, group_size);
    return TENON_OK;
}
