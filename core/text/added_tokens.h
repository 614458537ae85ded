/* Added tokens, such as "</s>", which are cut out of the text whole before it is split. */
#ifndef TENON_TEXT_ADDED_TOKENS_H
#define TENON_TEXT_ADDED_TOKENS_H

#include "text/normalizer.h"
#include "text/vocabulary.h"

typedef struct added_token {
    uint32_t id;
    bool special;
    bool normalized;              /* sought after normalizing, in its own normalized spelling */
    bool single_word;             /* only where no letter or digit touches it */
    bool strip_left, strip_right; /* it swallows the white space there */
} added_token;

typedef struct token_trie {
    uint32_t roots[256]; /* by first byte; node 0 means none */
    struct trie_node *nodes;
    size_t count, capacity;
} token_trie;

/* Starts as {0}. */
typedef struct added_tokens {
    vocabulary vocabulary;
    vocabulary sought;  /* the same tokens as they are found in text, and decoded */
    added_token *by_id; /* [vocabulary.size] */
    size_t capacity;
    token_trie raw, normalized;
    bool normalizes_special; /* whether any special token is in the second trie */
} added_tokens;

/* Adding a token again replaces its properties. */
tenon_status added_tokens_add(added_tokens *self, text_span spelling, added_token token,
                              tenon_error *error);
/* Adds the token that a JSON object describes. */
tenon_status added_tokens_read(added_tokens *self, const json_object *entry, uint32_t id,
                               tenon_error *error);
/* Comes after the last addition. */
tenon_status added_tokens_finish(added_tokens *self, const text_normalizer *normalizer,
                                 tenon_error *error);
void added_tokens_free(added_tokens *self);

bool added_tokens_is_special(const added_tokens *self, uint32_t id);

/* Walks a text from left to right, taking the longest token at each place. */
typedef struct added_scan {
    const added_tokens *tokens;
    const token_trie *trie;
    text_span text;
    bool special_as_text;
    const bool *quoted; /* [text.length], or NULL: the bytes that are no part of a special token */
    size_t taken;       /* the end of what has been handed out */
    size_t cursor;      /* where the search goes on */
} added_scan;

/* Returns the next token, or TOKEN_NONE at the end; `before` is the ordinary text up to there. */
uint32_t added_scan_next(added_scan *scan, text_span *before);

#endif
