#include "text/jinja/evaluate.h"

#include "text/jinja/access.h"

/* The operands that are evaluated first leave their own line behind. */
static jinja_run *at_line_of(const jinja_scope *scope, const jinja_node *node)
{
    scope->run->line = node->line;
    return scope->run;
}

static jinja_list evaluate_items(jinja_scope *scope, const jinja_node *node)
{
    jinja_list items = {0};
    for (const jinja_node *item = node->items; item; item = item->next)
        jinja_push(scope->run, &items, jinja_evaluate(scope, item));
    return items;
}

static jinja_value evaluate_dict(jinja_scope *scope, const jinja_node *node)
{
    jinja_dict dict = {0};
    for (const jinja_node *item = node->items; item; item = item->next->next) {
        const jinja_value key = jinja_evaluate(scope, item);
        if (key.kind == JINJA_LIST || key.kind == JINJA_DICT)
            return jinja_fail(scope->run, "%s cannot be a key", jinja_kind_name(key));
        jinja_store(scope->run, &dict, key, jinja_evaluate(scope, item->next));
    }
    return jinja_mapping(scope->run, JINJA_DICT, dict);
}

static jinja_value evaluate_slice(jinja_scope *scope, const jinja_node *node, jinja_value subject)
{
    const jinja_value start = jinja_evaluate(scope, node->items);
    const jinja_value stop = jinja_evaluate(scope, node->items->next);
    const jinja_value step = jinja_evaluate(scope, node->items->next->next);
    return jinja_slice(at_line_of(scope, node), subject, start, stop, step);
}

static jinja_value evaluate_comparison(jinja_scope *scope, const jinja_node *node, jinja_value left)
{
    for (const jinja_node *link = node->items; link; link = link->next) {
        const jinja_value right = jinja_evaluate(scope, link->operand);
        if (!jinja_holds(at_line_of(scope, link), left, link->relation, right))
            return jinja_boolean(false);
        left = right;
    }
    return jinja_boolean(true);
}

/* Which argument is meant for this parameter, or arguments->count. */
static size_t argument_for(jinja_run *run, const jinja_arguments *arguments,
                           const jinja_node *parameter, size_t position)
{
    for (size_t i = 0; i < arguments->count; i++) {
        const jinja_text name = arguments->names[i];
        if (name.length ? jinja_equal(run, jinja_string(name), jinja_string(parameter->name))
                        : i == position)
            return i;
    }
    return arguments->count;
}

static jinja_value call_macro(jinja_value macro, const jinja_arguments *arguments)
{
    const jinja_node *definition = macro.macro.definition;
    jinja_scope *scope = jinja_scope_open(macro.macro.scope);
    if (!scope)
        return JINJA_UNDEFINED_VALUE;

    size_t position = 0, taken = 0;
    for (const jinja_node *parameter = definition->items; parameter; parameter = parameter->next) {
        const size_t index = argument_for(scope->run, arguments, parameter, position++);
        jinja_value value = {.kind = JINJA_UNDEFINED, .text = parameter->name};
        if (index < arguments->count)
            value = arguments->values[index];
        else if (parameter->operand)
            value = jinja_evaluate(scope, parameter->operand);
        taken += index < arguments->count;
        jinja_scope_write(scope, parameter->name, value);
    }
    if (taken != arguments->count)
        jinja_fail(scope->run, "the macro '%.*s' has no parameter for one of its arguments",
                   JINJA_SHOW(definition->name));

    jinja_text out = {0};
    jinja_execute(scope, definition->body, &out);
    jinja_scope_close(scope);
    return jinja_string(out);
}

