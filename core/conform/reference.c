#include "conform/reference.h"

#include "base/dtype.h"

#include <math.h>
#include <string.h>

/* To nearest even, heedless of range: the common case of dtype_round, several times as fast. */
static double round_mantissa(double value, int kept_bits)
{
    const uint64_t unit = UINT64_C(1) << (52 - kept_bits);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits + unit / 2 - !(bits & unit)) & ~(unit - 1);
    memcpy(&value, &bits, sizeof value);
    return value;
}

double reference_round(tenon_dtype dtype, double value)
{
    if (dtype == REFERENCE_EXACT)
        return value;
    if (dtype == TENON_DTYPE_FLOAT32)
        return (float)value;
    const bool is_normal_in_16_bits = fabs(value) >= 0x1p-14 && fabs(value) <= 0x1p15;
    if (is_normal_in_16_bits && (dtype == TENON_DTYPE_FLOAT16 || dtype == TENON_DTYPE_BFLOAT16))
        return round_mantissa(value, dtype == TENON_DTYPE_FLOAT16 ? 10 : 7);
    return dtype_round(dtype, value);
}

double reference_store(tenon_dtype dtype, double value)
{
    const bool saturates = dtype_is_fp8(dtype) || dtype == TENON_DTYPE_FLOAT16;
    if (saturates && fabs(value) > dtype_max(dtype))
        return copysign(dtype_max(dtype), value);
    return reference_round(dtype, value);
}

double reference_roundoff(tenon_dtype dtype)
{
    return dtype == REFERENCE_EXACT ? 0 : (dtype_decode(dtype, dtype_encode(dtype, 1) + 1) - 1) / 2;
}

tenon_dtype reference_attention_dtype(tenon_dtype cache_dtype)
{
    return dtype_is_fp8(cache_dtype) ? TENON_DTYPE_FLOAT16 : cache_dtype;
}

/* Rounds a value that never leaves a kernel, which PyTorch holds in float32 whatever the dtype. */
static double inner(tenon_dtype dtype, double value)
{
    return dtype == REFERENCE_EXACT ? value : (float)value;
}

/* ---- Products ---- */

static void add_tile_float64(const float *tile, const double *input, uint32_t count, double *sums)
{
    double running[REFERENCE_TILE];
    memcpy(running, sums, sizeof running);
    for (uint32_t column = 0; column < count; column++, tile += REFERENCE_TILE) {
#pragma GCC unroll 16
        for (int row = 0; row < REFERENCE_TILE; row++)
            running[row] += input[column] * tile[row];
    }
    memcpy(sums, running, sizeof running);
}

static void add_tile_float32(const float *tile, const double *input, uint32_t count, double *sums)
{
    float running[REFERENCE_TILE];
    for (int row = 0; row < REFERENCE_TILE; row++)
        running[row] = (float)sums[row];
    for (uint32_t column = 0; column < count; column++, tile += REFERENCE_TILE) {
#pragma GCC unroll 16
        for (int row = 0; row < REFERENCE_TILE; row++)
            running[row] += (float)input[column] * tile[row];
    }
    for (int row = 0; row < REFERENCE_TILE; row++)
        sums[row] = running[row];
}

/* sums[rows.count] += matrix[rows][columns] * input[columns.count] */
static void add_product(tenon_dtype dtype, const reference_matrix *matrix, reference_range rows,
                        reference_range columns, const double *input, double *sums)
{
    for (uint32_t done = 0, count; done < rows.count; done += count) {
        const uint32_t row = rows.first + done, skipped = row % REFERENCE_TILE;
        count = REFERENCE_TILE - skipped;
        if (count > rows.count - done)
            count = rows.count - done;

        const float *tile = reference_at(matrix, row - skipped, columns.first);
        double tile_sums[REFERENCE_TILE] = {0};
        memcpy(tile_sums + skipped, sums + done, count * sizeof *sums);
        if (dtype == REFERENCE_EXACT)
            add_tile_float64(tile, input, columns.count, tile_sums);
        else
            add_tile_float32(tile, input, columns.count, tile_sums);
        memcpy(sums + done, tile_sums + skipped, count * sizeof *sums);
    }
}

void reference_linear(tenon_dtype dtype, const reference_matrix *weight, const float *bias,
                      const double *input, double *output)
{
    memset(output, 0, weight->rows * sizeof *output);
    add_product(dtype, weight, (reference_range){0, weight->rows},
                (reference_range){0, weight->columns}, input, output);
    for (uint32_t i = 0; i < weight->rows; i++) {
        output[i] = reference_round(dtype, output[i]);
        if (bias)
            output[i] = reference_round(dtype, output[i] + bias[i]);
    }
}

/* ---- Element by element ---- */

static double sigmoid(tenon_dtype dtype, double x)
{
    return 1 / inner(dtype, 1 + inner(dtype, exp(-x)));
}

double reference_sigmoid(tenon_dtype dtype, double x)
{
    return reference_round(dtype, sigmoid(dtype, x));
}

double reference_nonlinearity(tenon_dtype dtype, tenon_nonlinearity kind, double x, double up)
{
    if (kind == TENON_NONLINEARITY_SWIGLU)
        return reference_round(dtype, reference_round(dtype, x * sigmoid(dtype, x)) * up);
    if (kind == TENON_NONLINEARITY_RELU)
        return fmax(x, 0);
    const double curve = kind == TENON_NONLINEARITY_GELU
                             ? erf(x / M_SQRT2)
                             : tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x));
    return reference_round(dtype, x / 2 * inner(dtype, 1 + inner(dtype, curve)));
}

