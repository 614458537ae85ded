/* A JSON schema as a grammar. All that the grammar matches is valid. Of the valid documents it
 * matches those that have their properties in the schema's order, and no undeclared ones. */
#ifndef TENON_GRAMMAR_SCHEMA_H
#define TENON_GRAMMAR_SCHEMA_H

#include "text/grammar/grammar.h"

enum {
    SCHEMA_MAX_BYTES = 256 << 10,
};

/* On failure there is nothing to free. */
tenon_status schema_compile(text_span schema, grammar *compiled, tenon_error *error);

#endif
