/* From the rules that bind tightest to those that bind least. */
#include "text/jinja/parser.h"

/* Every rule that can reach itself does so through here. */
static jinja_node *nested(jinja_parser *self, parser_rule *rule)
{
    if (!jinja_enter(self->run))
        return &self->spare;
    jinja_node *node = rule(self);
    jinja_leave(self->run);
    return node;
}

static jinja_node *parse_name(jinja_parser *self)
{
    if (parser_accept(self, "true") || parser_accept(self, "True"))
        return parser_constant(self, jinja_boolean(true));
    if (parser_accept(self, "false") || parser_accept(self, "False"))
        return parser_constant(self, jinja_boolean(false));
    if (parser_accept(self, "none") || parser_accept(self, "None"))
        return parser_constant(self, JINJA_NONE_VALUE);
    if (self->in_macro && (token_is(self->token, "varargs") || token_is(self->token, "kwargs")))
        jinja_refuse(self->run, "a macro's '%.*s'", JINJA_SHOW(self->token.value.text));
    jinja_node *node = parser_node(self, NODE_VARIABLE, NULL);
    node->name = parser_expect_name(self);
    return node;
}

static bool is_string(jinja_token token)
{
    return token.kind == LEXED_LITERAL && token.value.kind == JINJA_STRING;
}

/* Strings that follow each other are one. */
static jinja_node *parse_literal(jinja_parser *self)
{
    if (!is_string(self->token))
        return parser_constant(self, parser_advance(self).value);
    jinja_text text = {0};
    while (is_string(self->token))
        jinja_append(self->run, &text, parser_advance(self).value.text);
    return parser_constant(self, jinja_string(jinja_borrow(self->run, jinja_span(text), false)));
}

static jinja_node *parse_collection(jinja_parser *self, node_kind kind, const char *closing)
{
    jinja_node *node = parser_node(self, kind, NULL);
    node_chain items = {0};
    while (parser_has_item(self, &items, closing)) {
        node_chain_add(&items, parse_expression(self));
        if (kind == NODE_DICT) {
            parser_expect(self, ":");
            node_chain_add(&items, parse_expression(self));
        }
    }
    node->items = items.first;
    return node;
}

jinja_node *parse_primary(jinja_parser *self)
{
    if (self->token.kind == LEXED_NAME)
        return parse_name(self);
    if (self->token.kind == LEXED_LITERAL)
        return parse_literal(self);
    if (parser_accept(self, "["))
        return parse_collection(self, NODE_LIST, "]");
    if (parser_accept(self, "{"))
        return parse_collection(self, NODE_DICT, "}");
    if (!parser_accept(self, "(")) {
        parser_fail(self, "an expression");
        return &self->spare;
    }
    jinja_node *node = token_is(self->token, ")") ? parser_node(self, NODE_TUPLE, NULL)
                                                  : parse_tuple(self, parse_expression);
    parser_expect(self, ")");
    return node;
}

/* The opening parenthesis has been taken. */
static const jinja_node *parse_arguments(jinja_parser *self)
{
    node_chain arguments = {0};
    while (parser_has_item(self, &arguments, ")")) {
        if (token_is(self->token, "*") || token_is(self->token, "**"))
            jinja_refuse(self->run, "unpacking arguments with *");
        if (arguments.count == JINJA_MAX_ARGUMENTS)
            jinja_refuse(self->run, "a call with more than %d arguments", JINJA_MAX_ARGUMENTS);
        jinja_node *argument = parser_node(self, NODE_ARGUMENT, NULL);
        if (token_is(self->lookahead, "=")) {
            argument->name = parser_expect_name(self);
            parser_advance(self);
        } else if (arguments.last && arguments.last->name.length) {
            parser_fail(self, "a named argument");
        }
        argument->operand = parse_expression(self);
        node_chain_add(&arguments, argument);
    }
    return arguments.first;
}

static jinja_node *parse_call(jinja_parser *self, const jinja_node *subject)
{
    jinja_node *node = parser_node(self, NODE_CALL, subject);
    node->items = parse_arguments(self);
    return node;
}

