#include "conform/weight.h"

#include "base/dtype.h"
#include "conform/palette.h"

#include <math.h>
#include <string.h>

/* A part being made, and where its real values go. */
typedef struct part_job {
    const test_weight_spec *spec;
    tenon_weight_part *part;
    uint8_t *data;
    const test_matrix *matrix;
    uint32_t first_row;
} part_job;

static bool is_integer(tenon_dtype dtype)
{
    return dtype == TENON_DTYPE_UINT4 || dtype == TENON_DTYPE_UINT8;
}

static bool is_quantized(tenon_dtype dtype)
{
    return is_integer(dtype) || dtype == TENON_DTYPE_FP8_E4M3FN;
}

static size_t packed_row_bytes(tenon_dtype dtype, uint32_t columns)
{
    if (dtype == TENON_DTYPE_UINT4)
        return divide_up(columns, 2);
    return dtype == TENON_DTYPE_UINT8 ? columns : columns * dtype_bytes(dtype);
}

static void fill_floats(trial *t, const part_job *job)
{
    const test_weight_spec *spec = job->spec;
    const tenon_weight_part *part = job->part;
    const bool is_norm = spec->role == TENON_ROLE_NORM;
    const palette *colours =
        palette_create(t, part->dtype, is_norm ? 1 : 0, is_norm ? 0.25 : 1 / sqrt(spec->columns));
    float real[PALETTE_SIZE];
    for (size_t i = 0; i < PALETTE_SIZE; i++)
        real[i] = (float)reference_round(t->requirements.model_dtype,
                                         dtype_decode(part->dtype, colours->codes[i]));

    for (uint32_t row = 0; row < part->rows; row++) {
        uint8_t *stored = job->data + row * part->row_bytes;
        for (uint32_t column = 0; column < spec->columns; column++) {
            const uint32_t pick = random_below(&t->random, PALETTE_SIZE);
            memcpy(stored + column * colours->code_bytes, &colours->codes[pick],
                   colours->code_bytes);
            *reference_at(&job->matrix->real[TRACK_EXACT], job->first_row + row, column) =
                real[pick];
        }
    }
}

/* Scales hold 11 bits, as those of 16-bit checkpoints do, so real values fit a float exactly.
 * They vary little, and most zeros are near the middle, or a few outputs would set the tolerance.
 */
static void draw_scales(trial *t, const part_job *job, double stored_deviation)
{
    const test_weight_format *format = &job->spec->format;
    const uint32_t columns = job->spec->columns;
    tenon_weight_part *part = job->part;
    part->scale_rows = format->scale_rows == TEST_WEIGHT_WHOLE ? part->rows : format->scale_rows;
    part->scale_columns =
        format->scale_columns == TEST_WEIGHT_WHOLE ? columns : format->scale_columns;

    const size_t count =
        (size_t)divide_up(part->rows, part->scale_rows) * divide_up(columns, part->scale_columns);
    const uint32_t levels = part->dtype == TENON_DTYPE_UINT4 ? 16 : 256;
    float *scales = trial_alloc(t, count, sizeof *scales);
    uint8_t *zeros = format->has_zeros ? trial_alloc(t, count, 1) : NULL;
    for (size_t i = 0; i < count; i++) {
        const double scale =
            (0.7 + 0.6 * random_unit(&t->random)) / stored_deviation / sqrt(columns);
        scales[i] = (float)dtype_round(TENON_DTYPE_FLOAT16, scale);
        if (zeros)
            zeros[i] =
                (uint8_t)(trial_one_in(t, 8) ? random_below(&t->random, levels)
                                             : trial_between(t, levels * 3 / 8, levels * 5 / 8));
    }
    part->scales = scales;
    part->zeros = zeros;
}

/* Stores one random element, and returns its value less its zero. */
static double draw_quantized(trial *t, const tenon_weight_part *part, const palette *colours,
                             uint8_t *row, uint32_t column, size_t tile)
{
    if (part->dtype == TENON_DTYPE_UINT4) {
        const uint32_t code = random_below(&t->random, 16);
        row[column / 2] = (uint8_t)(column % 2 ? row[column / 2] | code << 4 : code);
        return (double)code - (part->zeros ? part->zeros[tile] : 8);
    }
    row[column] = (uint8_t)random_below(&t->random, 256);
    if (part->dtype == TENON_DTYPE_UINT8)
        return (double)row[column] - (part->zeros ? part->zeros[tile] : 128);

    /* Now and then any finite code, so that subnormals, 448 and negative zero all occur. */
    if (!trial_one_in(t, 8) || isnan(dtype_decode(part->dtype, row[column])))
        row[column] = (uint8_t)TRIAL_PICK(t, colours->codes);
    return dtype_decode(part->dtype, row[column]);
}

