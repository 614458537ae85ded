#include "text/json_text.h"

#include "text/unicode.h"

#include <string.h>

text_span json_span(const json_object *string)
{
    if (!json_object_is_type(string, json_type_string))
        return span_of("");
    return (text_span){json_object_get_string((json_object *)string),
                       (size_t)json_object_get_string_len(string)};
}

tenon_status json_require_text(const json_object *object, const char *key, text_span *text,
                               tenon_error *error)
{
    *text = json_span(json_member(object, key));
    if (text->length == 0 || unicode_valid_length(*text) != text->length)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "\"%s\" must be UTF-8 text, and not empty",
                          key);
    return TENON_OK;
}

bool json_is_text(const json_object *value, const char *text)
{
    return json_object_is_type(value, json_type_string) &&
           json_span(value).length == strlen(text) &&
           span_starts_with(json_span(value), span_of(text));
}

size_t json_length(const json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}
