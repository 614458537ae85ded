/* The regular expressions of tokenizer.json, which are written for Oniguruma, run by PCRE2. */
#ifndef TENON_TEXT_PATTERN_H
#define TENON_TEXT_PATTERN_H

#include "text/buffer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Starts as {0}, and is to be freed even if compiling fails. Threads may share it. */
typedef struct pattern {
    pcre2_code *code;
    pcre2_match_context *limits;
} pattern;

tenon_status pattern_compile(pattern *self, text_span source, bool is_literal, tenon_error *error);
void pattern_free(pattern *self);

typedef struct pattern_match {
    size_t start, end;
} pattern_match;

/* Finds the first match, not empty, at or after `from` in valid UTF-8. With none, `match` is empty
 * and at the text's end. `scratch` is the calling thread's own. */
tenon_status pattern_find(const pattern *self, text_span text, size_t from,
                          pcre2_match_data *scratch, pattern_match *match, tenon_error *error);

#endif
