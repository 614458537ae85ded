#include "text/jinja/evaluate.h"
#include "text/jinja/loop.h"
#include "text/jinja/print.h"

static void unpack(jinja_scope *scope, const jinja_node *targets, jinja_value value)
{
    const jinja_list items = jinja_iterate(scope->run, value);
    size_t count = 0;
    for (const jinja_node *target = targets; target; target = target->next)
        count++;
    if (count != items.count)
        jinja_fail(scope->run, "%u values cannot be unpacked into %zu names", items.count, count);
    for (size_t i = 0; targets; targets = targets->next)
        jinja_assign(scope, targets, jinja_at(items, i++));
}

void jinja_assign(jinja_scope *scope, const jinja_node *target, jinja_value value)
{
    if (!jinja_enter(scope->run))
        return;
    if (target->kind == NODE_VARIABLE) {
        jinja_scope_write(scope, target->name, value);
    } else if (target->kind == NODE_TUPLE) {
        unpack(scope, target->items, value);
    } else {
        const jinja_value owner = jinja_evaluate(scope, target->subject);
        if (owner.kind == JINJA_NAMESPACE)
            jinja_store(scope->run, owner.dict, jinja_string(target->name), value);
        else
            jinja_mismatch(scope->run, "setting an attribute", "a namespace", owner);
    }
    jinja_leave(scope->run);
}

static jinja_flow execute_one(jinja_scope *scope, const jinja_node *node, jinja_text *out)
{
    jinja_run *run = scope->run;
    run->line = node->line;
    switch (node->kind) {
    case NODE_PRINT:
        jinja_append(run, out, jinja_str(run, jinja_evaluate(scope, node->subject)));
        return FLOW_ONWARD;
    case NODE_IF:
        return jinja_execute(
            scope,
            jinja_is_true(jinja_evaluate(scope, node->condition)) ? node->body : node->otherwise,
            out);
    case NODE_FOR:
        return jinja_execute_loop(scope, node, out);
    case NODE_SET:
        jinja_assign(scope, node->subject, jinja_evaluate(scope, node->operand));
        return FLOW_ONWARD;
    case NODE_MACRO:
        jinja_scope_keep(scope);
        jinja_scope_write(scope, node->name,
                          (jinja_value){.kind = JINJA_MACRO, .macro = {node, scope}});
        return FLOW_ONWARD;
    default:
        return node->kind == NODE_BREAK ? FLOW_BREAK : FLOW_CONTINUE;
    }
}

jinja_flow jinja_execute(jinja_scope *scope, const jinja_node *statements, jinja_text *out)
{
    jinja_flow flow = FLOW_ONWARD;
    for (; statements && flow == FLOW_ONWARD && jinja_enter(scope->run);
         statements = statements->next) {
        flow = execute_one(scope, statements, out);
        jinja_leave(scope->run);
    }
    return flow;
}

jinja_flow jinja_execute_apart(jinja_scope *parent, const jinja_node *statements, jinja_text *out)
{
    jinja_scope *scope = jinja_scope_open(parent);
    if (!scope)
        return FLOW_ONWARD;
    const jinja_flow flow = jinja_execute(scope, statements, out);
    jinja_scope_close(scope);
    return flow;
}