/* A call, a filter or a test. Not inlined, so that only they pay for the arguments' stack space. */
__attribute__((noinline)) static jinja_value
evaluate_call(jinja_scope *scope, const jinja_node *node, jinja_value subject)
{
    jinja_arguments arguments;
    arguments.count = 0;
    for (const jinja_node *argument = node->items; argument; argument = argument->next) {
        arguments.names[arguments.count] = argument->name;
        arguments.values[arguments.count++] = jinja_evaluate(scope, argument->operand);
    }
    jinja_run *run = at_line_of(scope, node);
    if (node->kind != NODE_CALL)
        return node->builtin ? jinja_invoke(run, node->builtin, subject, &arguments)
                             : jinja_refuse_unknown(run, node);

    if (subject.kind == JINJA_MACRO)
        return call_macro(subject, &arguments);
    if (subject.kind == JINJA_FUNCTION) {
        const jinja_value *receiver = subject.function.receiver;
        return jinja_invoke(run, subject.function.builtin, receiver ? *receiver : JINJA_NONE_VALUE,
                            &arguments);
    }
    if (subject.kind == JINJA_UNDEFINED && subject.text.length)
        return jinja_refuse(run, "the %s '%.*s'",
                            node->subject->kind == NODE_VARIABLE ? "function" : "method",
                            JINJA_SHOW(subject.text));
    return jinja_mismatch(run, "a call", "a function or a macro", subject);
}

/* The nodes that begin by evaluating their subject. */
static jinja_value apply(jinja_scope *scope, const jinja_node *node, jinja_value subject)
{
    jinja_run *run = at_line_of(scope, node);
    jinja_value operand;
    switch (node->kind) {
    case NODE_ATTRIBUTE:
        return jinja_attribute(run, subject, node->name);
    case NODE_ITEM:
        operand = jinja_evaluate(scope, node->operand);
        return jinja_item(at_line_of(scope, node), subject, operand);
    case NODE_SLICE:
        return evaluate_slice(scope, node, subject);
    case NODE_SIGN:
        return jinja_is_number(subject) ? jinja_calculate(run, subject, JINJA_MULTIPLY, node->value)
                                        : jinja_mismatch(run, "a sign", "a number", subject);
    case NODE_NOT:
        return jinja_boolean(!jinja_is_true(subject));
    case NODE_AND:
        return jinja_is_true(subject) ? jinja_evaluate(scope, node->operand) : subject;
    case NODE_OR:
        return jinja_is_true(subject) ? subject : jinja_evaluate(scope, node->operand);
    case NODE_ARITHMETIC:
        operand = jinja_evaluate(scope, node->operand);
        return jinja_calculate(at_line_of(scope, node), subject, node->operation, operand);
    case NODE_COMPARISON:
        return evaluate_comparison(scope, node, subject);
    default:
        return evaluate_call(scope, node, subject);
    }
}

static jinja_value evaluate_node(jinja_scope *scope, const jinja_node *node)
{
    jinja_text captured = {0};
    switch (node->kind) {
    case NODE_CONSTANT:
        return node->value;
    case NODE_VARIABLE:
        return jinja_scope_read(scope, node->name);
    case NODE_LIST:
        return jinja_sequence(JINJA_LIST, evaluate_items(scope, node));
    case NODE_TUPLE:
        return jinja_sequence(JINJA_TUPLE, evaluate_items(scope, node));
    case NODE_DICT:
        return evaluate_dict(scope, node);
    case NODE_CONDITIONAL:
        return jinja_evaluate(scope, jinja_is_true(jinja_evaluate(scope, node->condition))
                                         ? node->subject
                                         : node->otherwise);
    case NODE_CAPTURE:
        jinja_execute_apart(scope, node->body, &captured);
        return jinja_string(captured);
    default:
        return apply(scope, node, jinja_evaluate(scope, node->subject));
    }
}

jinja_value jinja_evaluate(jinja_scope *scope, const jinja_node *expression)
{
    if (!jinja_enter(scope->run))
        return JINJA_UNDEFINED_VALUE;
    const jinja_value value = evaluate_node(scope, expression);
    jinja_leave(scope->run);
    return value;
}
