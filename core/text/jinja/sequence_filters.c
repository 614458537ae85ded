/* The filters that go through their subject's items. */
#include "text/jinja/access.h"
#include "text/jinja/arithmetic.h"
#include "text/jinja/builtin.h"
#include "text/jinja/compare.h"
#include "text/jinja/letter_case.h"
#include "text/jinja/print.h"

/* The variants of the select family. */
enum {
    SELECTS = 0,
    REJECTS = 1 << 0,
    BY_ATTRIBUTE = 1 << 1,
};

static jinja_list items_of(const jinja_call *call)
{
    return jinja_iterate(call->run, call->subject);
}

static jinja_value filter_length(const jinja_call *call)
{
    if (call->subject.kind == JINJA_STRING)
        return jinja_integer((int64_t)jinja_character_count(call->run, call->subject.text));
    if (call->subject.kind == JINJA_GENERATOR || !jinja_is_iterable(call->subject))
        return jinja_mismatch(call->run, "length", "a list, dict or string", call->subject);
    return jinja_integer(items_of(call).count);
}

static jinja_value filter_list(const jinja_call *call)
{
    return jinja_sequence(JINJA_LIST, items_of(call));
}

/* The variant is the index: 0 or -1. */
static jinja_value filter_end(const jinja_call *call)
{
    const jinja_value index = jinja_integer(call->builtin->variant);
    if (call->subject.kind == JINJA_GENERATOR && index.integer < 0)
        return jinja_mismatch(call->run, "last", "a list, dict or string", call->subject);
    return jinja_item(
        call->run, call->subject.kind == JINJA_STRING ? call->subject : filter_list(call), index);
}

static jinja_value filter_reverse(const jinja_call *call)
{
    const jinja_kind kind = call->subject.kind;
    jinja_value reversed =
        jinja_slice(call->run, kind == JINJA_STRING ? call->subject : filter_list(call),
                    JINJA_NONE_VALUE, JINJA_NONE_VALUE, jinja_integer(-1));
    if (kind != JINJA_STRING && kind != JINJA_GENERATOR)
        reversed.kind = JINJA_GENERATOR;
    return reversed;
}

static jinja_value filter_items(const jinja_call *call)
{
    if (call->subject.kind == JINJA_UNDEFINED)
        return jinja_sequence(JINJA_GENERATOR, (jinja_list){0});
    if (call->subject.kind != JINJA_DICT)
        return jinja_mismatch(call->run, "items", "a dict", call->subject);
    return jinja_sequence(JINJA_GENERATOR, jinja_entries(call->run, call->subject.dict));
}

static jinja_value filter_join(const jinja_call *call)
{
    jinja_run *run = call->run;
    const jinja_text separator = call->bound[0] ? jinja_str(run, *call->bound[0]) : (jinja_text){0};
    const jinja_list items = items_of(call);
    jinja_text out = {0};
    for (size_t i = 0; i < items.count && jinja_spend(run, 1); i++) {
        const jinja_value item = jinja_follow(run, jinja_at(items, i), jinja_argument(call, 1));
        if (i)
            jinja_append(run, &out, separator);
        jinja_append(run, &out, jinja_str(run, item));
    }
    return jinja_string(out);
}

static jinja_value filter_sum(const jinja_call *call)
{
    const jinja_list items = items_of(call);
    jinja_value sum = call->bound[1] ? *call->bound[1] : jinja_integer(0);
    for (size_t i = 0; i < items.count && jinja_spend(call->run, 1); i++)
        sum = jinja_calculate(call->run, sum, JINJA_ADD,
                              jinja_follow(call->run, jinja_at(items, i), jinja_argument(call, 0)));
    return sum;
}

