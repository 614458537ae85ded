/* token.embed reads one lane of the packed table, so a tied model holds the table once. */
#include "embed.h"

#include "activation.h"
#include "number.h"
#include "sampler.h"
#include "step.h"
#include "weight.h"

SPECIALIZED void add_row(tenon_dtype dtype, const matrix *table, size_t row, float *output)
{
    const uint8_t *panel = table->panels.bytes + row / PANEL_WIDTH * table->panel_bytes;
    for (size_t column = 0; column < table->columns; column++)
        output[column] += number_load(dtype, panel, column * PANEL_WIDTH + row % PANEL_WIDTH);
}

static tenon_status add_embedding(const tenon_weight *table, const char *kind, uint32_t row,
                                  float *output, uint32_t width, tenon_error *error)
{
    if (table->role != TENON_ROLE_EMBEDDING || table->columns != width)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "each %s needs an embedding of width %u",
                          kind, width);
    if (row >= table->rows)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "%s %u is outside an embedding of %u rows",
                          kind, row, table->rows);
    FOR_FLOAT_DTYPE(table->parts[0].dtype, add_row, &table->parts[0], row, output);
    return TENON_OK;
}

tenon_status embed_tokens(tenon_device *device, const tenon_embed_args *args, tenon_error *error)
{
    TENON_TRY(step_check_planned(device, error));
    const cpu_step *step = device->step;
    const uint32_t width = args->table->columns;
    TENON_TRY(activation_check(args->output, "the embedded tokens", step->row_count, width, error));
    for (size_t row = 0; row < step->row_count; row++) {
        int32_t token = step->tokens[row];
        if (token < 0)
            TENON_TRY(sampler_last_token(device, (uint32_t)(-1 - token), &token, error));
        float *output = activation_row(args->output, row);
        memset(output, 0, width * sizeof(float));
        const uint32_t index = (uint32_t)token - args->first_token;
        const bool is_elsewhere = device->circle && index >= args->table->rows &&
                                  (uint32_t)token < device->shape.vocab_size;
        if (!is_elsewhere)
            TENON_TRY(add_embedding(args->table, "token", index, output, width, error));
        if (args->positions)
            TENON_TRY(add_embedding(args->positions, "position", step->positions[row], output,
                                    width, error));
    }
    return TENON_OK;
}
