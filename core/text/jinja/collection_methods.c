/* The methods of dicts and lists. As in Jinja2's immutable sandbox, none changes its receiver. */
#include "text/jinja/builtin.h"
#include "text/jinja/compare.h"

static jinja_value method_get(const jinja_call *call)
{
    const jinja_value *found = jinja_lookup(call->run, call->subject.dict, jinja_argument(call, 0));
    return found ? *found : jinja_argument(call, 1);
}

static jinja_value method_items(const jinja_call *call)
{
    return jinja_sequence(JINJA_VIEW, jinja_entries(call->run, call->subject.dict));
}

static jinja_value method_keys(const jinja_call *call)
{
    return jinja_sequence(JINJA_VIEW, call->subject.dict->keys);
}

static jinja_value method_values(const jinja_call *call)
{
    return jinja_sequence(JINJA_VIEW, call->subject.dict->values);
}

const jinja_builtin jinja_dict_methods[] = {
    {"get", method_get, .parameters = {"key", "default"}, .required = 1},
    {"items", .function = method_items},
    {"keys", .function = method_keys},
    {"values", .function = method_values},
    {0},
};

static jinja_value method_index(const jinja_call *call)
{
    for (uint32_t i = 0; i < call->subject.list.count; i++)
        if (jinja_equal(call->run, jinja_at(call->subject.list, i), jinja_argument(call, 0)))
            return jinja_integer(i);
    return jinja_fail(call->run, "index did not find its value in the list");
}

static jinja_value method_count(const jinja_call *call)
{
    int64_t count = 0;
    for (size_t i = 0; i < call->subject.list.count; i++)
        count += jinja_equal(call->run, jinja_at(call->subject.list, i), jinja_argument(call, 0));
    return jinja_integer(count);
}

const jinja_builtin jinja_list_methods[] = {
    {"index", method_index, .parameters = {"value"}, .required = 1},
    {"count", method_count, .parameters = {"value"}, .required = 1},
    {0},
};