static jinja_node *parse_slice_bound(jinja_parser *self)
{
    if (token_is(self->token, ":") || token_is(self->token, "]"))
        return parser_constant(self, JINJA_NONE_VALUE);
    return parse_expression(self);
}

static jinja_node *parse_subscript(jinja_parser *self, const jinja_node *subject)
{
    jinja_node *node = parser_node(self, NODE_ITEM, subject);
    jinja_node *first =
        token_is(self->token, ":") ? parse_slice_bound(self) : parse_expression(self);
    if (parser_accept(self, ":")) {
        node_chain bounds = {0};
        node_chain_add(&bounds, first);
        node_chain_add(&bounds, parse_slice_bound(self));
        parser_accept(self, ":");
        node_chain_add(&bounds, parse_slice_bound(self));
        node->kind = NODE_SLICE;
        node->items = first;
    } else {
        node->operand = first;
    }
    parser_expect(self, "]");
    return node;
}

static jinja_node *parse_attribute(jinja_parser *self, const jinja_node *subject)
{
    const bool is_index = self->token.value.kind == JINJA_INTEGER;
    jinja_node *node = parser_node(self, is_index ? NODE_ITEM : NODE_ATTRIBUTE, subject);
    if (is_index)
        node->operand = parse_literal(self);
    else
        node->name = parser_expect_name(self);
    return node;
}

static jinja_node *parse_postfix(jinja_parser *self)
{
    for (jinja_node *node = parse_primary(self);;)
        if (parser_accept(self, "."))
            node = parse_attribute(self, node);
        else if (parser_accept(self, "["))
            node = parse_subscript(self, node);
        else if (parser_accept(self, "("))
            node = parse_call(self, node);
        else
            return node;
}

static jinja_node *parse_signed(jinja_parser *self)
{
    const bool is_negative = parser_accept(self, "-");
    if (!is_negative && !parser_accept(self, "+"))
        return parse_postfix(self);
    jinja_node *node = parser_node(self, NODE_SIGN, nested(self, parse_signed));
    node->value = jinja_integer(is_negative ? -1 : 1);
    return node;
}

static jinja_node *parse_builtin(jinja_parser *self, node_kind kind, const jinja_node *subject)
{
    jinja_node *node = parser_node(self, kind, subject);
    node->name = parser_expect_name(self);
    node->builtin = kind == NODE_FILTER ? jinja_find_filter(self->run, node->name)
                                        : jinja_find_builtin(self->run, jinja_tests, node->name);
    if (!node->builtin && !self->unknown)
        self->unknown = node;
    return node;
}

jinja_node *parse_filter(jinja_parser *self, const jinja_node *subject)
{
    jinja_node *node = parse_builtin(self, NODE_FILTER, subject);
    if (parser_accept(self, "("))
        node->items = parse_arguments(self);
    return node;
}

/* A test's one argument needs no parentheses. */
static bool begins_bare_argument(jinja_token token)
{
    if (token.kind == LEXED_NAME)
        return !token_is(token, "else") && !token_is(token, "or") && !token_is(token, "and");
    return token.kind == LEXED_LITERAL || token_is(token, "[") || token_is(token, "{");
}

static jinja_node *parse_test(jinja_parser *self, const jinja_node *subject)
{
    const bool is_negated = parser_accept(self, "not");
    jinja_node *node = parse_builtin(self, NODE_TEST, subject);
    if (parser_accept(self, "(")) {
        node->items = parse_arguments(self);
    } else if (begins_bare_argument(self->token)) {
        jinja_node *argument = parser_node(self, NODE_ARGUMENT, NULL);
        argument->operand = parse_postfix(self);
        node->items = argument;
    }
    return is_negated ? parser_node(self, NODE_NOT, node) : node;
}

static jinja_node *parse_filtered(jinja_parser *self)
{
    for (jinja_node *node = parse_signed(self);;)
        if (parser_accept(self, "|"))
            node = parse_filter(self, node);
        else if (parser_accept(self, "is"))
            node = parse_test(self, node);
        else
            return node;
}

