/* Turns a batch into the lists that the kernels follow. Plain arithmetic: it needs no GPU. */
#ifndef TENON_GPU_PLAN_H
#define TENON_GPU_PLAN_H

#include "params.h"

/* A layer attends to everything, or through the window. */
enum {
    VIEW_FULL,
    VIEW_WINDOWED,
    VIEW_COUNT
};

typedef struct plan_limits {
    uint32_t max_rows, max_sequences, max_outputs, max_length;
    uint32_t vocab_size, slot_count;
    uint32_t block_size, window;
    uint32_t group; /* query heads for each KV head */
    uint32_t lane_count, prefill_queries;
    uint32_t prefill_run_tokens; /* whose keys and values stay in L2 together; 0 for no limit */
} plan_limits;

/* The sizes that a step's launches depend on, and with them its graph. */
typedef struct plan_size {
    uint32_t rows, outputs; /* padded */
    bool has_decodes, has_prefills;
} plan_size;

/* Places within one buffer. They depend on the padded rows alone, so graphs may record them. */
typedef struct plan_lists {
    uint32_t *item_count;
    step_row *rows;
    uint32_t *output_rows;
    prefill_item *items;
    struct {
        decode_lane *lanes;
        decode_segment *segments;
        decode_split *splits;
    } views[VIEW_COUNT];
    uint32_t *pages;
} plan_lists;

typedef struct plan_summary {
    plan_size size;
    size_t bytes;         /* at most */
    uint32_t block_bound; /* one more than the highest block; set by plan_write */
} plan_summary;

size_t plan_most_bytes(const plan_limits *limits);
plan_lists plan_locate(const plan_limits *limits, uint32_t padded_rows, uint8_t *buffer);
uint64_t plan_key(const plan_size *size);

/* Checks the batch against the limits. */
tenon_status plan_measure(const plan_limits *limits, const tenon_batch *batch,
                          plan_summary *summary, tenon_error *error);
__attribute__((nonnull)) void plan_write(const plan_limits *limits, const tenon_batch *batch,
                                         plan_summary *summary, uint8_t *buffer);

#endif