/* 1 / sqrt(mean(row^2) + epsilon) */
static double norm_factor(tenon_dtype dtype, const double *row, uint32_t width, double epsilon)
{
    double squares = 0;
    for (uint32_t i = 0; i < width; i++)
        squares = inner(dtype, squares + row[i] * row[i]);
    return inner(dtype, 1 / sqrt(inner(dtype, squares / width + epsilon)));
}

void reference_norm(tenon_dtype dtype, const reference_matrix *weight, double epsilon, double *row)
{
    const double factor = norm_factor(dtype, row, weight->columns, epsilon);
    for (uint32_t i = 0; i < weight->columns; i++) {
        const double normalized = reference_round(dtype, row[i] * factor);
        row[i] = reference_round(dtype, normalized * *reference_at(weight, 0, i));
    }
}

void reference_layer_norm(tenon_dtype dtype, const reference_matrix *weight, const float *bias,
                          double epsilon, double *row)
{
    const uint32_t width = weight->columns;
    double sum = 0;
    for (uint32_t i = 0; i < width; i++)
        sum = inner(dtype, sum + row[i]);
    for (uint32_t i = 0; i < width; i++)
        row[i] = inner(dtype, row[i] - inner(dtype, sum / width));
    const double factor = norm_factor(dtype, row, width, epsilon);
    for (uint32_t i = 0; i < width; i++) {
        const double scaled = inner(dtype, row[i] * factor) * *reference_at(weight, 0, i);
        row[i] = reference_round(dtype, inner(dtype, scaled) + (bias ? bias[i] : 0));
    }
}

void reference_rotate(tenon_dtype dtype, const tenon_shape *shape, uint32_t position,
                      uint32_t head_count, double *heads)
{
    const size_t head_size = shape->requirements->head_size, half = head_size / 2;
    for (size_t i = 0; i < half; i++) {
        const double angle = inner(dtype, (double)position * shape->rope_frequencies[i]);
        const double cosine = reference_round(dtype, inner(dtype, cos(angle)) * shape->rope_scale);
        const double sine = reference_round(dtype, inner(dtype, sin(angle)) * shape->rope_scale);
        for (size_t head = 0; head < head_count; head++) {
            double *pair = heads + head * head_size + i;
            const double x = pair[0], y = pair[half];
            pair[0] = reference_round(dtype, reference_round(dtype, x * cosine) -
                                                 reference_round(dtype, y * sine));
            pair[half] = reference_round(dtype, reference_round(dtype, y * cosine) +
                                                    reference_round(dtype, x * sine));
        }
    }
}

/* Turns scores into exp(score - largest), and returns their sum. */
static double exponentiate(tenon_dtype dtype, uint32_t count, double *scores)
{
    double largest = -INFINITY, sum = 0;
    for (uint32_t i = 0; i < count; i++)
        largest = scores[i] > largest ? scores[i] : largest;
    for (uint32_t i = 0; i < count; i++) {
        scores[i] = inner(dtype, exp(inner(dtype, scores[i] - largest)));
        sum = inner(dtype, sum + scores[i]);
    }
    return sum;
}

void reference_softmax(tenon_dtype dtype, uint32_t count, double *row)
{
    const double sum = exponentiate(dtype, count, row);
    for (uint32_t i = 0; i < count; i++)
        row[i] = inner(dtype, row[i] / sum);
}

/* ---- Attention ---- */

/* The slots that follow one another in one block, once `done` positions have been passed. */
static reference_range next_slots(const reference_context *context, uint32_t done)
{
    const uint32_t size = context->block_size, position = context->positions.first + done;
    const uint32_t in_block = size - position % size, left = context->positions.count - done;
    return (reference_range){context->blocks[position / size] * size + position % size,
                             in_block < left ? in_block : left};
}

void reference_attend(tenon_dtype dtype, const reference_context *context, double scale,
                      const double *query, double *scratch, double *output)
{
    const reference_range head = {0, context->keys.columns};
    const uint32_t count = context->positions.count;
    tenon_dtype narrow = dtype;
    const tenon_dtype allowed = reference_attention_dtype(context->cache_dtype);
    if (dtype != REFERENCE_EXACT && reference_roundoff(allowed) > reference_roundoff(dtype))
        narrow = allowed;

    double *scaled_query = output, *scores = scratch;
    for (uint32_t i = 0; i < head.count; i++)
        scaled_query[i] = reference_round(narrow, query[i] * scale);
    memset(scores, 0, count * sizeof *scores);
    reference_range slots;
    for (uint32_t done = 0; done < count; done += slots.count) {
        slots = next_slots(context, done);
        add_product(dtype, &context->keys, slots, head, scaled_query, scores + done);
    }

    for (uint32_t i = 0; i < count; i++)
        scores[i] = inner(dtype, scores[i] * context->key_scale);
    const double sum = exponentiate(dtype, count, scores);
    for (uint32_t i = 0; i < count; i++)
        scores[i] = reference_round(narrow, scores[i]);

    memset(output, 0, head.count * sizeof *output);
    for (uint32_t done = 0; done < count; done += slots.count) {
        slots = next_slots(context, done);
        add_product(dtype, &context->values, head, slots, scores + done, output);
    }
    for (uint32_t i = 0; i < head.count; i++)
        output[i] = reference_round(dtype, output[i] * context->value_scale / sum);
}
