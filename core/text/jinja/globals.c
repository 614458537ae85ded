/* The functions that every template can call: Jinja2's, and the two that transformers adds. */
#include "text/jinja/builtin.h"
#include "text/jinja/print.h"

#include <locale.h>
#include <string.h>

enum {
    MAX_RANGE = 100000, /* as in Jinja2's sandbox */
    STEPS_PER_DATE_FIELD = 32,
};

static jinja_value global_range(const jinja_call *call)
{
    const size_t stop_at = call->bound[1] ? 1 : 0;
    const int64_t stop = jinja_integer_argument(call, stop_at, 0);
    const int64_t step = jinja_integer_argument(call, 2, 1);
    int64_t next = stop_at ? jinja_integer_argument(call, 0, 0) : 0;
    if (step == 0)
        return jinja_fail(call->run, "a range's step is zero");

    jinja_list numbers = {0};
    while ((step > 0 ? next < stop : next > stop) && call->run->status == TENON_OK) {
        if (numbers.count == MAX_RANGE)
            return jinja_fail(call->run, "a range has more than %d numbers", MAX_RANGE);
        jinja_push(call->run, &numbers, jinja_integer(next));
        if (__builtin_add_overflow(next, step, &next))
            break;
    }
    return jinja_sequence(JINJA_RANGE, numbers);
}

/* From a dict or from pairs. */
static void store_all(const jinja_call *call, jinja_dict *dict, jinja_value source)
{
    jinja_run *run = call->run;
    const jinja_list pairs =
        source.kind == JINJA_DICT ? jinja_entries(run, source.dict) : jinja_iterate(run, source);
    for (size_t i = 0; i < pairs.count && run->status == TENON_OK; i++) {
        const jinja_list pair = jinja_iterate(run, jinja_at(pairs, i));
        if (pair.count != 2)
            jinja_fail(run, "%s needs pairs of a key and a value", call->builtin->name);
        jinja_store(run, dict, jinja_at(pair, 0), jinja_at(pair, 1));
    }
}

/* The variant is the kind to make. */
static jinja_value global_mapping(const jinja_call *call)
{
    const jinja_arguments *arguments = call->arguments;
    jinja_dict dict = {0};
    for (size_t i = 0; i < arguments->count; i++)
        if (arguments->names[i].length)
            jinja_store(call->run, &dict, jinja_string(arguments->names[i]), arguments->values[i]);
        else if (i == 0)
            store_all(call, &dict, arguments->values[0]);
        else
            jinja_fail(call->run, "%s takes one argument without a name", call->builtin->name);
    return jinja_mapping(call->run, (jinja_kind)call->builtin->variant, dict);
}

static jinja_value global_raise_exception(const jinja_call *call)
{
    const jinja_text message = jinja_str(call->run, jinja_argument(call, 0));
    if (call->run->status == TENON_OK) {
        call->run->raised = true;
        call->run->line = 0; /* the message is for the client, who has no use for one */
    }
    return jinja_fail(call->run, "%.*s", JINJA_SHOW(message));
}

/* Appends the field that `format` begins with, in English, and returns the length of its code. */
static size_t append_date_field(jinja_run *run, jinja_text *out, jinja_text format)
{
    char code[4] = "";
    const size_t length = span_starts_with(jinja_span(format), span_of("%-")) ? 3 : 2;
    if (length <= format.length)
        memcpy(code, jinja_span(format).bytes, length);
    if (!code[length - 1] || !strchr("aAbBcCdDeFgGhHIjklmMnpRStTuUVwWxXyY%", code[length - 1])) {
        jinja_refuse(run, "the date format '%.*s'", JINJA_SHOW(format));
        return format.length;
    }
    struct tm now;
    char field[64] = "";
    locale_t english = newlocale(LC_ALL_MASK, "C", NULL);
    if (!english || !localtime_r(&run->now, &now) ||
        !strftime_l(field, sizeof field, code, &now, english))
        jinja_fail(run, "the date cannot be read");
    if (english)
        freelocale(english);
    jinja_append_own(run, out, field);
    return length;
}

static jinja_value global_strftime_now(const jinja_call *call)
{
    jinja_run *run = call->run;
    jinja_text rest = jinja_text_argument(call, 0), out = {0};
    for (size_t at; (at = jinja_find(run, rest, 0, span_of("%"))) != SIZE_MAX;) {
        jinja_spend(run, STEPS_PER_DATE_FIELD);
        jinja_append(run, &out, jinja_cut(rest, 0, at));
        at += append_date_field(run, &out, jinja_cut(rest, at, rest.length));
        rest = jinja_cut(rest, at, rest.length);
    }
    jinja_append(run, &out, rest);
    return jinja_string(out);
}

const jinja_builtin jinja_globals[] = {
    {"range", global_range, .parameters = {"start", "stop", "step"}, .required = 1},
    {"dict", global_mapping, JINJA_DICT, .is_variadic = true},
    {"namespace", global_mapping, JINJA_NAMESPACE, .is_variadic = true},
    {"raise_exception", global_raise_exception, .parameters = {"message"}, .required = 1},
    {"strftime_now", global_strftime_now, .parameters = {"format"}, .required = 1},
    {0},
};
