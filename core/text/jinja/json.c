#include "text/jinja/json.h"

#include "text/jinja/compare.h"
#include "text/jinja/number.h"
#include "text/jinja/print.h"
#include "text/json_text.h"

#include <json_object_iterator.h>
#include <math.h>
#include <string.h>

static jinja_value quote(jinja_run *run, text_span bytes)
{
    if (unicode_valid_length(bytes) < bytes.length)
        return jinja_fail(run, "a string in the chat is not UTF-8: convert it to UTF-8");
    return jinja_string(jinja_borrow(run, bytes, true));
}

static jinja_value from_array(jinja_run *run, const json_object *array)
{
    jinja_list items = {0};
    for (size_t i = 0; i < json_length(array); i++)
        jinja_push(run, &items, jinja_from_json(run, json_object_array_get_idx(array, i)));
    return jinja_sequence(JINJA_LIST, items);
}

static jinja_value from_object(jinja_run *run, const json_object *object)
{
    jinja_dict dict = {0};
    const struct json_object_iterator end = json_object_iter_end(object);
    for (struct json_object_iterator entry = json_object_iter_begin((json_object *)object);
         !json_object_iter_equal(&entry, &end); json_object_iter_next(&entry)) {
        jinja_push(run, &dict.keys, quote(run, span_of(json_object_iter_peek_name(&entry))));
        jinja_push(run, &dict.values, jinja_from_json(run, json_object_iter_peek_value(&entry)));
    }
    return jinja_mapping(run, JINJA_DICT, dict);
}

static jinja_value from_any(jinja_run *run, const json_object *json)
{
    switch (json_object_get_type(json)) {
    case json_type_boolean:
        return jinja_boolean(json_object_get_boolean(json));
    case json_type_int:
        if (json_object_get_uint64(json) <= INT64_MAX)
            return jinja_integer(json_object_get_int64(json));
        return (jinja_value){.kind = JINJA_INTEGER,
                             .is_huge = true,
                             .integer = (int64_t)json_object_get_uint64(json)};
    case json_type_double:
        return jinja_float(json_object_get_double(json));
    case json_type_string:
        return quote(run, json_span(json));
    case json_type_array:
        return from_array(run, json);
    case json_type_object:
        return from_object(run, json);
    default:
        return JINJA_NONE_VALUE;
    }
}

jinja_value jinja_from_json(jinja_run *run, const json_object *json)
{
    if (!jinja_enter(run))
        return JINJA_UNDEFINED_VALUE;
    const jinja_value value = from_any(run, json);
    jinja_leave(run);
    return value;
}

typedef struct json_writer {
    jinja_run *run;
    const jinja_json_style *style;
    jinja_text out;
} json_writer;

static const char *escape_controls(int32_t code, char scratch[JINJA_ESCAPE_BYTES])
{
    static const char named[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    if (code >= ' ' && code != '"' && code != '\\')
        return NULL;
    const char *found = code ? strchr(named, code) : NULL;
    if (found)
        (void)snprintf(scratch, JINJA_ESCAPE_BYTES, "\\%c", letters[found - named]);
    else
        (void)snprintf(scratch, JINJA_ESCAPE_BYTES, "\\u%04x", (uint32_t)code);
    return scratch;
}

static const char *escape_all_but_ascii(int32_t code, char scratch[JINJA_ESCAPE_BYTES])
{
    if (code <= '~')
        return escape_controls(code, scratch);
    const uint32_t beyond = (uint32_t)code - 0x10000;
    if (code < 0x10000)
        (void)snprintf(scratch, JINJA_ESCAPE_BYTES, "\\u%04x", (uint32_t)code);
    else
        (void)snprintf(scratch, JINJA_ESCAPE_BYTES, "\\u%04x\\u%04x",
                       0xD800 + ((beyond >> 10) & 0x3FF), 0xDC00 + (beyond & 0x3FF));
    return scratch;
}

static void write_own(json_writer *self, const char *text)
{
    jinja_append_own(self->run, &self->out, text);
}

static void break_line(json_writer *self, size_t level)
{
    if (!self->style->breaks_lines || !jinja_spend(self->run, level))
        return;
    write_own(self, "\n");
    while (level--)
        jinja_append(self->run, &self->out, self->style->indent);
}

static void write_scalar(json_writer *self, jinja_value value)
{
    if (value.kind == JINJA_STRING) {
        write_own(self, "\"");
        jinja_append_escaped(self->run, &self->out, value.text,
                             self->style->ascii_only ? escape_all_but_ascii : escape_controls);
        write_own(self, "\"");
    } else if (value.kind == JINJA_NONE) {
        write_own(self, "null");
    } else if (value.kind == JINJA_BOOLEAN) {
        write_own(self, value.integer ? "true" : "false");
    } else if (value.kind == JINJA_FLOAT && !isfinite(value.real)) {
        write_own(self, isnan(value.real) ? "NaN" : value.real < 0 ? "-Infinity" : "Infinity");
    } else if (jinja_is_number(value)) {
        jinja_append_number(self->run, &self->out, value);
    } else {
        jinja_mismatch(self->run, "tojson", "what JSON can hold", value);
    }
}

static void write_key(json_writer *self, jinja_value key)
{
    const char *quotes = key.kind == JINJA_STRING ? "" : "\"";
    write_own(self, quotes);
    write_scalar(self, key);
    write_own(self, quotes);
    jinja_append(self->run, &self->out, self->style->after_key);
}

static void write_value(json_writer *self, jinja_value value, size_t level)
{
    jinja_run *run = self->run;
    const bool is_dict = value.kind == JINJA_DICT;
    if (!is_dict && value.kind != JINJA_LIST && value.kind != JINJA_TUPLE) {
        write_scalar(self, value);
        return;
    }
    if (!jinja_enter(run))
        return;
    jinja_dict all = is_dict ? *value.dict : (jinja_dict){.values = value.list};
    if (is_dict && self->style->sorts_keys)
        all = (jinja_dict){jinja_sort(run, all.keys, all.keys, false),
                           jinja_sort(run, all.values, all.keys, false)};

    write_own(self, is_dict ? "{" : "[");
    for (size_t i = 0; i < all.values.count && run->status == TENON_OK; i++) {
        if (i)
            jinja_append(run, &self->out, self->style->after_item);
        break_line(self, level + 1);
        if (is_dict)
            write_key(self, jinja_at(all.keys, i));
        write_value(self, jinja_at(all.values, i), level + 1);
    }
    if (all.values.count)
        break_line(self, level);
    write_own(self, is_dict ? "}" : "]");
    jinja_leave(run);
}

jinja_text jinja_to_json(jinja_run *run, jinja_value value, const jinja_json_style *style)
{
    json_writer writer = {.run = run, .style = style};
    write_value(&writer, value, 0);
    return writer.out;
}
