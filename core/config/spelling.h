/* Names as people type them, and the nearest known name to a mistyped one. */
#ifndef TENON_CONFIG_SPELLING_H
#define TENON_CONFIG_SPELLING_H

#include "base/error.h"

/* Start with {.typed = text}, and offer each known name. */
typedef struct spelling {
    const char *typed;
    const char *nearest; /* NULL until a name is near enough to be meant */
    size_t distance;
} spelling;

/* Ignores case, and takes a hyphen for an underscore. */
bool spelling_equal(const char *left, const char *right);

void spelling_offer(spelling *search, const char *name);
/* Adds "; did you mean NAME?" to the sentence, if there is such a name. */
bool spelling_suggest(const spelling *search, tenon_error *error);

#endif
