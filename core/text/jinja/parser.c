#include "text/jinja/parser.h"

void node_chain_add(node_chain *chain, jinja_node *node)
{
    if (chain->last)
        chain->last->next = node;
    else
        chain->first = node;
    chain->last = node;
    chain->count++;
}

jinja_node *parser_node(jinja_parser *self, node_kind kind, const jinja_node *subject)
{
    jinja_node *node = jinja_allocate(self->run, sizeof *node);
    if (!node)
        node = &self->spare;
    *node = (jinja_node){.kind = kind, .line = self->token.line, .subject = subject};
    return node;
}

jinja_node *parser_constant(jinja_parser *self, jinja_value value)
{
    jinja_node *node = parser_node(self, NODE_CONSTANT, NULL);
    node->value = value;
    return node;
}

jinja_token parser_advance(jinja_parser *self)
{
    const jinja_token passed = self->token;
    self->token = self->lookahead;
    self->lookahead = jinja_lexer_next(&self->lexer);
    self->run->line = self->token.line;
    return passed;
}

bool token_is(jinja_token token, const char *spelling)
{
    return (token.kind == LEXED_SYMBOL || token.kind == LEXED_NAME) &&
           jinja_text_is(token.value.text, spelling);
}

bool parser_accept(jinja_parser *self, const char *spelling)
{
    if (!token_is(self->token, spelling))
        return false;
    parser_advance(self);
    return true;
}

void parser_fail(jinja_parser *self, const char *wanted)
{
    const jinja_token found = self->token;
    if (found.kind == LEXED_END || found.kind == LEXED_LITERAL)
        jinja_fail(self->run, "expected %s, but found %s", wanted,
                   found.kind == LEXED_END ? "the end" : jinja_kind_name(found.value));
    else
        jinja_fail(self->run, "expected %s, but found '%.*s'", wanted,
                   JINJA_SHOW(found.value.text));
}

void parser_expect(jinja_parser *self, const char *spelling)
{
    if (parser_accept(self, spelling))
        return;
    char quoted[32];
    (void)snprintf(quoted, sizeof quoted, "'%s'", spelling);
    parser_fail(self, quoted);
}

jinja_text parser_expect_name(jinja_parser *self)
{
    if (self->token.kind == LEXED_NAME)
        return parser_advance(self).value.text;
    parser_fail(self, "a name");
    return (jinja_text){0};
}

bool parser_has_item(jinja_parser *self, const node_chain *items, const char *closing)
{
    const bool is_separated = items->count == 0 || parser_accept(self, ",");
    if (is_separated && !token_is(self->token, closing))
        return self->run->status == TENON_OK;
    parser_expect(self, closing);
    return false;
}

jinja_value jinja_refuse_unknown(jinja_run *run, const jinja_node *node)
{
    run->line = node->line;
    return jinja_refuse(run, "the %s '%.*s'", node->kind == NODE_TEST ? "test" : "filter",
                        JINJA_SHOW(node->name));
}
