#include "text/vocabulary_json.h"

#include "base/text_file.h"

#include <json_object_iterator.h>
#include <stdlib.h>
#include <string.h>

static const char escaped_nul[] = "\\u0000";
static const char nul_in_key[] = "\xFF"; /* UTF-8 never uses it */

/* The offset just after the string that opens at `start`. */
static size_t string_end(text_span text, size_t start)
{
    for (size_t at = start + 1; at < text.length; at += text.bytes[at] == '\\' ? 2 : 1)
        if (text.bytes[at] == '"')
            return at + 1;
    return text.length;
}

static tenon_status append_key(text_buffer *result, text_span key, tenon_error *error)
{
    for (size_t at = 0; at < key.length;) {
        const text_span rest = span_slice(key, at, key.length);
        const bool is_nul = span_starts_with(rest, span_of(escaped_nul));
        const size_t length = is_nul ? strlen(escaped_nul) : rest.bytes[0] == '\\' ? 2 : 1;
        TENON_TRY(buffer_append(result, is_nul ? span_of(nul_in_key) : span_slice(rest, 0, length),
                                error));
        at += length;
    }
    return TENON_OK;
}

static tenon_status protect_keys(text_span text, text_buffer *result, tenon_error *error)
{
    size_t copied = 0;
    for (size_t start, end = 0; (start = span_find(text, end, span_of("\""))) < text.length;) {
        size_t next = end = string_end(text, start);
        while (next < text.length && (uint8_t)text.bytes[next] <= ' ')
            next++;
        if (next == text.length || text.bytes[next] != ':')
            continue;
        TENON_TRY(buffer_append(result, span_slice(text, copied, start), error));
        TENON_TRY(append_key(result, span_slice(text, start, end), error));
        copied = end;
    }
    return buffer_append(result, span_slice(text, copied, text.length), error);
}

tenon_status vocabulary_parse_json(text_span text, json_object **root, tenon_error *error)
{
    if (span_find(text, 0, span_of(escaped_nul)) == text.length)
        return json_parse(text.bytes, text.length, root, error);
    text_buffer protected = {0};
    tenon_status status = protect_keys(text, &protected, error);
    if (status == TENON_OK)
        status = json_parse(protected.bytes, protected.length, root, error);
    free(protected.bytes);
    return status;
}

static tenon_status read_entries(vocabulary *self, json_object *object, text_buffer *spelling,
                                 tenon_error *error)
{
    const struct json_object_iterator end = json_object_iter_end(object);
    for (struct json_object_iterator entry = json_object_iter_begin(object);
         !json_object_iter_equal(&entry, &end); json_object_iter_next(&entry)) {
        const json_object *value = json_object_iter_peek_value(&entry);
        const uint32_t id = json_object_is_type(value, json_type_int)
                                ? (uint32_t)json_object_get_int(value)
                                : TOKEN_NONE;
        spelling->length = 0;
        TENON_TRY(buffer_append_replaced(spelling, span_of(json_object_iter_peek_name(&entry)),
                                         span_of(nul_in_key), (text_span){"", 1}, error));
        TENON_TRY(vocabulary_add(self, buffer_span(spelling), id, error));
    }
    return TENON_OK;
}

tenon_status vocabulary_read(vocabulary *self, json_object *object, tenon_error *error)
{
    if (!json_object_is_type(object, json_type_object))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "\"vocab\" must map tokens to ids");
    text_buffer spelling = {0};
    const tenon_status status = read_entries(self, object, &spelling, error);
    free(spelling.bytes);
    return status;
}

tenon_status vocabulary_load(vocabulary *self, const char *path, tenon_error *error)
{
    text_file file;
    TENON_TRY(text_file_read(path, &file, error));
    json_object *root = NULL;
    tenon_status status = vocabulary_parse_json((text_span){file.bytes, file.length}, &root, error);
    if (status == TENON_OK)
        status = vocabulary_read(self, root, error);
    json_object_put(root);
    free(file.bytes);
    if (status != TENON_OK)
        error_prefix(error, "%s", path);
    return status;
}
