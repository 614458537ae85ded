/* Recursive descent over Jinja2's grammar: parse_statement.c, parse_expression.c, and their tools.
 */
#ifndef TENON_JINJA_PARSER_H
#define TENON_JINJA_PARSER_H

#include "text/jinja/lexer.h"
#include "text/jinja/syntax.h"

typedef struct jinja_parser {
    jinja_run *run;
    jinja_lexer lexer;
    jinja_token token, lookahead;
    bool in_loop, in_macro;
    /* The first unknown filter or test outside any `if`. As in Jinja2, one inside fails only the
     * chats that reach it. */
    const jinja_node *unknown;
    jinja_node spare; /* stands in for every node once the run has failed */
} jinja_parser;

/* Gathers nodes through their `next`. Starts as {0}. */
typedef struct node_chain {
    jinja_node *first, *last;
    size_t count;
} node_chain;

void node_chain_add(node_chain *chain, jinja_node *node);
/* On the present token's line. Never NULL. */
jinja_node *parser_node(jinja_parser *self, node_kind kind, const jinja_node *subject);
jinja_node *parser_constant(jinja_parser *self, jinja_value value);

/* Returns the token that it leaves behind. */
jinja_token parser_advance(jinja_parser *self);
/* A spelling is that of a symbol or a name. */
bool token_is(jinja_token token, const char *spelling);
bool parser_accept(jinja_parser *self, const char *spelling);
void parser_expect(jinja_parser *self, const char *spelling);
jinja_text parser_expect_name(jinja_parser *self);
/* Fails with "expected `wanted`, but found" the present token. */
void parser_fail(jinja_parser *self, const char *wanted);
/* Whether an item comes before `closing`. Takes the comma before the item, or else `closing`. */
bool parser_has_item(jinja_parser *self, const node_chain *items, const char *closing);

typedef jinja_node *parser_rule(jinja_parser *self);

jinja_node *parse_expression(jinja_parser *self);
/* An expression that leaves an `if` after it alone. */
jinja_node *parse_disjunction(jinja_parser *self);
jinja_node *parse_primary(jinja_parser *self);
/* One `rule`, or a tuple of several between commas. */
jinja_node *parse_tuple(jinja_parser *self, parser_rule *rule);
/* The bar has been taken. */
jinja_node *parse_filter(jinja_parser *self, const jinja_node *subject);

/* The template's statements. */
const jinja_node *parse_template(jinja_run *run, text_span source);

#endif
