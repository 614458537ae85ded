#include "weight.h"

#include "number.h"

enum {
    PACK_COLUMNS = 64, /* transposed together, so that what they write stays in the cache */
};

typedef struct pack_job {
    const tenon_weight_part *part;
    const matrix *packed;
} pack_job;

static tenon_status check_quantization(const tenon_weight_args *args, const tenon_weight_part *part,
                                       tenon_error *error)
{
    if (!number_is_integer(part->dtype) && part->dtype != TENON_DTYPE_FP8_E4M3FN)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED, "a weight cannot have dtype %d",
                          (int)part->dtype);
    if (args->role == TENON_ROLE_EMBEDDING || args->role == TENON_ROLE_NORM)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "an embedding or a norm cannot be quantized");
    if (!part->scales || part->scale_rows == 0 || part->scale_columns == 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "a quantized weight needs scales, and the size of their tile");
    for (uint32_t i = 0; part->column_order && i < args->columns; i++)
        if (part->column_order[i] >= args->columns)
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "column_order names input %u of a weight with %u columns",
                              part->column_order[i], args->columns);
    return TENON_OK;
}

static bool parts_suit_role(const tenon_weight_args *args)
{
    const bool is_single = args->part_count == 1 && args->expert_count == 0;
    switch (args->role) {
    case TENON_ROLE_LINEAR:
        return args->part_count > 0;
    case TENON_ROLE_GATE_UP:
        return args->part_count == 2 && args->parts[0]->rows == args->parts[1]->rows;
    case TENON_ROLE_EMBEDDING:
        return is_single;
    case TENON_ROLE_NORM:
        return is_single && args->parts[0]->rows == 1;
    }
    return false;
}

static size_t count_parts(uint32_t part_count, uint32_t expert_count)
{
    return (size_t)part_count * MAX(expert_count, 1);
}

static tenon_status check_args(const tenon_weight_args *args, tenon_error *error)
{
    if (args->columns == 0 || !parts_suit_role(args))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "%u parts of %u columns do not make a weight of role %d",
                          args->part_count, args->columns, (int)args->role);
    for (size_t i = 0; i < count_parts(args->part_count, args->expert_count); i++) {
        const tenon_weight_part *part = args->parts[i];
        if (part->rows == 0 || part->rows != args->parts[i % args->part_count]->rows)
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "part %zu of a weight is empty, or differs from the first expert's",
                              i);
        if (!number_is_wide(part->dtype))
            TENON_TRY(check_quantization(args, part, error));
    }
    return TENON_OK;
}

SPECIALIZED void pack_row(tenon_dtype to, tenon_dtype from, const uint8_t *row, size_t begin,
                          size_t end, uint8_t *panel, size_t lane)
{
    for (size_t column = begin; column < end; column++) {
        uint32_t code = number_load_code(from, row, column);
        if (to == TENON_DTYPE_UINT4) {
            const size_t half = PANEL_WIDTH / 2;
            panel[column * half + lane % half] |= (uint8_t)(code << (lane / half * 4));
            continue;
        }
        if (to != from)
            code = number_encode(to, number_decode(from, code));
        number_store_code(to, panel, column * PANEL_WIDTH + lane, code);
    }
}

SPECIALIZED void pack_panel(tenon_dtype dtype, const pack_job *job, size_t index)
{
    const tenon_weight_part *part = job->part;
    const size_t columns = job->packed->columns, first_row = index * PANEL_WIDTH;
    const size_t lanes = MIN(part->rows - first_row, PANEL_WIDTH);
    uint8_t *panel = job->packed->panels.bytes + index * job->packed->panel_bytes;
    for (size_t begin = 0; begin < columns; begin += PACK_COLUMNS) {
        const size_t end = MIN(begin + PACK_COLUMNS, columns);
        for (size_t lane = 0; lane < lanes; lane++) {
            const uint8_t *row = (const uint8_t *)part->data + (first_row + lane) * part->row_bytes;
            if (part->dtype == dtype || !number_is_wide(dtype))
                pack_row(dtype, dtype, row, begin, end, panel, lane);
            else if (part->dtype == TENON_DTYPE_FLOAT32)
                pack_row(dtype, TENON_DTYPE_FLOAT32, row, begin, end, panel, lane);
            else if (part->dtype == TENON_DTYPE_FLOAT16)
                pack_row(dtype, TENON_DTYPE_FLOAT16, row, begin, end, panel, lane);
            else
                pack_row(dtype, TENON_DTYPE_BFLOAT16, row, begin, end, panel, lane);
        }
    }
}

static void pack_task(const void *argument, uint32_t task, uint32_t thread)
{
    (void)thread;
    const pack_job *job = argument;
    FOR_DTYPE(job->packed->dtype, pack_panel, job, task);
}

