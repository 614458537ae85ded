/* token.embed reads one lane of the packed table, so a tied model holds the table once. */
#include "embed.h"

#include "activation.h"
#include "number.h"
#include "sampler.h"
#include "step.h"
#include "weight.h"

SPECIALIZED void unpack_row(tenon_dtype dtype, const matrix *table, size_t token, float *output)
{
    const uint8_t *panel = table->panels.bytes + token / PANEL_WIDTH * table->panel_bytes;
    for (size_t column = 0; column < table->columns; column++)
        output[column] = number_load(dtype, panel, column * PANEL_WIDTH + token % PANEL_WIDTH);
}

tenon_status embed_tokens(tenon_device *device, const tenon_embed_args *args, tenon_error *error)
{
    TENON_TRY(step_check_planned(device, error));
    if (args->table->role != TENON_ROLE_EMBEDDING)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "token.embed needs an embedding weight");
    const matrix *table = &args->table->parts[0];
    const cpu_step *step = device->step;
    TENON_TRY(activation_check(args->output, "the embedded tokens", step->row_count, table->columns,
                               error));
    for (size_t row = 0; row < step->row_count; row++) {
        int32_t token = step->tokens[row];
        if (token < 0)
            TENON_TRY(sampler_last_token(device, (uint32_t)(-1 - token), &token, error));
        if ((uint32_t)token >= table->rows)
            return TENON_FAIL(error, TENON_ERROR_INVALID, "token %d is outside a vocabulary of %u",
                              token, table->rows);
        FOR_FLOAT_DTYPE(table->dtype, unpack_row, table, (size_t)token,
                        activation_row(args->output, row));
    }
    return TENON_OK;
}
