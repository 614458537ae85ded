/* The arithmetic of a transformer, one row at a time. With REFERENCE_EXACT it is plain float64.
 * With a model dtype it sums in float32 and rounds wherever PyTorch would in that dtype. */
#ifndef TENON_CONFORM_REFERENCE_H
#define TENON_CONFORM_REFERENCE_H

#include <tenon/backend.h>

#define REFERENCE_EXACT TENON_DTYPE_NONE
#define REFERENCE_TILE 16

/* Stored as [rows / REFERENCE_TILE][columns][REFERENCE_TILE], so that the compiler can work on
 * many rows at once while each row is still summed in order. */
typedef struct reference_matrix {
    uint32_t rows, columns;
    float *values;
} reference_matrix;

typedef struct reference_range {
    uint32_t first, count;
} reference_range;

/* One KV head of a paged cache, as stored, and the part of it that one query sees. */
typedef struct reference_context {
    reference_matrix keys;   /* [slots][head_size] */
    reference_matrix values; /* [head_size][slots] */
    double key_scale, value_scale;
    tenon_dtype cache_dtype;
    uint32_t block_size;
    const uint32_t *blocks;
    reference_range positions;
} reference_context;

static inline size_t reference_matrix_floats(uint32_t rows, uint32_t columns)
{
    return (size_t)(rows + REFERENCE_TILE - 1) / REFERENCE_TILE * REFERENCE_TILE * columns;
}

static inline float *reference_at(const reference_matrix *matrix, uint32_t row, uint32_t column)
{
    const size_t tile = row / REFERENCE_TILE;
    return &matrix
                ->values[(tile * matrix->columns + column) * REFERENCE_TILE + row % REFERENCE_TILE];
}

double reference_round(tenon_dtype dtype, double value);
/* Rounds as a cache does: FP8 and float16 saturate. */
double reference_store(tenon_dtype dtype, double value);
/* The largest relative error of one rounding. */
double reference_roundoff(tenon_dtype dtype);
/* What attention may round queries and probabilities to, beside a cache of this type. */
tenon_dtype reference_attention_dtype(tenon_dtype cache_dtype);

/* `bias` may be NULL. */
void reference_linear(tenon_dtype dtype, const reference_matrix *weight, const float *bias,
                      const double *input, double *output);
/* Only SwiGLU reads `up`. */
double reference_nonlinearity(tenon_dtype dtype, tenon_nonlinearity kind, double x, double up);
double reference_sigmoid(tenon_dtype dtype, double x);

/* These work in place. */
void reference_norm(tenon_dtype dtype, const reference_matrix *weight, double epsilon, double *row);
void reference_layer_norm(tenon_dtype dtype, const reference_matrix *weight, const float *bias,
                          double epsilon, double *row);
void reference_rotate(tenon_dtype dtype, const tenon_shape *shape, uint32_t position,
                      uint32_t head_count, double *heads);
void reference_softmax(tenon_dtype dtype, uint32_t count, double *row);

/* `scratch` holds one number for each position. */
void reference_attend(tenon_dtype dtype, const reference_context *context, double scale,
                      const double *query, double *scratch, double *output);

#endif
