/* A small transformer with random weights, called with the hints that a real model gives. */
#ifndef TENON_CONFORM_MODEL_H
#define TENON_CONFORM_MODEL_H

#include "conform/operations.h"

#define TEST_MODEL_LAYERS 2

typedef struct test_layer {
    test_product qkv, out, ffn;
    test_attention attention;
} test_layer;

typedef struct test_model {
    test_cache *cache;
    test_embedding embedding;
    test_activation *residual, *delta, *ffn_delta, *qkv, *attended, *logits;
    test_layer layers[TEST_MODEL_LAYERS];
    test_product head;
    double *logit_error_pool; /* for judge_pool; or NULL */
} test_model;

/* Has the reserved shape, and uses every feature in the trial's requirements. */
test_model *test_model_create(trial *t, uint32_t block_count);

/* A step is: prepare, which ends with step.plan; queue, or a replay; and check. */
void test_model_prepare(trial *t, const test_model *model, test_batch *batch);
void test_model_queue(trial *t, const test_model *model);
void test_model_check(trial *t, const test_model *model, const test_batch *batch);

#endif
