/* Random weights in every canonical format, with the real values that they stand for. */
#ifndef TENON_CONFORM_WEIGHT_H
#define TENON_CONFORM_WEIGHT_H

#include "conform/expected.h"

#define TEST_WEIGHT_MAX_PARTS 3
#define TEST_WEIGHT_WHOLE UINT32_MAX
/* The static input scale of a first part. Later parts have it or twice it. */
#define TEST_WEIGHT_INPUT_SCALE 0.09375F

typedef struct test_weight_format {
    tenon_dtype dtype;                  /* none: a float type at random */
    uint32_t scale_rows, scale_columns; /* or TEST_WEIGHT_WHOLE */
    tenon_input_scaling input_scaling;
    bool has_zeros, shuffled;
    bool has_one_input_scale; /* for all parts, so that a plugin may multiply them as one */
} test_weight_format;

typedef struct test_weight_spec {
    tenon_weight_role role;
    uint32_t columns;
    uint32_t part_rows[TEST_WEIGHT_MAX_PARTS]; /* zero ends the list */
    uint32_t expert_count;
    bool has_bias;
    test_weight_format format;
    weight_split split;
} test_weight_spec;

/* One expert's parts, stacked. PyTorch would round dequantized values, so the tracks may differ. */
typedef struct test_matrix {
    reference_matrix real[TRACK_COUNT];
    float *bias; /* or NULL */
} test_matrix;

typedef struct test_weight {
    tenon_weight *handle;
    test_weight_format format;
    bool is_summed;       /* ranks share its columns */
    test_matrix *experts; /* a dense weight has one */
} test_weight;

/* A product with it keeps the size of its input. */
test_weight *test_weight_create(trial *t, test_weight_spec spec);
test_weight *test_norm_create(trial *t, uint32_t width);
test_weight *test_layer_norm_create(trial *t, uint32_t width);
test_weight *test_embedding_create(trial *t);
test_weight *test_positions_create(trial *t);
void test_weight_describe(trial *t, const test_weight_format *format);

static inline const tenon_weight *test_weight_handle(const test_weight *weight)
{
    return weight ? weight->handle : NULL;
}

#endif
