#include "server/json_writer.h"

#include "text/unicode.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    REPLACEMENT_CHARACTER = 0xFFFD
};

void writer_free(json_writer *out)
{
    free(out->text.bytes);
    *out = (json_writer){0};
}

static void append_span(json_writer *out, text_span text)
{
    tenon_error unused;
    if (!out->has_failed && text.length > 0)
        out->has_failed = buffer_append(&out->text, text, &unused) != TENON_OK;
}

static void append(json_writer *out, const char *text)
{
    append_span(out, span_of(text));
}

void emit_raw(json_writer *out, const char *text)
{
    append(out, text);
    out->needs_comma = false;
}

static void begin_value(json_writer *out, const char *key, const char *text)
{
    if (out->needs_comma)
        append(out, ",");
    if (key) {
        append(out, "\"");
        append(out, key);
        append(out, "\":");
    }
    append(out, text);
    out->needs_comma = true;
}

void emit_object(json_writer *out, const char *key)
{
    begin_value(out, key, "{");
    out->needs_comma = false;
}

void emit_object_end(json_writer *out)
{
    append(out, "}");
    out->needs_comma = true;
}

void emit_array(json_writer *out, const char *key)
{
    begin_value(out, key, "[");
    out->needs_comma = false;
}

void emit_array_end(json_writer *out)
{
    append(out, "]");
    out->needs_comma = true;
}

void emit_json(json_writer *out, const char *key, const char *text)
{
    begin_value(out, key, text);
}

void emit_null(json_writer *out, const char *key)
{
    begin_value(out, key, "null");
}

void emit_bool(json_writer *out, const char *key, bool value)
{
    begin_value(out, key, value ? "true" : "false");
}

void emit_integer(json_writer *out, const char *key, int64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    begin_value(out, key, digits);
}

void emit_float(json_writer *out, const char *key, float value)
{
    /* The point stays, since some clients tell 0 from 0.0. */
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%#.9g", value);
    begin_value(out, key, digits);
    if (digits[length - 1] == '.')
        append(out, "0");
}

void emit_tokens(json_writer *out, const char *key, const int32_t *tokens, size_t count)
{
    emit_array(out, key);
    for (size_t i = 0; i < count; i++)
        emit_integer(out, NULL, tokens[i]);
    emit_array_end(out);
}

/* JSON allows Unicode's other line breaks, but some clients cut a stream's events at them. */
static bool needs_escape(int32_t code)
{
    return code < ' ' || code == '"' || code == '\\' || code == 0x85 || code == 0x2028 ||
           code == 0x2029;
}

static void append_escape(json_writer *out, int32_t code)
{
    char escape[16];
    if (code == '"' || code == '\\' || code == '\n')
        snprintf(escape, sizeof escape, "\\%c", code == '\n' ? 'n' : code);
    else
        snprintf(escape, sizeof escape, "\\u%04x", code < 0 ? REPLACEMENT_CHARACTER : code);
    append(out, escape);
}

/* Where the run of ASCII that needs no escape ends. */
static size_t skip_plain(const char *bytes, size_t at, size_t length)
{
    while (at < length && (uint8_t)bytes[at] < 0x80 && !needs_escape(bytes[at]))
        at++;
    return at;
}

static void append_escaped(json_writer *out, text_span text)
{
    size_t written = 0;
    for (size_t at = 0; (at = skip_plain(text.bytes, at, text.length)) < text.length;) {
        const character next = character_first(span_slice(text, at, text.length));
        if (needs_escape(next.code)) {
            append_span(out, span_slice(text, written, at));
            append_escape(out, next.code);
            written = at + next.length;
        }
        at += next.length;
    }
    if (written < text.length)
        append_span(out, span_slice(text, written, text.length));
}

void emit_joined(json_writer *out, const char *key, text_span first, text_span second)
{
    begin_value(out, key, "\"");
    append_escaped(out, first);
    append_escaped(out, second);
    append(out, "\"");
}

void emit_text(json_writer *out, const char *key, text_span text)
{
    emit_joined(out, key, text, span_of(""));
}

void emit_key(json_writer *out, text_span key)
{
    emit_text(out, NULL, key);
    emit_raw(out, ":");
}

void emit_string(json_writer *out, const char *key, const char *text)
{
    if (text)
        emit_text(out, key, span_of(text));
    else
        emit_null(out, key);
}
