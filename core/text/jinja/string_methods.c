#include "text/jinja/string_methods.h"

#include "text/jinja/access.h"
#include "text/jinja/letter_case.h"
#include "text/jinja/print.h"

#include <string.h>

/* Markup stays markup. */
static jinja_value rewritten(const jinja_call *call, jinja_text text)
{
    return (jinja_value){.kind = JINJA_STRING, .is_markup = call->subject.is_markup, .text = text};
}

jinja_value jinja_method_strip(const jinja_call *call)
{
    const bool of_space = jinja_argument(call, 0).kind == JINJA_NONE;
    const jinja_text characters = of_space ? (jinja_text){0} : jinja_text_argument(call, 0);
    return rewritten(call, jinja_strip(call->run, jinja_str(call->run, call->subject),
                                       (jinja_sides)call->builtin->variant,
                                       of_space ? NULL : &characters));
}

jinja_value jinja_method_case(const jinja_call *call)
{
    const jinja_text text = jinja_str(call->run, call->subject);
    return rewritten(call, jinja_change_case(call->run, text, (letter_case)call->builtin->variant));
}

/* The first `wanted` at or after `from`. An empty one is found between all characters. */
static size_t next_occurrence(jinja_run *run, jinja_text text, size_t from, jinja_text wanted,
                              bool is_first)
{
    if (wanted.length || is_first)
        return jinja_find(run, text, from, jinja_span(wanted));
    return from < text.length && jinja_spend(run, 1) ? from + jinja_character_at(text, from).length
                                                     : SIZE_MAX;
}

jinja_value jinja_method_replace(const jinja_call *call)
{
    jinja_run *run = call->run;
    const jinja_text text = jinja_str(run, call->subject);
    const jinja_text old = jinja_str(run, jinja_argument(call, 0));
    const jinja_text new = jinja_str(run, jinja_argument(call, 1));
    const int64_t most = jinja_integer_argument(call, 2, -1);

    jinja_text out = {0};
    size_t copied = 0;
    for (int64_t count = 0; count != most; count++) {
        const size_t at = next_occurrence(run, text, copied, old, count == 0);
        if (at == SIZE_MAX)
            break;
        jinja_append(run, &out, jinja_cut(text, copied, at));
        jinja_append(run, &out, new);
        copied = at + old.length;
    }
    jinja_append(run, &out, jinja_cut(text, copied, text.length));
    return jinja_string(out);
}

/* Markup would escape their arguments. */
static jinja_value refuse_on_markup(const jinja_call *call)
{
    return jinja_refuse(call->run, "the method '%s' after safe or escape", call->builtin->name);
}

static jinja_value method_replace(const jinja_call *call)
{
    return call->subject.is_markup ? refuse_on_markup(call) : jinja_method_replace(call);
}

static jinja_value method_count(const jinja_call *call)
{
    const jinja_text text = call->subject.text, wanted = jinja_text_argument(call, 0);
    int64_t count = 0;
    for (size_t at = 0; (at = next_occurrence(call->run, text, at, wanted, count == 0)) != SIZE_MAX;
         at += wanted.length)
        count++;
    return jinja_integer(count);
}

static size_t find_from(jinja_run *run, jinja_text text, jinja_text wanted, jinja_sides side)
{
    return side == JINJA_LEFT ? jinja_find(run, text, 0, jinja_span(wanted))
                              : jinja_find_last(run, text, jinja_span(wanted));
}

static jinja_value method_find(const jinja_call *call)
{
    const jinja_text text = call->subject.text;
    const size_t at = find_from(call->run, text, jinja_text_argument(call, 0),
                                (jinja_sides)call->builtin->variant);
    if (at == SIZE_MAX)
        return jinja_integer(-1);
    return jinja_integer((int64_t)jinja_character_count(call->run, jinja_cut(text, 0, at)));
}

/* The white space character that is nearest to that side, or an empty text. */
static jinja_text nearest_space(jinja_run *run, jinja_text text, jinja_sides side)
{
    while (text.length && jinja_spend(run, 1)) {
        const size_t at =
            side == JINJA_LEFT ? 0 : text.length - character_last(jinja_span(text)).length;
        const character here = jinja_character_at(text, at);
        if (jinja_is_space(here.code))
            return jinja_cut(text, at, at + here.length);
        text =
            side == JINJA_LEFT ? jinja_cut(text, here.length, text.length) : jinja_cut(text, 0, at);
    }
    return (jinja_text){0};
}

/* split and rsplit take pieces off one side of `rest`. */
static jinja_value method_split(const jinja_call *call)
{
    jinja_run *run = call->run;
    const jinja_sides side = (jinja_sides)call->builtin->variant;
    const bool at_space = jinja_argument(call, 0).kind == JINJA_NONE;
    jinja_text separator = at_space ? (jinja_text){0} : jinja_text_argument(call, 0);
    const int64_t most = jinja_integer_argument(call, 1, -1);
    if (!at_space && separator.length == 0)
        return jinja_fail(run, "%s needs a separator that is not empty", call->builtin->name);

    jinja_list pieces = {0};
    jinja_text rest = call->subject.text;
    while (jinja_spend(run, 1)) {
        if (at_space) {
            rest = jinja_strip(run, rest, side, NULL);
            separator = nearest_space(run, rest, side);
        }
        const size_t at = separator.length ? find_from(run, rest, separator, side) : SIZE_MAX;
        if (at == SIZE_MAX || pieces.count == most)
            break;
        const jinja_text before = jinja_cut(rest, 0, at);
        const jinja_text after = jinja_cut(rest, at + separator.length, rest.length);
        jinja_push(run, &pieces, rewritten(call, side == JINJA_LEFT ? before : after));
        rest = side == JINJA_LEFT ? after : before;
    }
    if (rest.length || !at_space)
        jinja_push(run, &pieces, rewritten(call, rest));
    return jinja_slice(run, jinja_sequence(JINJA_LIST, pieces), JINJA_NONE_VALUE, JINJA_NONE_VALUE,
                       jinja_integer(side == JINJA_LEFT ? 1 : -1));
}

