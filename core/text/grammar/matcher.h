/* Follows one completion through a grammar, and says which tokens may come next. */
#ifndef TENON_GRAMMAR_MATCHER_H
#define TENON_GRAMMAR_MATCHER_H

#include "text/grammar/grammar.h"
#include "text/grammar/token_index.h"

typedef struct matcher matcher;

/* All of these must outlive the matcher. */
typedef struct matcher_args {
    const grammar *grammar;
    const token_index *tokens;
    const int32_t *end_tokens; /* allowed exactly where the text so far is a match */
    uint32_t end_token_count;
} matcher_args;

tenon_status matcher_create(const matcher_args *args, matcher **created, tenon_error *error);
void matcher_destroy(matcher *self); /* takes NULL */

/* As tenon_sampling.allowed wants it. It lasts until the next call. */
const uint32_t *matcher_mask(matcher *self);
void matcher_accept(matcher *self, uint32_t token);
/* Whether the text is a match that no token can extend. */
bool matcher_is_done(const matcher *self);
/* Fails once the masks have become empty for want of memory, or for an ambiguous grammar. */
tenon_status matcher_check(const matcher *self, tenon_error *error);

#endif
