/* `weight` in F8_E4M3, as AutoFP8, compressed-tensors, ModelOpt and transformers write it. */
#include "checkpoint/format.h"

#include "base/dtype.h"
#include "checkpoint/float_rows.h"

#include <math.h>
#include <sys/param.h>

/* The first of `suffixes` that is there; they end with NULL. */
static tenon_status need_any(const stored_module *stored, const char *const *suffixes,
                             tensor *found, tenon_error *error)
{
    for (const char *const *suffix = suffixes; *suffix; suffix++)
        if (stored_module_claim(stored, *suffix).data)
            return stored_module_need(stored, *suffix, ANY_FLOAT, found, error);
    return stored_module_need(stored, suffixes[0], ANY_FLOAT, found, error);
}

static tenon_status find_tile(stored_module *stored, tenon_error *error)
{
    const uint32_t rows = stored->module->rows, columns = stored->module->columns;
    const quantization_config *declared = stored->quantization;
    const tensor *scales = &stored->scales;
    if (stored->is_fused && stored->module->fused.part_count > 1 && declared->block_rows &&
        rows % declared->block_rows)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "a block of tensor %s spans both gate and up; save the model with a "
                          "tensor for each expert",
                          scales->name);
    stored->scale_rows = rows;
    stored->scale_columns = columns;
    if (tensor_element_count(scales) == 1)
        return TENON_OK;
    stored->scale_rows = 1;
    if (scales->rank != 2)
        return tensor_expect_vector(scales, rows, error);

    if (declared->block_rows && scales->shape[0] == tile_count(rows, declared->block_rows)) {
        stored->scale_rows = MIN(declared->block_rows, rows);
        stored->scale_columns = MIN(declared->block_columns, columns);
    } else {
        format_set_group_size(stored, scales->shape[1]);
    }
    return tensor_expect_matrix(scales, tile_count(rows, stored->scale_rows),
                                tile_count(columns, stored->scale_columns), error);
}

static tenon_status find_input_scale(stored_module *stored, tenon_error *error)
{
    static const char *const suffixes[] = {"input_scale", "act_scale", "activation_scale", NULL};
    if (stored->quantization->input_scaling != TENON_INPUT_STATIC) {
        /* A static checkpoint runs as a dynamic one if its config.json says so. */
        for (const char *const *suffix = suffixes; *suffix; suffix++)
            stored_module_claim(stored, *suffix);
        return TENON_OK;
    }
    tensor *scale = &stored->input_scale;
    TENON_TRY(need_any(stored, suffixes, scale, error));
    if (tensor_element_count(scale) != 1)
        return tensor_expect_vector(scale, 1, error);
    const double value = dtype_load(scale->dtype, scale->data, 0);
    if (!(value > 0) || !isfinite(value))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "tensor %s is %g, but a scale must be positive and finite; calibrate the "
                          "model again, or make its activations dynamic in config.json",
                          scale->name, value);
    return TENON_OK;
}

static tenon_status find(stored_module *stored, tenon_error *error)
{
    /* Despite its name, the second multiplies too. */
    static const char *const scale_suffixes[] = {"weight_scale", "weight_scale_inv", NULL};
    stored->dtype = TENON_DTYPE_FP8_E4M3FN;
    TENON_TRY(stored_module_need(stored, "weight", "F8_E4M3", &stored->weight, error));
    TENON_TRY(tensor_expect_matrix(&stored->weight, stored->module->rows, stored->module->columns,
                                   error));
    TENON_TRY(need_any(stored, scale_suffixes, &stored->scales, error));
    TENON_TRY(find_tile(stored, error));
    TENON_TRY(stored_module_claim_zeros(stored, "weight_zero_point", error));
    TENON_TRY(stored_module_claim_zeros(stored, "input_zero_point", error));
    return find_input_scale(stored, error);
}

static tenon_status convert(const stored_module *stored, host_part *part, tenon_error *error)
{
    /* Hardware without E4M3FN would read NaN as a finite number. */
    if (fp8_has_nan(stored->weight.data, stored->weight.bytes))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "tensor %s holds NaN; quantize or download the model again",
                          stored->weight.name);
    tenon_weight_part *canonical = &part->part;
    canonical->data = stored->weight.data;
    canonical->row_bytes = part->columns;
    canonical->input_scaling =
        quantization_input_scaling(stored->quantization, stored->scale_columns < part->columns);
    if (stored->input_scale.data)
        floats_widen(stored->input_scale.dtype, stored->input_scale.data, 1,
                     &canonical->input_scale);
    return format_read_scales(stored, false, part, error);
}

const weight_format format_fp8 = {find, convert};
