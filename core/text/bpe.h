/* Byte-pair encoding: a word starts as characters, and neighbours merge in order of rank. */
#ifndef TENON_TEXT_BPE_H
#define TENON_TEXT_BPE_H

#include "text/byte_level.h"
#include "text/merge_queue.h"
#include "text/vocabulary.h"

typedef struct bpe_merge {
    uint32_t left, right; /* `left` is TOKEN_NONE in a free slot */
    uint32_t rank, merged;
} bpe_merge;

typedef struct bpe_model {
    vocabulary vocabulary;
    bpe_merge *merges; /* open addressing, by pair */
    size_t merge_mask;
    uint32_t character_ids[BYTE_LEVEL_CODE_END]; /* spares the commonest look-ups */
    uint32_t byte_ids[256];                      /* of "<0x00>" and so on, with byte fallback */
    uint32_t unknown_id;                         /* or TOKEN_NONE */
    bool fuse_unknown;
    bool ignore_merges; /* a word that is in the vocabulary is not built from merges */
} bpe_model;

/* A model starts as {0}. Fill its vocabulary, then call these in order; free it even on failure. */
tenon_status bpe_reserve_merges(bpe_model *self, size_t most, tenon_error *error);
/* Joins the first `cut` bytes to the rest. False unless both parts and the whole are tokens. */
bool bpe_add_merge(bpe_model *self, text_span joined, size_t cut, uint32_t rank);
void bpe_finish(bpe_model *self, bool byte_fallback);
void bpe_free(bpe_model *self);

/* Memory that one thread reuses from word to word. Starts as {0}. */
typedef struct bpe_scratch {
    struct bpe_symbol *symbols;
    size_t symbol_capacity;
    merge_queue queue;
} bpe_scratch;

void bpe_scratch_free(bpe_scratch *scratch);

/* Appends the word's tokens, in O(n log n): SentencePiece treats a whole text as one word. */
tenon_status bpe_encode(const bpe_model *self, text_span word, bpe_scratch *scratch,
                        token_list *tokens, tenon_error *error);

#endif
