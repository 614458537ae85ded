/* `qweight`, `qzeros` and `scales`. GPTQ and AWQ share the names, but not the order of fields. */
#include "checkpoint/format.h"

#include "checkpoint/repack.h"

/* scales are [groups][rows], and qzeros the same with the rows packed into words. */
static tenon_status find_scales_and_zeros(stored_module *stored, tenon_error *error)
{
    const checkpoint_module *module = stored->module;
    TENON_TRY(stored_module_need(stored, "scales", ANY_FLOAT, &stored->scales, error));
    stored->scale_rows = 1;
    format_set_group_size(stored, stored->scales.shape[0]);
    const uint32_t groups = tile_count(module->columns, stored->scale_columns);
    TENON_TRY(tensor_expect_matrix(&stored->scales, groups, module->rows, error));

    /* Early writers gave every module a bias. */
    if (!module->has_bias)
        TENON_TRY(stored_module_claim_zeros(stored, "bias", error));
    /* A symmetric file's zeros are not read: some are in another version than it claims. */
    if (!stored->quantization->has_zeros) {
        stored_module_claim(stored, "qzeros");
        return TENON_OK;
    }
    TENON_TRY(stored_module_need(stored, "qzeros", "I32", &stored->zeros, error));
    return tensor_expect_matrix(&stored->zeros, groups, packed_words(module->rows, stored->dtype),
                                error);
}

static tenon_status find_gptq(stored_module *stored, tenon_error *error)
{
    const checkpoint_module *module = stored->module;
    TENON_TRY(stored_module_need(stored, "qweight", "I32", &stored->weight, error));
    stored->dtype = packed_dtype(module->columns, stored->weight.shape[0], stored->quantization);
    TENON_TRY(tensor_expect_matrix(&stored->weight, packed_words(module->columns, stored->dtype),
                                   module->rows, error));
    TENON_TRY(format_find_groups(stored, "g_idx", error));
    return find_scales_and_zeros(stored, error);
}

static tenon_status find_awq(stored_module *stored, tenon_error *error)
{
    const checkpoint_module *module = stored->module;
    stored->dtype = TENON_DTYPE_UINT4;
    TENON_TRY(stored_module_need(stored, "qweight", "I32", &stored->weight, error));
    TENON_TRY(tensor_expect_matrix(&stored->weight, module->columns,
                                   packed_words(module->rows, stored->dtype), error));
    return find_scales_and_zeros(stored, error);
}

static tenon_status read_zeros(const stored_module *stored, word_layout layout, host_part *part,
                               tenon_error *error)
{
    uint8_t *zeros = host_part_add_zeros(part);
    if (!zeros)
        return FAIL_NO_MEMORY(error, "a weight's zeros");
    const zero_offset offset = stored->quantization->zero_offset;
    const uint32_t bits = quantized_bits(stored->dtype), fields = 32 / bits;
    const uint32_t mask = (1U << bits) - 1;
    const uint32_t word_offset = offset == ZERO_OFFSET_WHOLE_WORD ? UINT32_MAX / mask : 0;
    const uint32_t field_offset = offset == ZERO_OFFSET_EACH_FIELD;
    const size_t groups = stored->zeros.shape[0], words = stored->zeros.shape[1];
    for (size_t index = 0; index < words; index++) {
        for (size_t group = 0; group < groups; group++) {
            const uint32_t word = format_word(&stored->zeros, group * words + index) + word_offset;
            for (uint32_t field = 0; field < fields; field++) {
                const size_t row = index * fields + (layout == WORDS_AWQ ? awq_row(field) : field);
                if (row < part->part.rows)
                    zeros[row * groups + group] =
                        (uint8_t)(((word >> (field * bits)) + field_offset) & mask);
            }
        }
    }
    return TENON_OK;
}

static tenon_status convert(const stored_module *stored, host_part *part, tenon_error *error)
{
    const word_layout layout =
        stored->quantization->method == METHOD_AWQ ? WORDS_AWQ : WORDS_TRANSPOSED;
    TENON_TRY(format_read_scales(stored, true, part, error));
    if (stored->zeros.data)
        TENON_TRY(read_zeros(stored, layout, part, error));
    TENON_TRY(format_read_order(stored, part, error));
    return repack(stored->weight.data, layout, part, error);
}

const weight_format format_gptq = {find_gptq, convert};
const weight_format format_awq = {find_awq, convert};
