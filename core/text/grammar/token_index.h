/* A vocabulary, arranged for finding all the tokens that a grammar allows. Never changes. */
#ifndef TENON_GRAMMAR_TOKEN_INDEX_H
#define TENON_GRAMMAR_TOKEN_INDEX_H

#include "text/tokenizer.h"

/* The nodes of a trie stand in depth-first order. */
typedef struct token_node {
    uint32_t token; /* that ends here, or TOKEN_NONE */
    uint32_t after; /* the first node that is not below this one */
    uint16_t depth; /* the bytes before this one */
    uint8_t byte;
} token_node;

typedef struct token_tree {
    token_node *nodes;
    size_t count, capacity;
} token_tree;

enum {
    TOKEN_INDEX_MAX_BYTES = 1024, /* of a token; a longer one is never allowed */
};

/* Most tokens are plain: a few whole characters that JSON need not escape. Within a string they are
 * all allowed at once, so only the others have to be tried. Special tokens are in neither tree. */
typedef struct token_index {
    const tokenizer *tokenizer;
    size_t mask_words;
    uint32_t *plain_mask;
    token_tree plain, others;
} token_index;

/* `vocab_size` is the model's. The index is to be freed even on failure. */
tenon_status token_index_build(token_index *self, const tokenizer *source, uint32_t vocab_size,
                               tenon_error *error);
void token_index_free(token_index *self);

#endif