/* What each item is compared by. */
static jinja_list keys_of(jinja_run *run, jinja_list items, jinja_value path, bool case_sensitive)
{
    jinja_list keys = {0};
    for (size_t i = 0; i < items.count && run->status == TENON_OK; i++) {
        jinja_value key = jinja_follow(run, jinja_at(items, i), path);
        if (key.kind == JINJA_STRING && !case_sensitive)
            key.text = jinja_change_case(run, key.text, CASE_LOWER);
        jinja_push(run, &keys, key);
    }
    return keys;
}

static jinja_value filter_sort(const jinja_call *call)
{
    jinja_run *run = call->run;
    const jinja_value path = jinja_argument(call, 2);
    if (path.kind == JINJA_STRING && jinja_find(run, path.text, 0, span_of(",")) != SIZE_MAX)
        return jinja_refuse(run, "sorting by several attributes");
    const jinja_list items = items_of(call);
    const jinja_list keys = keys_of(run, items, path, jinja_flag_argument(call, 1));
    /* Jinja2 wraps each key in a list, so equal keys need no order, even undefined ones. */
    jinja_list wrapped = {0};
    for (uint32_t i = 0; i < keys.count; i++)
        jinja_push(run, &wrapped,
                   jinja_sequence(JINJA_LIST, (jinja_list){keys.store, keys.start + i, 1}));
    return jinja_sequence(JINJA_LIST,
                          jinja_sort(run, items, wrapped, jinja_flag_argument(call, 0)));
}

static jinja_value filter_dictsort(const jinja_call *call)
{
    jinja_run *run = call->run;
    if (call->subject.kind != JINJA_DICT)
        return jinja_mismatch(run, "dictsort", "a dict", call->subject);
    const bool by_key = !call->bound[1] || jinja_text_is(jinja_text_argument(call, 1), "key");
    if (!by_key && !jinja_text_is(jinja_text_argument(call, 1), "value"))
        return jinja_fail(run, "dictsort sorts by 'key' or 'value'");
    const jinja_list items = jinja_entries(run, call->subject.dict);
    const jinja_list keys =
        keys_of(run, items, jinja_integer(by_key ? 0 : 1), jinja_flag_argument(call, 0));
    return jinja_sequence(JINJA_LIST, jinja_sort(run, items, keys, jinja_flag_argument(call, 2)));
}

/* The variant is the relation in which a better key stands to a worse. */
static jinja_value filter_extreme(const jinja_call *call)
{
    const jinja_list items = items_of(call);
    const jinja_list keys =
        keys_of(call->run, items, jinja_argument(call, 1), jinja_flag_argument(call, 0));
    size_t best = 0;
    for (size_t i = 1; i < keys.count; i++)
        if (jinja_holds(call->run, jinja_at(keys, i), (jinja_relation)call->builtin->variant,
                        jinja_at(keys, best)))
            best = i;
    return jinja_at(items, best);
}

static jinja_value filter_unique(const jinja_call *call)
{
    jinja_run *run = call->run;
    const jinja_list items = items_of(call);
    const jinja_list keys =
        keys_of(run, items, jinja_argument(call, 1), jinja_flag_argument(call, 0));
    jinja_dict seen = {0};
    for (size_t i = 0; i < keys.count && run->status == TENON_OK; i++)
        if (!jinja_lookup(run, &seen, jinja_at(keys, i)))
            jinja_store(run, &seen, jinja_at(keys, i), jinja_at(items, i));
    return jinja_sequence(JINJA_GENERATOR, seen.values);
}

/* Calls the filter or test that argument `named_at` names, with the arguments after that one. */
static jinja_value delegate(const jinja_call *call, size_t named_at, bool is_test, jinja_value item)
{
    const jinja_arguments *all = call->arguments;
    const jinja_text name = jinja_str(call->run, all->values[named_at]);
    const jinja_builtin *builtin = is_test ? jinja_find_builtin(call->run, jinja_tests, name)
                                           : jinja_find_filter(call->run, name);
    if (!builtin)
        return jinja_refuse(call->run, "the %s '%.*s'", is_test ? "test" : "filter",
                            JINJA_SHOW(name));
    jinja_arguments rest;
    rest.count = all->count - named_at - 1;
    for (size_t i = 0; i < rest.count; i++) {
        rest.values[i] = all->values[named_at + 1 + i];
        rest.names[i] = all->names[named_at + 1 + i];
    }
    return jinja_invoke(call->run, builtin, item, &rest);
}

