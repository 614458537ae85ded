#include "text/jinja/loop.h"

struct jinja_loop {
    jinja_scope *scope; /* around the loop */
    const jinja_node *statement;
    jinja_list items;    /* those that have met the loop's condition so far */
    jinja_list untested; /* as in Jinja2, an item is tested only when it is needed */
    uint32_t index;
};

static bool meets_condition(const jinja_loop *loop, jinja_value item)
{
    jinja_scope *scope = jinja_scope_open(loop->scope);
    if (!scope)
        return false;
    jinja_assign(scope, loop->statement->subject, item);
    const bool is_met = jinja_is_true(jinja_evaluate(scope, loop->statement->condition));
    jinja_scope_close(scope);
    return is_met;
}

static bool has_item(jinja_loop *loop, uint32_t index)
{
    jinja_run *run = loop->scope->run;
    while (index >= loop->items.count && loop->untested.count && run->status == TENON_OK) {
        const jinja_value item = jinja_at(loop->untested, 0);
        loop->untested.start++;
        loop->untested.count--;
        if (meets_condition(loop, item))
            jinja_push(run, &loop->items, item);
    }
    return index < loop->items.count;
}

static int64_t length_of(jinja_loop *loop)
{
    has_item(loop, UINT32_MAX);
    return loop->items.count;
}

jinja_flow jinja_execute_loop(jinja_scope *scope, const jinja_node *statement, jinja_text *out)
{
    jinja_run *run = scope->run;
    const jinja_list all = jinja_iterate(run, jinja_evaluate(scope, statement->operand));
    const jinja_text loop_name = jinja_word(run, "loop").text;
    jinja_loop *loop = jinja_allocate(run, sizeof *loop);
    if (!loop)
        return FLOW_ONWARD;
    *loop = (jinja_loop){.scope = scope, .statement = statement};
    *(statement->condition ? &loop->untested : &loop->items) = all;

    /* Jinja2 runs the else block unless some turn reached its end, without break or continue. */
    bool completed_a_turn = false;
    jinja_flow flow = FLOW_ONWARD;
    for (uint32_t i = 0; flow != FLOW_BREAK && has_item(loop, i); i++) {
        jinja_scope *turn = jinja_spend(run, 1) ? jinja_scope_open(scope) : NULL;
        if (!turn)
            break;
        loop->index = i;
        jinja_assign(turn, statement->subject, jinja_at(loop->items, i));
        jinja_scope_write(turn, loop_name, (jinja_value){.kind = JINJA_LOOP, .loop = loop});
        flow = jinja_execute(turn, statement->body, out);
        completed_a_turn |= flow == FLOW_ONWARD;
        jinja_scope_close(turn);
    }
    loop->untested.count = 0; /* a namespace may keep `loop`, but not the scope to test items in */
    return completed_a_turn ? FLOW_ONWARD : jinja_execute_apart(scope, statement->otherwise, out);
}

jinja_value jinja_loop_attribute(jinja_loop *loop, jinja_text name)
{
    const uint32_t index = loop->index;
    if (jinja_text_is(name, "index0"))
        return jinja_integer(index);
    if (jinja_text_is(name, "index"))
        return jinja_integer(index + 1);
    if (jinja_text_is(name, "first"))
        return jinja_boolean(index == 0);
    if (jinja_text_is(name, "last"))
        return jinja_boolean(!has_item(loop, index + 1));
    if (jinja_text_is(name, "length"))
        return jinja_integer(length_of(loop));
    if (jinja_text_is(name, "revindex"))
        return jinja_integer(length_of(loop) - index);
    if (jinja_text_is(name, "revindex0"))
        return jinja_integer(length_of(loop) - index - 1);
    if (jinja_text_is(name, "previtem") && index > 0)
        return jinja_at(loop->items, index - 1);
    if (jinja_text_is(name, "nextitem") && has_item(loop, index + 1))
        return jinja_at(loop->items, index + 1);
    /* Only a recursive loop goes deeper. */
    if (jinja_text_is(name, "depth") || jinja_text_is(name, "depth0"))
        return jinja_integer(jinja_text_is(name, "depth"));
    return (jinja_value){.kind = JINJA_UNDEFINED, .text = name};
}

static jinja_value method_cycle(const jinja_call *call)
{
    if (call->arguments->count == 0)
        return jinja_fail(call->run, "cycle needs values to cycle through");
    return call->arguments->values[call->subject.loop->index % call->arguments->count];
}

const jinja_builtin jinja_loop_methods[] = {
    {"cycle", method_cycle, .is_variadic = true},
    {0},
};
