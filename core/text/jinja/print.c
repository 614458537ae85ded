#include "text/jinja/print.h"

#include "text/jinja/number.h"

#include <string.h>
#include <utf8proc.h>

void jinja_append_escaped(jinja_run *run, jinja_text *out, jinja_text text, jinja_escaper *escape)
{
    if (!jinja_spend(run, text.length / 2))
        return;
    size_t copied = 0;
    for (size_t at = 0; at < text.length;) {
        const character here = jinja_character_at(text, at);
        char scratch[JINJA_ESCAPE_BYTES];
        const char *spelling = escape(here.code, scratch);
        if (spelling) {
            jinja_append(run, out, jinja_cut(text, copied, at));
            jinja_append_span(run, out, span_of(spelling), jinja_is_quoted_at(text, at));
            copied = at + here.length;
        }
        at += here.length;
    }
    jinja_append(run, out, jinja_cut(text, copied, text.length));
}

static bool is_printable(int32_t code)
{
    const utf8proc_category_t category = utf8proc_category(code);
    return code == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

static const char *escape_in_double_quotes(int32_t code, char scratch[JINJA_ESCAPE_BYTES])
{
    switch (code) {
    case '\\':
        return "\\\\";
    case '\n':
        return "\\n";
    case '\r':
        return "\\r";
    case '\t':
        return "\\t";
    default:
        if (is_printable(code))
            return NULL;
        (void)snprintf(scratch, JINJA_ESCAPE_BYTES,
                       code < 0x100     ? "\\x%02x"
                       : code < 0x10000 ? "\\u%04x"
                                        : "\\U%08x",
                       (uint32_t)code);
        return scratch;
    }
}

static const char *escape_in_single_quotes(int32_t code, char scratch[JINJA_ESCAPE_BYTES])
{
    return code == '\'' ? "\\'" : escape_in_double_quotes(code, scratch);
}

static void append_string(jinja_run *run, jinja_text *out, jinja_value string)
{
    const text_span bytes = jinja_span(string.text);
    const bool doubled =
        memchr(bytes.bytes, '\'', bytes.length) && !memchr(bytes.bytes, '"', bytes.length);
    jinja_append_own(run, out, string.is_markup ? "Markup(" : "");
    jinja_append_own(run, out, doubled ? "\"" : "'");
    jinja_append_escaped(run, out, string.text,
                         doubled ? escape_in_double_quotes : escape_in_single_quotes);
    jinja_append_own(run, out, doubled ? "\"" : "'");
    jinja_append_own(run, out, string.is_markup ? ")" : "");
}

static void append_repr(jinja_run *run, jinja_text *out, jinja_value value);

/* `keys` is empty unless the items are a dict's. */
static void append_items(jinja_run *run, jinja_text *out, const char *opening, jinja_list keys,
                         jinja_list items, const char *closing)
{
    jinja_append_own(run, out, opening);
    for (size_t i = 0; i < items.count && run->status == TENON_OK; i++) {
        jinja_append_own(run, out, i ? ", " : "");
        if (keys.count) {
            append_repr(run, out, jinja_at(keys, i));
            jinja_append_own(run, out, ": ");
        }
        append_repr(run, out, jinja_at(items, i));
    }
    jinja_append_own(run, out, closing);
}

static void append_repr(jinja_run *run, jinja_text *out, jinja_value value)
{
    static const jinja_list no_keys;
    if (!jinja_enter(run))
        return;
    switch (value.kind) {
    case JINJA_UNDEFINED:
        jinja_append_own(run, out, "Undefined");
        break;
    case JINJA_NONE:
        jinja_append_own(run, out, "None");
        break;
    case JINJA_BOOLEAN:
        jinja_append_own(run, out, value.integer ? "True" : "False");
        break;
    case JINJA_INTEGER:
    case JINJA_FLOAT:
        jinja_append_number(run, out, value);
        break;
    case JINJA_STRING:
        append_string(run, out, value);
        break;
    case JINJA_LIST:
        append_items(run, out, "[", no_keys, value.list, "]");
        break;
    case JINJA_TUPLE:
        append_items(run, out, "(", no_keys, value.list, value.list.count == 1 ? ",)" : ")");
        break;
    case JINJA_DICT:
        append_items(run, out, "{", value.dict->keys, value.dict->values, "}");
        break;
    default:
        jinja_refuse(run, "printing %s", jinja_kind_name(value));
    }
    jinja_leave(run);
}

jinja_text jinja_str(jinja_run *run, jinja_value value)
{
    if (value.kind == JINJA_STRING)
        return value.text;
    jinja_text text = {0};
    if (value.kind != JINJA_UNDEFINED)
        append_repr(run, &text, value);
    return text;
}

static const char *escape_for_html(int32_t code, char scratch[JINJA_ESCAPE_BYTES])
{
    if (code == '"' || code == '\'') {
        (void)snprintf(scratch, JINJA_ESCAPE_BYTES, "&#%d;", code);
        return scratch;
    }
    return code == '&' ? "&amp;" : code == '<' ? "&lt;" : code == '>' ? "&gt;" : NULL;
}

jinja_value jinja_escape(jinja_run *run, jinja_value value)
{
    if (value.is_markup)
        return value;
    jinja_value markup = {.kind = JINJA_STRING, .is_markup = true, .text = {0}};
    jinja_append_escaped(run, &markup.text, jinja_str(run, value), escape_for_html);
    return markup;
}
