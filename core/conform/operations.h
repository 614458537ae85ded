/* The forward calls. Each can be queued on the plugin, and worked out by the reference. */
#ifndef TENON_CONFORM_OPERATIONS_H
#define TENON_CONFORM_OPERATIONS_H

#include "conform/activation.h"
#include "conform/cache.h"
#include "conform/weight.h"

/* Large enough that leaving it out shows. */
#define TEST_NORM_EPSILON 0.03F

/* One token.embed. */
typedef struct test_embedding {
    const test_weight *table, *positions;
    test_activation *output;
} test_embedding;

/* One gemm.linear or, with `down`, one gemm.ffn. */
typedef struct test_product {
    test_activation *input, *addend, *output;
    const test_weight *norm, *weight, *down;
    bool centered;
    tenon_nonlinearity nonlinearity;
    tenon_rows rows;
    tenon_consumer consumer;
    const test_weight *next_weight;

    const test_weight *router;
    uint32_t experts_per_row;
    bool renormalize;
    const test_weight *shared_gate_up, *shared_down, *shared_gate;

    uint32_t rank; /* whose part of a sum the reference is working out */
} test_product;

/* One cache.write, and the attention.run after it. */
typedef struct test_attention {
    test_cache *cache;
    uint32_t layer;
    test_activation *qkv, *output;
    const test_weight *query_norm, *key_norm;
    float scale;
    bool windowed;
    tenon_consumer consumer;
    const test_weight *next_weight;
} test_attention;

/* What an ffn is made of. Its other sizes are the reserved shape's. */
typedef struct test_ffn_spec {
    tenon_nonlinearity nonlinearity;
    bool has_bias, renormalize, has_shared_expert;
    test_weight_format format;
} test_ffn_spec;

/* These give a product its weights. The ffn is routed if the shape has experts. */
void test_product_add_ffn(trial *t, test_product *product, test_ffn_spec spec);
/* A layer norm if the trial's requirements have that feature. */
void test_product_add_norm(trial *t, test_product *product);

uint32_t query_width(const trial *t);
uint32_t kv_width(const trial *t);

void queue_embed(trial *t, const test_embedding *embedding);
void queue_product(trial *t, const test_product *product);
void queue_write(trial *t, const test_attention *attention);
void queue_attention(trial *t, const test_attention *attention);

/* The batch's tokens must be real ones by now, not slots. */
expected expect_embed(trial *t, const test_embedding *embedding, const test_batch *batch);
expected expect_sum(trial *t, const expected *a, const expected *b);
/* `input` has had its addend added. Every row gets a result, whatever product->rows says. */
expected expect_product(trial *t, const test_product *product, const expected *input);
/* Normalises one row in place, if the product has a norm. */
void expect_operand_row(const trial *t, const test_product *product, track which, double *row);
/* Judges what the write stored, in a cache that has been fetched since. */
void accept_write(trial *t, const test_attention *attention, const test_batch *batch,
                  const expected *qkv);
/* Reads the accepted cache, so a key that rightly rounded the other way adds no error here. */
expected expect_attention(trial *t, const test_attention *attention, const test_batch *batch,
                          const expected *qkv);

#endif
