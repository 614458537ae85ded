/* `weight_packed` of compressed-tensors: signed values, stored with the middle of the range added.
 */
#include "checkpoint/format.h"

#include "checkpoint/repack.h"

static tenon_status find_zeros(stored_module *stored, uint32_t scale_rows, uint32_t groups,
                               tenon_error *error)
{
    static const char suffix[] = "weight_zero_point";
    const tensor zeros = stored_module_claim(stored, suffix);
    if (!zeros.data)
        return TENON_OK;
    /* Early versions left them unpacked, as do all with one scale for the tensor. */
    if (tensor_has_type(&zeros, "I8")) {
        stored->zeros = zeros;
        return zeros.bytes == 1 && scale_rows * groups == 1
                   ? TENON_OK
                   : tensor_expect_matrix(&zeros, scale_rows, groups, error);
    }
    TENON_TRY(stored_module_need(stored, suffix, "I32", &stored->zeros, error));
    return tensor_expect_matrix(&zeros, packed_words(scale_rows, stored->dtype), groups, error);
}

static tenon_status find(stored_module *stored, tenon_error *error)
{
    const uint32_t rows = stored->module->rows, columns = stored->module->columns;
    TENON_TRY(stored_module_need(stored, "weight_packed", "I32", &stored->weight, error));
    stored->dtype = packed_dtype(columns, stored->weight.shape[1], stored->quantization);
    TENON_TRY(
        tensor_expect_matrix(&stored->weight, rows, packed_words(columns, stored->dtype), error));
    stored_module_claim(stored, "weight_shape");

    TENON_TRY(stored_module_need(stored, "weight_scale", ANY_FLOAT, &stored->scales, error));
    const bool has_one_scale = tensor_element_count(&stored->scales) == 1;
    stored->scale_rows = has_one_scale ? rows : 1;
    format_set_group_size(stored, has_one_scale ? 1 : stored->scales.shape[1]);
    const uint32_t groups = tile_count(columns, stored->scale_columns);
    if (!has_one_scale)
        TENON_TRY(tensor_expect_matrix(&stored->scales, rows, groups, error));
    TENON_TRY(format_find_groups(stored, "weight_g_idx", error));
    if (stored->quantization->has_zeros && !stored_module_claim(stored, "weight_zero_point").data)
        return stored_module_need(stored, "weight_zero_point", "I32", &stored->zeros, error);
    return find_zeros(stored, rows / stored->scale_rows, groups, error);
}

static tenon_status read_zeros(const stored_module *stored, host_part *part, tenon_error *error)
{
    uint8_t *zeros = host_part_add_zeros(part);
    if (!zeros)
        return FAIL_NO_MEMORY(error, "a weight's zeros");
    const uint32_t bits = quantized_bits(stored->dtype), fields = 32 / bits;
    const size_t groups = tile_count(part->columns, stored->scale_columns);
    const bool is_packed = tensor_has_type(&stored->zeros, "I32");
    for (size_t row = 0; row < part->part.rows / stored->scale_rows; row++) {
        for (size_t group = 0; group < groups; group++) {
            const uint32_t zero =
                is_packed ? format_word(&stored->zeros, row / fields * groups + group) >>
                                (row % fields * bits)
                          : stored->zeros.data[row * groups + group] + (1U << (bits - 1));
            zeros[row * groups + group] = (uint8_t)(zero & ((1U << bits) - 1));
        }
    }
    return TENON_OK;
}

static tenon_status convert(const stored_module *stored, host_part *part, tenon_error *error)
{
    TENON_TRY(format_read_scales(stored, false, part, error));
    if (stored->zeros.data)
        TENON_TRY(read_zeros(stored, part, error));
    TENON_TRY(format_read_order(stored, part, error));
    return repack(stored->weight.data, WORDS_BY_ROW, part, error);
}

const weight_format format_packed = {find, convert};
