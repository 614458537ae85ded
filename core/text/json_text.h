/* Strings and arrays of parsed JSON, where a value of another type counts as empty. */
#ifndef TENON_TEXT_JSON_TEXT_H
#define TENON_TEXT_JSON_TEXT_H

#include "base/json.h"
#include "text/buffer.h"

/* Borrowed, and empty for anything but a string. */
text_span json_span(const json_object *string);
/* The same, for a member that must be UTF-8 and not empty. */
tenon_status json_require_text(const json_object *object, const char *key, text_span *text,
                               tenon_error *error);
bool json_is_text(const json_object *value, const char *text);
/* Zero for anything but an array. */
size_t json_length(const json_object *array);

#endif
