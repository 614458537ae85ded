/* Writes JSON straight to text. A tree of json-c objects would take some twenty times the memory
 * of a reply with log-probabilities, and could not have NUL in a key. */
#ifndef TENON_SERVER_JSON_WRITER_H
#define TENON_SERVER_JSON_WRITER_H

#include "text/buffer.h"

/* Starts as {0}. Its user checks has_failed once, at the end. */
typedef struct json_writer {
    text_buffer text;
    bool needs_comma;
    bool has_failed; /* memory ran out, and the text is incomplete */
} json_writer;

void writer_free(json_writer *out);

/* Text between documents, such as the framing of an event. */
void emit_raw(json_writer *out, const char *text);

/* `key` needs no escapes. It is NULL at the top, in an array, and after emit_key. */
void emit_object(json_writer *out, const char *key);
void emit_object_end(json_writer *out);
void emit_array(json_writer *out, const char *key);
void emit_array_end(json_writer *out);
void emit_null(json_writer *out, const char *key);
void emit_bool(json_writer *out, const char *key, bool value);
void emit_integer(json_writer *out, const char *key, int64_t value);
/* Finite. It reads back as the same float. */
void emit_float(json_writer *out, const char *key, float value);
void emit_tokens(json_writer *out, const char *key, const int32_t *tokens, size_t count);
/* `text` is one JSON value already. */
void emit_json(json_writer *out, const char *key, const char *text);

/* In these, bytes that are not UTF-8 become U+FFFD. */
void emit_key(json_writer *out, text_span key);
void emit_text(json_writer *out, const char *key, text_span text);
void emit_joined(json_writer *out, const char *key, text_span first, text_span second);
/* NULL gives null. */
void emit_string(json_writer *out, const char *key, const char *text);

#endif