/* All operators group from the left, even **. */
static jinja_node *parse_arithmetic(jinja_parser *self, int least_precedence)
{
    static const int precedences[] = {
        [JINJA_ADD] = 1,    [JINJA_SUBTRACT] = 1,     [JINJA_CONCATENATE] = 2, [JINJA_MULTIPLY] = 3,
        [JINJA_DIVIDE] = 3, [JINJA_FLOOR_DIVIDE] = 3, [JINJA_MODULO] = 3,      [JINJA_POWER] = 4,
    };
    for (jinja_node *node = parse_filtered(self);;) {
        jinja_operator operation = 0;
        while (operation < ARRAY_LENGTH(precedences) &&
               !token_is(self->token, jinja_operator_symbol(operation)))
            operation++;
        if (operation == ARRAY_LENGTH(precedences) || precedences[operation] < least_precedence)
            return node;
        node = parser_node(self, NODE_ARITHMETIC, node);
        node->operation = operation;
        parser_advance(self);
        node->operand = parse_arithmetic(self, precedences[operation] + 1);
    }
}

static bool accept_relation(jinja_parser *self, jinja_relation *relation)
{
    static const char *const symbols[] = {
        [JINJA_EQUAL] = "==",  [JINJA_NOT_EQUAL] = "!=",        [JINJA_LESS] = "<",
        [JINJA_GREATER] = ">", [JINJA_GREATER_OR_EQUAL] = ">=", [JINJA_LESS_OR_EQUAL] = "<=",
        [JINJA_IN] = "in",
    };
    for (*relation = 0; *relation < ARRAY_LENGTH(symbols); ++*relation)
        if (parser_accept(self, symbols[*relation]))
            return true;
    *relation = JINJA_NOT_IN;
    return token_is(self->lookahead, "in") && parser_accept(self, "not") &&
           parser_accept(self, "in");
}

static jinja_node *parse_comparison(jinja_parser *self)
{
    jinja_node *node = parse_arithmetic(self, 0);
    node_chain links = {0};
    for (jinja_relation relation; accept_relation(self, &relation);) {
        jinja_node *link = parser_node(self, NODE_RELATION, NULL);
        link->relation = relation;
        link->operand = parse_arithmetic(self, 0);
        node_chain_add(&links, link);
    }
    if (links.first) {
        node = parser_node(self, NODE_COMPARISON, node);
        node->items = links.first;
    }
    return node;
}

static jinja_node *parse_negation(jinja_parser *self)
{
    if (parser_accept(self, "not"))
        return parser_node(self, NODE_NOT, nested(self, parse_negation));
    return parse_comparison(self);
}

static jinja_node *parse_logical(jinja_parser *self, const char *word, node_kind kind,
                                 parser_rule *operand)
{
    jinja_node *node = operand(self);
    while (parser_accept(self, word)) {
        node = parser_node(self, kind, node);
        node->operand = operand(self);
    }
    return node;
}

static jinja_node *parse_conjunction(jinja_parser *self)
{
    return parse_logical(self, "and", NODE_AND, parse_negation);
}

jinja_node *parse_disjunction(jinja_parser *self)
{
    return parse_logical(self, "or", NODE_OR, parse_conjunction);
}

static jinja_node *parse_conditional(jinja_parser *self)
{
    const jinja_node *unknown_before = self->unknown;
    jinja_node *node = parse_disjunction(self);
    while (parser_accept(self, "if")) {
        node = parser_node(self, NODE_CONDITIONAL, node);
        node->condition = parse_disjunction(self);
        node->otherwise = parser_accept(self, "else")
                              ? parse_expression(self)
                              : parser_constant(self, JINJA_UNDEFINED_VALUE);
        self->unknown = unknown_before;
    }
    return node;
}

jinja_node *parse_expression(jinja_parser *self)
{
    return nested(self, parse_conditional);
}

jinja_node *parse_tuple(jinja_parser *self, parser_rule *rule)
{
    node_chain items = {0};
    node_chain_add(&items, rule(self));
    if (!token_is(self->token, ","))
        return items.first;
    while (parser_accept(self, ",") && !token_is(self->token, ")") &&
           !token_is(self->token, "}}") && !token_is(self->token, "%}"))
        node_chain_add(&items, rule(self));
    jinja_node *node = parser_node(self, NODE_TUPLE, NULL);
    node->items = items.first;
    return node;
}