/* Gives every row a scale and a zero of its own for each group of columns. */
static bool copy_quantization(const tenon_weight_part *part, matrix *packed)
{
    packed->group_columns = MIN(part->scale_columns, packed->columns);
    const size_t groups = divide_up(packed->columns, packed->group_columns);
    const size_t lanes = (size_t)packed->panel_count * PANEL_WIDTH;
    packed->scales = calloc(groups * lanes, sizeof(float));
    if (!packed->scales)
        return false;
    if (number_is_integer(part->dtype)) {
        packed->zeros = calloc(groups, lanes);
        if (!packed->zeros)
            return false;
    }
    const uint8_t middle = part->dtype == TENON_DTYPE_UINT4 ? 8 : 128;
    for (size_t row = 0; row < part->rows; row++) {
        const size_t first_tile = row / part->scale_rows * groups;
        for (size_t group = 0; group < groups; group++) {
            packed->scales[group * lanes + row] = part->scales[first_tile + group];
            if (packed->zeros)
                packed->zeros[group * lanes + row] =
                    part->zeros ? part->zeros[first_tile + group] : middle;
        }
    }
    if (part->column_order) {
        packed->column_order = allocate_array(packed->columns, sizeof(uint32_t));
        if (!packed->column_order)
            return false;
        memcpy(packed->column_order, part->column_order, packed->columns * sizeof(uint32_t));
    }
    return true;
}

/* A copy as floats, rounded to the model's dtype; NULL without memory. */
static float *copy_vector(const tenon_device *device, tenon_dtype dtype, const void *values,
                          size_t count)
{
    float *copy = allocate_array(count, sizeof(float));
    for (size_t i = 0; copy && i < count; i++)
        copy[i] = number_round(device->requirements.model_dtype, number_load(dtype, values, i));
    return copy;
}

static bool pack_part(tenon_device *device, const tenon_weight_part *part, uint32_t columns,
                      matrix *packed)
{
    const tenon_dtype model_dtype = device->requirements.model_dtype;
    const tenon_dtype dtype = number_is_wide(part->dtype) ? model_dtype : part->dtype;
    *packed = (matrix){
        .dtype = dtype,
        .rows = part->rows,
        .columns = columns,
        .panel_count = divide_up(part->rows, PANEL_WIDTH),
        .group_columns = columns,
        .step_bytes = number_bytes(dtype, PANEL_WIDTH),
        .panel_bytes = number_bytes(dtype, PANEL_WIDTH) * columns,
    };
    if (!arena_allocate(&device->weights, size_product(packed->panel_count, packed->panel_bytes),
                        &packed->panels))
        return false;
    pool_run(device->pool, pack_task, &(pack_job){part, packed}, packed->panel_count);

    if (part->bias) {
        packed->bias = copy_vector(device, TENON_DTYPE_FLOAT32, part->bias, part->rows);
        if (!packed->bias)
            return false;
    }
    return number_is_wide(dtype) || copy_quantization(part, packed);
}

static bool fill_weight(tenon_device *device, const tenon_weight_args *args, tenon_weight *weight)
{
    if (args->role == TENON_ROLE_NORM) {
        const tenon_weight_part *part = args->parts[0];
        weight->norm = copy_vector(device, part->dtype, part->data, args->columns);
        if (part->bias)
            weight->norm_bias = copy_vector(device, TENON_DTYPE_FLOAT32, part->bias, args->columns);
        return weight->norm && (weight->norm_bias || !part->bias);
    }
    for (size_t i = 0; i < count_parts(args->part_count, args->expert_count); i++)
        if (!pack_part(device, args->parts[i], args->columns, &weight->parts[i]))
            return false;
    return true;
}

tenon_status weight_prepare(tenon_device *device, const tenon_weight_args *args,
                            tenon_weight **weight, tenon_error *error)
{
    TENON_TRY(device_check_reserved(device, error));
    TENON_TRY(check_args(args, error));
    const size_t part_count = count_parts(args->part_count, args->expert_count);
    tenon_weight *created = calloc(1, sizeof *created + part_count * sizeof(matrix));
    if (!created)
        return FAIL_OUT_OF_MEMORY(error, "the weights");
    created->role = args->role;
    created->columns = args->columns;
    created->part_count = args->part_count;
    created->expert_count = args->expert_count;
    for (size_t i = 0; i < (args->role == TENON_ROLE_GATE_UP ? 1 : args->part_count); i++)
        created->rows += args->parts[i]->rows;
    if (!fill_weight(device, args, created)) {
        weight_release(device, created);
        return FAIL_OUT_OF_MEMORY(error, "the weights");
    }
    *weight = created;
    return TENON_OK;
}

void weight_release(tenon_device *device, tenon_weight *weight)
{
    if (!weight)
        return;
    for (size_t i = 0; i < count_parts(weight->part_count, weight->expert_count); i++) {
        const matrix *part = &weight->parts[i];
        arena_free(&device->weights, part->panels);
        free(part->scales);
        free(part->zeros);
        free(part->column_order);
        free(part->bias);
    }
    free(weight->norm);
    free(weight->norm_bias);
    free(weight);
}

tenon_status weight_check_norm(const tenon_weight *weight, uint32_t width, tenon_error *error)
{
    if (weight->role != TENON_ROLE_NORM || weight->columns != width)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "expected a norm of width %u, but got a weight of role %d and width %u",
                          width, (int)weight->role, weight->columns);
    return TENON_OK;
}
