/* Which heads, ffn columns and tokens each rank holds. */
#ifndef TENON_RANKS_SPLIT_H
#define TENON_RANKS_SPLIT_H

#include "base/error.h"

enum {
    SPLIT_MAX_SPANS = 3,
};

typedef enum rank_split {
    SPLIT_NONE,       /* every rank holds all of it */
    SPLIT_QKV,        /* a weight's rows or an activation's columns: Q, K and V, each by heads */
    SPLIT_ATTENDED,   /* columns, by query heads */
    SPLIT_FFN_UP,     /* the rows of each part */
    SPLIT_FFN_DOWN,   /* columns */
    SPLIT_VOCABULARY, /* a weight's rows, or the logits' columns */
} rank_split;

/* The ranks' products with such a weight are summed. */
static inline bool split_cuts_columns(rank_split split)
{
    return split == SPLIT_ATTENDED || split == SPLIT_FFN_DOWN;
}

typedef struct split_span {
    uint32_t first, count;
} split_span;

/* The whole model's sizes. */
typedef struct split_plan {
    uint32_t rank_count;
    uint32_t query_heads, kv_heads, head_size;
    uint32_t ffn_grain; /* an ffn is cut at multiples of this power of two, if it is wide enough */
} split_plan;

/* Whether the heads can be dealt out, and every rank gets some of the narrowest split width. */
bool split_is_possible(const split_plan *plan, uint32_t narrowest);

split_span split_query_heads(const split_plan *plan, uint32_t rank);
/* With fewer KV heads than ranks, neighbours hold the same one. */
split_span split_kv_heads(const split_plan *plan, uint32_t rank);
/* Whether no lower rank has this rank's KV heads. */
bool split_owns_kv_heads(const split_plan *plan, uint32_t rank);

/* A rank's share of `width` rows or columns. Returns the number of spans. */
uint32_t split_spans(const split_plan *plan, rank_split split, uint32_t width, uint32_t rank,
                     split_span spans[SPLIT_MAX_SPANS]);
/* Their total. */
uint32_t split_width(const split_plan *plan, rank_split split, uint32_t width, uint32_t rank);
/* No rank's share of an ffn or a vocabulary of at most `width` exceeds this. */
uint32_t split_widest(const split_plan *plan, rank_split split, uint32_t width);

#endif