/* map and select take any false value for an empty list. */
static jinja_list items_if_any(const jinja_call *call)
{
    return jinja_is_true(call->subject) ? items_of(call) : (jinja_list){0};
}

static jinja_value map_to_attribute(const jinja_call *call)
{
    const jinja_value found = jinja_follow(call->run, call->subject, jinja_argument(call, 0));
    const jinja_value fallback = jinja_argument(call, 1);
    return found.kind == JINJA_UNDEFINED && fallback.kind != JINJA_NONE ? fallback : found;
}

static jinja_value filter_map(const jinja_call *call)
{
    static const jinja_builtin by_attribute = {
        "map", map_to_attribute, .parameters = {"attribute", "default"}, .required = 1};
    jinja_run *run = call->run;
    const bool names_filter = call->arguments->count && call->arguments->names[0].length == 0;
    const jinja_list items = items_if_any(call);
    jinja_list mapped = {0};
    for (size_t i = 0; i < items.count && run->status == TENON_OK; i++)
        jinja_push(run, &mapped,
                   names_filter
                       ? delegate(call, 0, false, jinja_at(items, i))
                       : jinja_invoke(run, &by_attribute, jinja_at(items, i), call->arguments));
    return jinja_sequence(JINJA_GENERATOR, mapped);
}

static jinja_value filter_select(const jinja_call *call)
{
    jinja_run *run = call->run;
    const bool rejects = call->builtin->variant & REJECTS;
    const size_t test_at = call->builtin->variant & BY_ATTRIBUTE ? 1 : 0;
    if (call->arguments->count < test_at)
        return jinja_fail(run, "%s lacks the attribute's name", call->builtin->name);

    const jinja_list items = items_if_any(call);
    jinja_list kept = {0};
    for (size_t i = 0; i < items.count && jinja_spend(run, 1); i++) {
        jinja_value verdict = jinja_at(items, i);
        if (test_at)
            verdict = jinja_follow(run, verdict, call->arguments->values[0]);
        if (call->arguments->count > test_at)
            verdict = delegate(call, test_at, true, verdict);
        if (jinja_is_true(verdict) != rejects)
            jinja_push(run, &kept, jinja_at(items, i));
    }
    return jinja_sequence(JINJA_GENERATOR, kept);
}

const jinja_builtin jinja_sequence_filters[] = {
    {"length", .function = filter_length},
    {"count", .function = filter_length},
    {"list", .function = filter_list},
    {"first", filter_end, .variant = 0},
    {"last", filter_end, .variant = -1},
    {"reverse", .function = filter_reverse},
    {"items", .function = filter_items},
    {"join", filter_join, .parameters = {"d", "attribute"}},
    {"sum", filter_sum, .parameters = {"attribute", "start"}},
    {"sort", filter_sort, .parameters = {"reverse", "case_sensitive", "attribute"}},
    {"dictsort", filter_dictsort, .parameters = {"case_sensitive", "by", "reverse"}},
    {"min", filter_extreme, JINJA_LESS, .parameters = {"case_sensitive", "attribute"}},
    {"max", filter_extreme, JINJA_GREATER, .parameters = {"case_sensitive", "attribute"}},
    {"unique", filter_unique, .parameters = {"case_sensitive", "attribute"}},
    {"map", filter_map, .is_variadic = true},
    {"select", filter_select, SELECTS, .is_variadic = true},
    {"reject", filter_select, REJECTS, .is_variadic = true},
    {"selectattr", filter_select, SELECTS | BY_ATTRIBUTE, .is_variadic = true},
    {"rejectattr", filter_select, REJECTS | BY_ATTRIBUTE, .is_variadic = true},
    {0},
};