static void fill_quantized(trial *t, const part_job *job)
{
    const tenon_weight_part *part = job->part;
    const tenon_dtype dtype = t->requirements.model_dtype;
    const uint32_t columns = job->spec->columns;
    const double deviation = part->dtype == TENON_DTYPE_UINT4 ? 6 : 90;
    const palette *colours =
        is_integer(part->dtype) ? NULL : palette_create(t, part->dtype, 0, deviation);
    draw_scales(t, job, deviation);

    const size_t tiles_across = divide_up(columns, part->scale_columns);
    for (uint32_t row = 0; row < part->rows; row++) {
        uint8_t *stored = job->data + row * part->row_bytes;
        for (uint32_t column = 0; column < columns; column++) {
            const size_t tile =
                row / part->scale_rows * tiles_across + column / part->scale_columns;
            const double value = draw_quantized(t, part, colours, stored, column, tile);
            const double scale = part->scales[tile];
            const uint32_t input = part->column_order ? part->column_order[column] : column;
            const reference_matrix *real = job->matrix->real;
            *reference_at(&real[TRACK_EXACT], job->first_row + row, input) = (float)(value * scale);
            *reference_at(&real[TRACK_ROUNDED], job->first_row + row, input) =
                (float)reference_round(dtype, value * reference_round(dtype, scale));
        }
    }
}

static uint32_t bias_count(const test_weight_spec *spec, uint32_t rows)
{
    return spec->role == TENON_ROLE_NORM ? spec->columns : rows;
}

static void fill_bias(trial *t, const part_job *job)
{
    const uint32_t count = bias_count(job->spec, job->part->rows);
    float *bias = trial_alloc(t, count, sizeof *bias);
    for (uint32_t i = 0; i < count; i++) {
        bias[i] = (float)(trial_normal(t) / 2);
        job->matrix->bias[job->first_row + i] =
            (float)reference_round(t->requirements.model_dtype, bias[i]);
    }
    job->part->bias = trial_lend(t, bias, count, sizeof *bias);
}

/* Rows start at odd addresses and have gaps between them, as slices of a mapped file can. */
static const tenon_weight_part *create_part(trial *t, part_job job, uint32_t rows,
                                            const uint32_t *column_order)
{
    static const tenon_dtype float_types[] = {TENON_DTYPE_FLOAT32, TENON_DTYPE_FLOAT16,
                                              TENON_DTYPE_BFLOAT16};
    static const uint32_t gaps[] = {0, 0, 1, 6, 64};
    const test_weight_format *format = &job.spec->format;
    const tenon_dtype dtype = format->dtype ? format->dtype : TRIAL_PICK(t, float_types);
    job.part = trial_alloc(t, 1, sizeof *job.part);
    *job.part = (tenon_weight_part){
        .size = sizeof *job.part,
        .dtype = dtype,
        .rows = rows,
        .row_bytes = packed_row_bytes(dtype, job.spec->columns) + TRIAL_PICK(t, gaps),
        .column_order = column_order,
        .input_scaling = format->input_scaling,
    };
    const bool may_differ = job.first_row && !format->has_one_input_scale;
    if (format->input_scaling == TENON_INPUT_STATIC)
        job.part->input_scale =
            TEST_WEIGHT_INPUT_SCALE * (float)(may_differ ? trial_between(t, 1, 2) : 1);

    const size_t offset = trial_between(t, 0, 3), bytes = offset + rows * job.part->row_bytes;
    uint8_t *memory = memset(trial_alloc(t, bytes, 1), 0xFF, bytes);
    job.data = memory + offset;
    if (is_quantized(format->dtype))
        fill_quantized(t, &job);
    else
        fill_floats(t, &job);
    if (job.spec->has_bias)
        fill_bias(t, &job);
    job.part->data = (uint8_t *)trial_lend(t, memory, bytes, 1) + offset;
    return job.part;
}

