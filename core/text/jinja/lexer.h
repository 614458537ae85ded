/* A template's source as tokens, with Jinja2's trim_blocks and lstrip_blocks on. */
#ifndef TENON_JINJA_LEXER_H
#define TENON_JINJA_LEXER_H

#include "text/jinja/value.h"

typedef enum jinja_token_kind {
    LEXED_END, /* of the source, or of a run that has failed */
    LEXED_DATA,
    LEXED_NAME,
    LEXED_LITERAL,
    LEXED_SYMBOL, /* operators and brackets, and also {{ }} {% %} without their - or + */
} jinja_token_kind;

typedef struct jinja_token {
    jinja_token_kind kind;
    uint32_t line;
    jinja_value value; /* a literal's; for the others, their text */
} jinja_token;

typedef struct jinja_lexer {
    jinja_run *run;
    jinja_text source;
    size_t at;
    uint32_t line;
    const char *tag_end; /* "}}" or "%}" inside a tag, else NULL */
    size_t open_braces;  /* while there are any, "}}" ends no tag */
} jinja_lexer;

/* Copies the source into the run. */
jinja_lexer jinja_lexer_start(jinja_run *run, text_span source);
jinja_token jinja_lexer_next(jinja_lexer *self);

#endif
