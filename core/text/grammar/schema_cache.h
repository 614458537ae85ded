/* The schemas that were compiled last, found by their text. Any thread may call it. */
#ifndef TENON_GRAMMAR_SCHEMA_CACHE_H
#define TENON_GRAMMAR_SCHEMA_CACHE_H

#include "text/grammar/grammar.h"

enum {
    SCHEMA_CACHE_ENTRIES = 256,
    SCHEMA_CACHE_BYTES = 64 << 20,
};

typedef struct schema_cache schema_cache;

tenon_status schema_cache_create(schema_cache **created, tenon_error *error);
/* Once every grammar has been given back. Takes NULL. */
void schema_cache_destroy(schema_cache *self);

/* As schema_compile. The grammar lasts until it is given back, even if the cache forgets it. */
tenon_status schema_cache_take(schema_cache *self, text_span schema, const grammar **taken,
                               tenon_error *error);
void schema_cache_give_back(const grammar *taken); /* takes NULL */

uint64_t schema_cache_compiled_count(const schema_cache *self);

#endif
