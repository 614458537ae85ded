/* `weight` in F32, F16 or BF16. */
#include "checkpoint/format.h"

#include "base/dtype.h"

#include <string.h>
#include <sys/param.h>

enum {
    TILE = 32,
};

static tenon_status find(stored_module *stored, tenon_error *error)
{
    const checkpoint_module *module = stored->module;
    TENON_TRY(stored_module_need(stored, "weight", ANY_FLOAT, &stored->weight, error));
    stored->dtype = stored->weight.dtype;
    if (module->kind == MODULE_NORM)
        return tensor_expect_vector(&stored->weight, module->columns, error);
    if (module->is_transposed)
        return tensor_expect_matrix(&stored->weight, module->columns, module->rows, error);
    return tensor_expect_matrix(&stored->weight, module->unused_rows + module->rows,
                                module->columns, error);
}

static inline void transpose(const uint8_t *source, size_t rows, size_t columns, size_t width,
                             uint8_t *target)
{
    for (size_t first_row = 0; first_row < rows; first_row += TILE)
        for (size_t column = 0; column < columns; column++)
            for (size_t row = first_row; row < MIN(first_row + TILE, rows); row++)
                memcpy(target + (row * columns + column) * width,
                       source + (column * rows + row) * width, width);
}

static tenon_status convert(const stored_module *stored, host_part *part, tenon_error *error)
{
    const checkpoint_module *module = stored->module;
    const uint64_t row_bytes = module->columns * dtype_bytes(stored->dtype);
    if (!module->is_transposed) {
        part->part.data = stored->weight.data + module->unused_rows * row_bytes;
        part->part.row_bytes = row_bytes;
        return TENON_OK;
    }
    uint8_t *rows = host_part_add_data(part, row_bytes);
    if (!rows)
        return FAIL_NO_MEMORY(error, "a weight");
    /* With a constant width, each copy is one instruction. */
    if (stored->dtype == TENON_DTYPE_FLOAT32)
        transpose(stored->weight.data, module->rows, module->columns, 4, rows);
    else
        transpose(stored->weight.data, module->rows, module->columns, 2, rows);
    return TENON_OK;
}

const weight_format format_wide = {find, convert};
