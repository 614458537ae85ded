#include "text/jinja/parser.h"

static const jinja_node *parse_body(jinja_parser *self);

/* Takes the end of the tag that opens it, and stops at the name in the tag that closes it. */
static const jinja_node *parse_block(jinja_parser *self)
{
    parser_expect(self, "%}");
    return parse_body(self);
}

/* A block that prints into a value. No break or continue leaves it. */
static void parse_capture(jinja_parser *self, jinja_node *capture, const char *closing)
{
    const bool in_loop = self->in_loop;
    self->in_loop = false;
    capture->body = parse_block(self);
    self->in_loop = in_loop;
    parser_expect(self, closing);
}

static jinja_node *parse_if(jinja_parser *self)
{
    const jinja_node *unknown_before = self->unknown;
    jinja_node *first = parser_node(self, NODE_IF, NULL), *last = first;
    for (;;) {
        last->condition = parse_tuple(self, parse_disjunction);
        last->body = parse_block(self);
        if (!parser_accept(self, "elif"))
            break;
        jinja_node *next = parser_node(self, NODE_IF, NULL);
        last->otherwise = next;
        last = next;
    }
    if (parser_accept(self, "else"))
        last->otherwise = parse_block(self);
    parser_expect(self, "endif");
    self->unknown = unknown_before;
    return first;
}

static void check_target(jinja_parser *self, const jinja_node *target)
{
    if (self->run->status != TENON_OK || target->kind == NODE_VARIABLE)
        return;
    if (target->kind != NODE_TUPLE)
        jinja_fail(self->run, "only names can be assigned to");
    for (const jinja_node *item = target->items; item && self->run->status == TENON_OK;
         item = item->next)
        check_target(self, item);
}

static const jinja_node *parse_target(jinja_parser *self)
{
    const jinja_node *target = parse_tuple(self, parse_primary);
    check_target(self, target);
    return target;
}

static jinja_node *parse_for(jinja_parser *self)
{
    jinja_node *node = parser_node(self, NODE_FOR, parse_target(self));
    parser_expect(self, "in");
    node->operand = parse_tuple(self, parse_disjunction);
    if (parser_accept(self, "if"))
        node->condition = parse_expression(self);
    if (token_is(self->token, "recursive"))
        jinja_refuse(self->run, "a recursive loop");

    const bool in_loop = self->in_loop;
    self->in_loop = true;
    node->body = parse_block(self);
    self->in_loop = in_loop;
    if (parser_accept(self, "else"))
        node->otherwise = parse_block(self);
    parser_expect(self, "endfor");
    return node;
}

/* Filters, and then the block that they apply to. */
static const jinja_node *parse_filtered_block(jinja_parser *self, bool has_filter,
                                              const char *closing)
{
    jinja_node *capture = parser_node(self, NODE_CAPTURE, NULL);
    const jinja_node *filtered = capture;
    for (; has_filter; has_filter = parser_accept(self, "|"))
        filtered = parse_filter(self, filtered);
    parse_capture(self, capture, closing);
    return filtered;
}

static jinja_node *parse_set(jinja_parser *self)
{
    jinja_node *node = parser_node(self, NODE_SET, parse_target(self));
    if (node->subject->kind == NODE_VARIABLE && parser_accept(self, ".")) {
        jinja_node *attribute = parser_node(self, NODE_ATTRIBUTE, node->subject);
        attribute->name = parser_expect_name(self);
        node->subject = attribute;
    }
    node->operand = parser_accept(self, "=")
                        ? parse_tuple(self, parse_expression)
                        : parse_filtered_block(self, parser_accept(self, "|"), "endset");
    return node;
}

static jinja_node *parse_filter_block(jinja_parser *self)
{
    return parser_node(self, NODE_PRINT, parse_filtered_block(self, true, "endfilter"));
}

/* transformers' mark around what the assistant says, which matters only to training. */
static jinja_node *parse_generation(jinja_parser *self)
{
    return parser_node(self, NODE_PRINT, parse_filtered_block(self, false, "endgeneration"));
}

static jinja_node *parse_macro(jinja_parser *self)
{
    jinja_node *node = parser_node(self, NODE_MACRO, NULL);
    node->name = parser_expect_name(self);
    parser_expect(self, "(");
    node_chain parameters = {0};
    while (parser_has_item(self, &parameters, ")")) {
        jinja_node *parameter = parser_node(self, NODE_ARGUMENT, NULL);
        parameter->name = parser_expect_name(self);
        if (parser_accept(self, "="))
            parameter->operand = parse_expression(self);
        node_chain_add(&parameters, parameter);
    }
    node->items = parameters.first;

    const bool in_macro = self->in_macro;
    self->in_macro = true;
    parse_capture(self, node, "endmacro");
    self->in_macro = in_macro;
    return node;
}

static jinja_node *parse_jump(jinja_parser *self, node_kind kind)
{
    if (!self->in_loop)
        jinja_refuse(self->run, "%s, other than directly inside a loop,",
                     kind == NODE_BREAK ? "break" : "continue");
    return parser_node(self, kind, NULL);
}

/* From the tag's name up to its last "%}". */
static jinja_node *parse_tag(jinja_parser *self)
{
    static const struct {
        const char *name;
        parser_rule *rule;
    } tags[] = {
        {"if", parse_if},       {"for", parse_for},
        {"set", parse_set},     {"filter", parse_filter_block},
        {"macro", parse_macro}, {"generation", parse_generation},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(tags); i++)
        if (parser_accept(self, tags[i].name))
            return tags[i].rule(self);
    if (parser_accept(self, "break"))
        return parse_jump(self, NODE_BREAK);
    if (parser_accept(self, "continue"))
        return parse_jump(self, NODE_CONTINUE);
    if (self->token.kind == LEXED_NAME)
        jinja_refuse(self->run, "the tag '%.*s'", JINJA_SHOW(self->token.value.text));
    parser_fail(self, "a tag's name");
    return &self->spare;
}

static bool closes_block(jinja_token name)
{
    return token_is(name, "else") || token_is(name, "elif") ||
           (name.kind == LEXED_NAME &&
            span_starts_with(jinja_span(name.value.text), span_of("end")));
}

static const jinja_node *parse_body(jinja_parser *self)
{
    node_chain statements = {0};
    if (!jinja_enter(self->run))
        return NULL;
    while (self->token.kind != LEXED_END && self->run->status == TENON_OK) {
        if (parser_accept(self, "{%")) {
            if (closes_block(self->token))
                break;
            node_chain_add(&statements, parse_tag(self));
            parser_expect(self, "%}");
            continue;
        }
        jinja_node *print = parser_node(self, NODE_PRINT, NULL);
        if (parser_accept(self, "{{")) {
            print->subject = parse_tuple(self, parse_expression);
            parser_expect(self, "}}");
        } else {
            print->subject = parser_constant(self, parser_advance(self).value);
        }
        node_chain_add(&statements, print);
    }
    jinja_leave(self->run);
    return statements.first;
}

const jinja_node *parse_template(jinja_run *run, text_span source)
{
    jinja_parser self = {.run = run, .lexer = jinja_lexer_start(run, source)};
    parser_advance(&self);
    parser_advance(&self);
    const jinja_node *statements = parse_body(&self);
    if (self.token.kind != LEXED_END)
        parser_fail(&self, "a tag that opens a block");
    if (self.unknown)
        jinja_refuse_unknown(run, self.unknown);
    return run->status == TENON_OK ? statements : NULL;
}
