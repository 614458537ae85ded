#include "text/jinja/builtin.h"

const jinja_builtin *jinja_find_builtin(jinja_run *run, const jinja_builtin *table, jinja_text name)
{
    for (; table->name && jinja_spend(run, 1); table++)
        if (jinja_text_is(name, table->name))
            return table;
    return NULL;
}

const jinja_builtin *jinja_find_filter(jinja_run *run, jinja_text name)
{
    const jinja_builtin *filter = jinja_find_builtin(run, jinja_scalar_filters, name);
    return filter ? filter : jinja_find_builtin(run, jinja_sequence_filters, name);
}

const jinja_builtin *jinja_find_method(jinja_run *run, jinja_value receiver, jinja_text name)
{
    switch (receiver.kind) {
    case JINJA_STRING:
        return jinja_find_builtin(run, jinja_string_methods, name);
    case JINJA_LIST:
    case JINJA_TUPLE:
        return jinja_find_builtin(run, jinja_list_methods, name);
    case JINJA_DICT:
        return jinja_find_builtin(run, jinja_dict_methods, name);
    case JINJA_LOOP:
        return jinja_find_builtin(run, jinja_loop_methods, name);
    default:
        return NULL;
    }
}

static size_t parameter_named(const jinja_builtin *builtin, jinja_text name)
{
    for (size_t i = 0; i < JINJA_MAX_PARAMETERS && builtin->parameters[i]; i++)
        if (jinja_text_is(name, builtin->parameters[i]))
            return i;
    return JINJA_MAX_PARAMETERS;
}

static void bind_arguments(jinja_call *call)
{
    const jinja_builtin *builtin = call->builtin;
    for (size_t i = 0; i < call->arguments->count; i++) {
        const jinja_text name = call->arguments->names[i];
        const size_t slot = name.length ? parameter_named(builtin, name) : i;
        if (slot < JINJA_MAX_PARAMETERS && builtin->parameters[slot] && !call->bound[slot])
            call->bound[slot] = &call->arguments->values[i];
        else if (name.length)
            jinja_refuse(call->run, "the argument '%.*s' of %s", JINJA_SHOW(name), builtin->name);
        else
            jinja_refuse(call->run, "argument %zu of %s", i + 1, builtin->name);
    }
    for (size_t i = 0; i < builtin->required; i++)
        if (!call->bound[i])
            jinja_fail(call->run, "%s lacks its argument '%s'", builtin->name,
                       builtin->parameters[i]);
}

jinja_value jinja_invoke(jinja_run *run, const jinja_builtin *builtin, jinja_value subject,
                         const jinja_arguments *arguments)
{
    jinja_call call = {.run = run, .builtin = builtin, .subject = subject, .arguments = arguments};
    if (!builtin->is_variadic)
        bind_arguments(&call);
    return jinja_spend(run, 1) ? builtin->function(&call) : JINJA_UNDEFINED_VALUE;
}

jinja_value jinja_argument(const jinja_call *call, size_t parameter)
{
    return call->bound[parameter] ? *call->bound[parameter] : JINJA_NONE_VALUE;
}

bool jinja_flag_argument(const jinja_call *call, size_t parameter)
{
    return jinja_is_true(jinja_argument(call, parameter));
}

jinja_text jinja_text_argument(const jinja_call *call, size_t parameter)
{
    const jinja_value given = jinja_argument(call, parameter);
    if (given.kind == JINJA_STRING)
        return given.text;
    jinja_mismatch(call->run, call->builtin->name, "a string", given);
    return (jinja_text){0};
}

int64_t jinja_integer_argument(const jinja_call *call, size_t parameter, int64_t fallback)
{
    const jinja_value given = jinja_argument(call, parameter);
    if (jinja_is_whole(given))
        return given.integer;
    if (given.kind != JINJA_NONE)
        jinja_mismatch(call->run, call->builtin->name, "an integer", given);
    return fallback;
}
