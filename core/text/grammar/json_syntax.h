/* The pieces of JSON's syntax, added to a grammar. Each takes what follows it, as `next`. */
#ifndef TENON_GRAMMAR_JSON_SYNTAX_H
#define TENON_GRAMMAR_JSON_SYNTAX_H

#include "base/json.h"
#include "text/grammar/grammar.h"

#define SYNTAX_UNBOUNDED UINT32_MAX

typedef struct json_syntax {
    grammar_builder *builder;
    grammar_place gap, character; /* rules */
} json_syntax;

json_syntax syntax_begin(grammar_builder *builder);

/* Nothing, one space, or a new line with some indentation: a model cannot idle in white space. */
grammar_place syntax_gap(const json_syntax *self, grammar_place next);
/* An opening bracket or a comma, and the gap after it. */
grammar_place syntax_before_item(const json_syntax *self, const char *mark, grammar_place next);
grammar_place syntax_colon(const json_syntax *self, grammar_place next);

grammar_place syntax_number(const json_syntax *self, bool is_integer, grammar_place next);
/* The bounds count characters. */
grammar_place syntax_string(const json_syntax *self, uint32_t least, uint32_t most,
                            grammar_place next);
/* Exactly this value, without white space. NULL is null. */
grammar_place syntax_constant(const json_syntax *self, json_object *value, grammar_place next);

#endif