static test_matrix create_matrix(trial *t, const test_weight_spec *spec, uint32_t rows)
{
    test_matrix matrix = {0};
    if (spec->has_bias)
        matrix.bias = trial_alloc(t, bias_count(spec, rows), sizeof(float));
    const size_t floats = reference_matrix_floats(rows, spec->columns);
    for (track which = 0; which < TRACK_COUNT; which++) {
        const bool shared = which == TRACK_ROUNDED && !is_quantized(spec->format.dtype);
        float *values =
            shared ? matrix.real[TRACK_EXACT].values : trial_alloc(t, floats, sizeof(float));
        matrix.real[which] = (reference_matrix){rows, spec->columns, values};
    }
    return matrix;
}

test_weight *test_weight_create(trial *t, test_weight_spec spec)
{
    uint32_t part_count = 0, rows = 0;
    while (part_count < TEST_WEIGHT_MAX_PARTS && spec.part_rows[part_count])
        rows += spec.part_rows[part_count++];
    const uint32_t expert_count = larger(spec.expert_count, 1);

    test_weight *weight = trial_alloc(t, 1, sizeof *weight);
    weight->format = spec.format;
    weight->experts = trial_alloc(t, expert_count, sizeof *weight->experts);
    const tenon_weight_part **parts =
        trial_alloc(t, (size_t)expert_count * part_count, sizeof(const tenon_weight_part *));
    for (uint32_t expert = 0; expert < expert_count; expert++) {
        weight->experts[expert] = create_matrix(t, &spec, rows);
        /* Parts that read one input are quantized in one order. */
        const uint32_t *order = spec.format.shuffled ? trial_permutation(t, spec.columns) : NULL;
        part_job job = {.spec = &spec, .matrix = &weight->experts[expert]};
        for (uint32_t i = 0; i < part_count; job.first_row += spec.part_rows[i++])
            parts[expert * part_count + i] = create_part(t, job, spec.part_rows[i], order);
    }

    weight->is_summed = t->rank_count > 1 && split_cuts_columns(spec.split.split);
    const tenon_weight_args args = {
        .size = sizeof args,
        .role = spec.role,
        .columns = spec.columns,
        .part_count = part_count,
        .parts = parts,
        .expert_count = spec.expert_count,
    };
    trial_check(
        t, "gemm.prepare",
        group_prepare(t->backend, t->device, &args, spec.split, &weight->handle, &t->error));
    trial_hold(t, TRIAL_WEIGHT, weight->handle);
    trial_reclaim(t);
    return weight;
}

test_weight *test_norm_create(trial *t, uint32_t width)
{
    return test_weight_create(
        t, (test_weight_spec){.role = TENON_ROLE_NORM, .columns = width, .part_rows = {1}});
}

test_weight *test_layer_norm_create(trial *t, uint32_t width)
{
    return test_weight_create(t, (test_weight_spec){TENON_ROLE_NORM, width, {1}, .has_bias = true});
}

test_weight *test_embedding_create(trial *t)
{
    return test_weight_create(t, (test_weight_spec){TENON_ROLE_EMBEDDING,
                                                    t->shape.hidden_size,
                                                    {t->shape.vocab_size},
                                                    .split = {SPLIT_VOCABULARY, NULL}});
}

test_weight *test_positions_create(trial *t)
{
    return test_weight_create(t, (test_weight_spec){TENON_ROLE_EMBEDDING, t->shape.hidden_size,
                                                    .part_rows = {t->shape.max_length}});
}

void test_weight_describe(trial *t, const test_weight_format *format)
{
    static const char *const scalings[] = {"wide", "static", "per-row", "per-group"};
    if (!is_quantized(format->dtype))
        return;
    char rows[16] = "all", columns[16] = "all";
    if (format->scale_rows != TEST_WEIGHT_WHOLE)
        (void)snprintf(rows, sizeof rows, "%u", format->scale_rows);
    if (format->scale_columns != TEST_WEIGHT_WHOLE)
        (void)snprintf(columns, sizeof columns, "%u", format->scale_columns);
    trial_describe(t, "%s scaled by %s x %s, %s input%s%s", dtype_name(format->dtype), rows,
                   columns, scalings[format->input_scaling], format->has_zeros ? ", zeros" : "",
                   format->shuffled ? ", shuffled columns" : "");
}