static bool ends_line(int32_t code)
{
    return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 ||
           code == 0x2028 || code == 0x2029;
}

jinja_list jinja_split_lines(jinja_run *run, jinja_text text)
{
    jinja_list lines = {0};
    size_t start = 0;
    for (size_t at = 0, next; at < text.length && jinja_spend(run, 1); at = next) {
        const character here = jinja_character_at(text, at);
        next = at + here.length;
        if (!ends_line(here.code))
            continue;
        jinja_push(run, &lines, jinja_string(jinja_cut(text, start, at)));
        next += here.code == '\r' && next < text.length && jinja_span(text).bytes[next] == '\n';
        start = next;
    }
    if (start < text.length)
        jinja_push(run, &lines, jinja_string(jinja_cut(text, start, text.length)));
    return lines;
}

static jinja_value method_splitlines(const jinja_call *call)
{
    return jinja_sequence(JINJA_LIST, jinja_split_lines(call->run, call->subject.text));
}

static bool has_affix(const jinja_call *call, jinja_value affix)
{
    const text_span text = jinja_span(call->subject.text);
    if (affix.kind != JINJA_STRING) {
        jinja_mismatch(call->run, call->builtin->name, "a string", affix);
        return false;
    }
    const size_t length = affix.text.length;
    if (length > text.length || !jinja_spend_on_bytes(call->run, length))
        return false;
    const size_t at = call->builtin->variant == JINJA_LEFT ? 0 : text.length - length;
    return memcmp(text.bytes + at, jinja_span(affix.text).bytes, length) == 0;
}

static jinja_value method_has_affix(const jinja_call *call)
{
    const jinja_value wanted = jinja_argument(call, 0);
    if (wanted.kind != JINJA_TUPLE)
        return jinja_boolean(has_affix(call, wanted));
    for (size_t i = 0; i < wanted.list.count && jinja_spend(call->run, 1); i++)
        if (has_affix(call, jinja_at(wanted.list, i)))
            return jinja_boolean(true);
    return jinja_boolean(false);
}

static jinja_value method_remove_affix(const jinja_call *call)
{
    const jinja_text text = call->subject.text;
    const jinja_value affix = jinja_argument(call, 0);
    const size_t length = has_affix(call, affix) ? affix.text.length : 0;
    return rewritten(call, call->builtin->variant == JINJA_LEFT
                               ? jinja_cut(text, length, text.length)
                               : jinja_cut(text, 0, text.length - length));
}

static jinja_value method_join(const jinja_call *call)
{
    if (call->subject.is_markup)
        return refuse_on_markup(call);
    const jinja_list items = jinja_iterate(call->run, jinja_argument(call, 0));
    jinja_text out = {0};
    for (size_t i = 0; i < items.count && jinja_spend(call->run, 1); i++) {
        const jinja_value item = jinja_at(items, i);
        if (item.kind != JINJA_STRING)
            return jinja_mismatch(call->run, "join", "strings", item);
        if (i)
            jinja_append(call->run, &out, call->subject.text);
        jinja_append(call->run, &out, item.text);
    }
    return jinja_string(out);
}

const jinja_builtin jinja_string_methods[] = {
    {"strip", jinja_method_strip, JINJA_BOTH_SIDES, .parameters = {"chars"}},
    {"lstrip", jinja_method_strip, JINJA_LEFT, .parameters = {"chars"}},
    {"rstrip", jinja_method_strip, JINJA_RIGHT, .parameters = {"chars"}},
    {"split", method_split, JINJA_LEFT, .parameters = {"sep", "maxsplit"}},
    {"rsplit", method_split, JINJA_RIGHT, .parameters = {"sep", "maxsplit"}},
    {"splitlines", .function = method_splitlines},
    {"startswith", method_has_affix, JINJA_LEFT, .parameters = {"prefix"}, .required = 1},
    {"endswith", method_has_affix, JINJA_RIGHT, .parameters = {"suffix"}, .required = 1},
    {"removeprefix", method_remove_affix, JINJA_LEFT, .parameters = {"prefix"}, .required = 1},
    {"removesuffix", method_remove_affix, JINJA_RIGHT, .parameters = {"suffix"}, .required = 1},
    {"find", method_find, JINJA_LEFT, .parameters = {"sub"}, .required = 1},
    {"rfind", method_find, JINJA_RIGHT, .parameters = {"sub"}, .required = 1},
    {"count", method_count, .parameters = {"sub"}, .required = 1},
    {"replace", method_replace, .parameters = {"old", "new", "count"}, .required = 2},
    {"join", method_join, .parameters = {"iterable"}, .required = 1},
    {"lower", jinja_method_case, .variant = CASE_LOWER},
    {"upper", jinja_method_case, .variant = CASE_UPPER},
    {"capitalize", jinja_method_case, .variant = CASE_CAPITALIZED},
    {"title", jinja_method_case, .variant = CASE_PYTHON_TITLE},
    {0},
};
