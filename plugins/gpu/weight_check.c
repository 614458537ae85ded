#include "weight_check.h"

#include "weight.h"

static tenon_status check_part(const tenon_weight_args *args, const tenon_weight_part *part,
                               tenon_error *error)
{
    if (part->rows == 0 || args->columns == 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a weight cannot be empty");
    if (is_float(part->dtype))
        return TENON_OK;
    if (part->dtype != TENON_DTYPE_FP8_E4M3FN && part->dtype != TENON_DTYPE_UINT4 &&
        part->dtype != TENON_DTYPE_UINT8)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED, "no weight can have dtype %d",
                          part->dtype);
    if (args->role == TENON_ROLE_NORM || args->role == TENON_ROLE_EMBEDDING)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "norms and embeddings cannot be quantized");
    if (!part->scales || part->scale_rows == 0 || part->scale_columns == 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a quantized weight needs scales");
    for (uint32_t i = 0; part->column_order && i < args->columns; i++)
        if (part->column_order[i] >= args->columns)
            return TENON_FAIL(error, TENON_ERROR_INVALID, "column_order names column %u of %u",
                              part->column_order[i], args->columns);
    return TENON_OK;
}

tenon_status weight_check(const tenon_weight_args *args, tenon_error *error)
{
    if (args->part_count == 0 ||
        (args->role == TENON_ROLE_GATE_UP &&
         (args->part_count != 2 || args->parts[0]->rows != args->parts[1]->rows)))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "a weight needs parts, and a gated one two of equal rows");
    for (uint32_t i = 0; i < args->part_count * larger(args->expert_count, 1); i++) {
        TENON_TRY(check_part(args, args->parts[i], error));
        if (args->parts[i]->rows != args->parts[i % args->part_count]->rows)
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "a weight's experts must have equal rows");
    }
    return TENON_OK;
}

tenon_status weight_as_gains(const tenon_weight *weight, uint32_t width, const uint16_t **gains,
                             tenon_error *error)
{
    if (weight && (weight->role != TENON_ROLE_NORM || weight->columns != width))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the weight is no norm of width %u", width);
    *gains = weight ? weight_values(weight) : NULL;
    return TENON_OK;
}
