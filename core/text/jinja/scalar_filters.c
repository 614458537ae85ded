/* The filters that take their subject as a whole. */
#include "text/jinja/arithmetic.h"
#include "text/jinja/json.h"
#include "text/jinja/letter_case.h"
#include "text/jinja/number.h"
#include "text/jinja/print.h"
#include "text/jinja/string_methods.h"

#include <math.h>

static jinja_value filter_default(const jinja_call *call)
{
    const jinja_value subject = call->subject;
    if (jinja_flag_argument(call, 1) ? jinja_is_true(subject) : subject.kind != JINJA_UNDEFINED)
        return subject;
    return call->bound[0] ? *call->bound[0] : jinja_string((jinja_text){0});
}

/* The variant says whether it makes markup. */
static jinja_value filter_string(const jinja_call *call)
{
    jinja_value string = jinja_string(jinja_str(call->run, call->subject));
    string.is_markup = call->subject.is_markup || call->builtin->variant;
    return string;
}

static jinja_value filter_escape(const jinja_call *call)
{
    return jinja_escape(call->run, call->subject);
}

/* An indentation is given as its text, or as a number of spaces. */
static jinja_text indentation(jinja_run *run, jinja_value given)
{
    if (given.kind != JINJA_STRING)
        given = jinja_calculate(run, jinja_word(run, " "), JINJA_MULTIPLY, given);
    return jinja_str(run, given);
}

static jinja_value filter_indent(const jinja_call *call)
{
    jinja_run *run = call->run;
    if (call->subject.kind != JINJA_STRING)
        return jinja_mismatch(run, "indent", "a string", call->subject);
    const jinja_text indent = indentation(run, call->bound[0] ? *call->bound[0] : jinja_integer(4));
    const bool first_too = jinja_flag_argument(call, 1), blank_too = jinja_flag_argument(call, 2);

    jinja_value result = call->subject;
    jinja_append_own(run, &result.text, "\n");
    const jinja_list lines = jinja_split_lines(run, result.text);
    result.text = (jinja_text){0};
    for (size_t i = 0; i < lines.count; i++) {
        const jinja_text line = jinja_at(lines, i).text;
        jinja_append_own(run, &result.text, i ? "\n" : "");
        if (i ? line.length || blank_too : first_too)
            jinja_append(run, &result.text, indent);
        jinja_append(run, &result.text, line);
    }
    return result;
}

/* transformers' own, which is json.dumps and escapes no HTML. */
static jinja_value filter_tojson(const jinja_call *call)
{
    jinja_run *run = call->run;
    const jinja_value indent = jinja_argument(call, 1), separators = jinja_argument(call, 2);
    jinja_json_style style = {
        .ascii_only = jinja_flag_argument(call, 0),
        .sorts_keys = jinja_flag_argument(call, 3),
        .breaks_lines = indent.kind != JINJA_NONE,
        .after_item = jinja_word(run, indent.kind == JINJA_NONE ? ", " : ",").text,
        .after_key = jinja_word(run, ": ").text,
    };
    if (style.breaks_lines)
        style.indent = indentation(run, indent);
    if (separators.kind != JINJA_NONE) {
        const jinja_list both = jinja_iterate(run, separators);
        if (both.count != 2)
            return jinja_fail(run, "tojson needs two separators, not %u", both.count);
        style.after_item = jinja_str(run, jinja_at(both, 0));
        style.after_key = jinja_str(run, jinja_at(both, 1));
    }
    return jinja_string(jinja_to_json(run, call->subject, &style));
}

/* The subject, or the number that it spells if it is a string. */
static jinja_value as_number(const jinja_call *call)
{
    if (call->subject.kind == JINJA_UNDEFINED)
        return jinja_mismatch(call->run, call->builtin->name, "a value", call->subject);
    if (call->subject.kind != JINJA_STRING)
        return call->subject;
    const jinja_text text = jinja_strip(call->run, call->subject.text, JINJA_BOTH_SIDES, NULL);
    return jinja_read_number(call->run, jinja_span(text));
}

static jinja_value filter_int(const jinja_call *call)
{
    const jinja_value number = as_number(call);
    if (!jinja_is_number(number) || !isfinite(jinja_real(number)))
        return call->bound[0] ? *call->bound[0] : jinja_integer(0);
    if (number.kind != JINJA_FLOAT)
        return number.is_huge ? number : jinja_integer(number.integer);
    if (fabs(number.real) >= 0x1p63)
        return jinja_refuse(call->run, "an integer beyond 63 bits");
    return jinja_integer((int64_t)number.real);
}

static jinja_value filter_float(const jinja_call *call)
{
    const jinja_value number = as_number(call);
    if (!jinja_is_number(number))
        return call->bound[0] ? *call->bound[0] : jinja_float(0);
    return jinja_float(jinja_real(number));
}

static jinja_value filter_abs(const jinja_call *call)
{
    if (!jinja_is_number(call->subject))
        return jinja_mismatch(call->run, "abs", "a number", call->subject);
    const jinja_value sign = jinja_integer(signbit(jinja_real(call->subject)) ? -1 : 1);
    return jinja_calculate(call->run, call->subject, JINJA_MULTIPLY, sign);
}

const jinja_builtin jinja_scalar_filters[] = {
    {"default", filter_default, .parameters = {"default_value", "boolean"}},
    {"d", filter_default, .parameters = {"default_value", "boolean"}},
    {"string", filter_string, .variant = false},
    {"safe", filter_string, .variant = true},
    {"escape", .function = filter_escape},
    {"e", .function = filter_escape},
    {"trim", jinja_method_strip, JINJA_BOTH_SIDES, .parameters = {"chars"}},
    {"replace", jinja_method_replace, .parameters = {"old", "new", "count"}, .required = 2},
    {"lower", jinja_method_case, .variant = CASE_LOWER},
    {"upper", jinja_method_case, .variant = CASE_UPPER},
    {"capitalize", jinja_method_case, .variant = CASE_CAPITALIZED},
    {"title", jinja_method_case, .variant = CASE_JINJA_TITLE},
    {"indent", filter_indent, .parameters = {"width", "first", "blank"}},
    {"tojson", filter_tojson, .parameters = {"ensure_ascii", "indent", "separators", "sort_keys"}},
    {"int", filter_int, .parameters = {"default"}},
    {"float", filter_float, .parameters = {"default"}},
    {"abs", .function = filter_abs},
    {0},
};
