/* The forward calls. Each can be queued on the plugin, and worked out by the reference. */
#ifndef TENON_CONFORM_OPERATIONS_H
#define TENON_CONFORM_OPERATIONS_H

#include "conform/activation.h"
#include "conform/cache.h"
#include "conform/weight.h"

/* Large enough that leaving it out shows. */
#define TEST_NORM_EPSILON 0.03F

/* One gemm.linear or, with `down`, one gemm.ffn. */
typedef struct test_product {
    test_activation *input, *addend, *output;
    const test_weight *norm, *weight, *down;
    tenon_rows rows;
    tenon_consumer consumer;
    const test_weight *next_weight;

    const test_weight *router;
    uint32_t experts_per_row;
    bool renormalize;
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

uint32_t query_width(const trial *t);
uint32_t kv_width(const trial *t);

void queue_embed(trial *t, const test_weight *table, test_activation *output);
void queue_product(trial *t, const test_product *product);
void queue_write(trial *t, const test_attention *attention);
void queue_attention(trial *t, const test_attention *attention);

expected expect_embed(trial *t, const test_weight *table, const int32_t *tokens, uint32_t rows);
expected expect_sum(trial *t, const expected *a, const expected *b);
/* `input` has had its addend added. Every row gets a result, whatever product->rows says. */
expected expect_product(trial *t, const test_product *product, const expected *input);
/* Judges what the write stored, in a cache that has been fetched since. */
void accept_write(trial *t, const test_attention *attention, const test_batch *batch,
                  const expected *qkv);
/* Reads the accepted cache, so a key that rightly rounded the other way adds no error here. */
expected expect_attention(trial *t, const test_attention *attention, const test_batch *batch,
                          const expected *qkv);

#endif
