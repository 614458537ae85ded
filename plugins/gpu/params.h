/* What the host tells the kernels, in C that both compile. Each kernel takes one of these structs
 * by value. Pointers are the device's. "Halves" are values of the model's dtype, 16 bits each. */
#ifndef TENON_GPU_PARAMS_H
#define TENON_GPU_PARAMS_H

#include <tenon/backend.h>

enum {
    VECTOR_HALVES = 8, /* 16 bytes; every row of halves is padded with zeros to a multiple */
    PAGE_TOKENS = 16,  /* a cache block is one or more pages */
    SAMPLE_THREADS = 1024,
    /* A slot's history of one token: this bit for the prompt, below it a saturating count. */
    HISTORY_IN_PROMPT = 0x8000,
};

#define NO_INDEX UINT32_MAX

/* ---- A step, as planned on the host ---- */

typedef struct step_row {
    int32_t token; /* as in tenon_batch */
    uint32_t position;
    uint32_t page; /* NO_INDEX for padding */
} step_row;

/* An equal share of all the pages that the step's decodes read. */
typedef struct decode_lane {
    uint32_t first_page, page_count; /* in the step's page list */
    uint32_t first_segment, segment_count;
} decode_lane;

/* The pages of one sequence within one lane. */
typedef struct decode_segment {
    uint32_t row, page_count;
    uint32_t position;        /* the row's */
    uint32_t partial;         /* where the result waits to be merged; NO_INDEX if it is whole */
    uint8_t skipped, present; /* tokens before the first page's window; tokens in the last page */
    bool is_last;             /* it ends with the row's own token */
} decode_segment;

/* A sequence that spans lanes. */
typedef struct decode_split {
    uint32_t row, first_partial;
    uint32_t partial_count; /* 0 for an unused entry */
} decode_split;

/* One block's worth of a prefill chunk's queries, which are numbered token * group + head. */
typedef struct prefill_item {
    uint32_t first_query, query_end;
    uint32_t first_row, first_position; /* of the chunk */
    uint32_t first_page;                /* the sequence's, in the step's page list */
} prefill_item;

/* ---- The cache and attention ---- */

/* One layer: [page][kv_heads][K, V] tiles of PAGE_TOKENS rows, each in an order that is the
 * kernels' own affair. */
typedef struct cache_layer {
    uint8_t *tiles;
    const float *scales; /* [K, V][kv_heads] */
    uint32_t kv_heads;
} cache_layer;

typedef struct write_params {
    cache_layer cache;
    const step_row *rows;
    const uint16_t *qkv;
    const uint16_t *query_norm, *key_norm;
    const float *key_offsets;        /* [kv_heads][head_size]; or NULL */
    uint32_t *maxima;                /* [K, V][kv_heads] float bits, which order as integers */
    unsigned long long *saturations; /* [K, V][kv_heads] */
    uint32_t query_heads, head_size;
    float rope_scale, norm_epsilon;
    tenon_dtype dtype, cache_dtype;

    /* For a plugin whose write computes its angles, and prepares the queries too. */
    const float *frequencies;
    uint16_t *queries; /* [rows][query_heads][head_size], in the type that attention computes in */
} write_params;

typedef struct attention_params {
    cache_layer cache;
    const uint32_t *pages;
    const uint16_t *queries; /* as in write_params */
    uint16_t *output;
    uint32_t query_heads;
    float scale;
    tenon_dtype dtype;

    const decode_lane *lanes;
    const decode_segment *segments;
    const decode_split *splits;
    uint32_t lane_count;
    float *partials;     /* [partial][query_heads][head_size], normalised */
    float *partial_sums; /* [partial][query_heads]: log2 of the softmax denominator */

    const prefill_item *items; /* in the order in which to start them */
    const uint32_t *item_count;
    uint32_t window; /* UINT32_MAX for none */
} attention_params;

typedef struct block_move_params {
    uint8_t *pool;
    uint8_t *portable;                 /* export and import */
    const uint32_t *blocks, *targets;  /* targets: copy */
    uint64_t layer_bytes, block_bytes; /* block_bytes: within one layer */
    uint32_t layer_count, kv_heads, block_size, head_size, row_bytes;
    bool is_import;
} block_move_params;

/* ---- Rows of activations ---- */

typedef struct convert_params {
    const void *source; /* [rows][columns] */
    void *target;
    tenon_dtype source_dtype, target_dtype;
    uint32_t columns, target_stride;
    /* Source row r lands in row i = first_row + r, or with a period in i / 8 * period + i % 8. */
    uint32_t first_row, period;
} convert_params;

typedef struct embed_params {
    const step_row *rows;
    const int32_t *last_tokens; /* [slots] */
    const uint16_t *table;
    const uint16_t *positions; /* or NULL */
    uint16_t *output;
    uint32_t stride;
    uint32_t first_token, token_count; /* of the table; other tokens give zeros */
    tenon_dtype dtype;
} embed_params;

/* ---- Sampling ---- */

/* A tenon_sampling whose pointers are the device's. */
typedef struct sample_params {
    const tenon_sampling *rows;
    const float *logits;
    float *adjusted;      /* [blocks][stride] */
    uint16_t *histories;  /* [slots][vocab_size] */
    int32_t *last_tokens; /* [slots] */
    tenon_sample *samples;
    uint32_t count, vocab_size, stride;
} sample_params;

#endif
