#include "server/body.h"

#include "base/json.h"
#include "text/unicode.h"

#include <string.h>

/* json-c takes some 700 bytes for an object and 80 for a number, however short their text. */
enum {
    MAX_CONTAINERS = 1 << 16,
    MAX_VALUES = 1 << 21,
};

static bool is_too_intricate(text_span body, json_tally *tally)
{
    char quote = 0;
    for (size_t at = 0; at < body.length; at++) {
        const char byte = body.bytes[at];
        if (quote && byte == '\\')
            at++;
        else if (quote && byte == quote)
            quote = 0;
        else if (!quote && (byte == '"' || byte == '\'')) /* json-c takes both around a key */
            quote = byte;
        tally->containers += !quote && (byte == '{' || byte == '[');
        tally->values += !quote && byte == ',';
    }
    return tally->containers > MAX_CONTAINERS || tally->values > MAX_VALUES;
}

json_object *body_parse(text_span body, json_tally *tally, api_error *error)
{
    const size_t valid_length = unicode_valid_length(body);
    json_object *root = NULL;
    tenon_error cause;
    if (valid_length < body.length)
        API_REFUSE(error, NULL, "the body is not UTF-8 at byte %zu: send JSON in UTF-8",
                   valid_length);
    else if (body.length > 0 && memchr(body.bytes, 0, body.length)) /* json-c would stop there */
        API_REFUSE(error, NULL, "the body is not valid JSON: write NUL as \\u0000, in a string");
    else if (is_too_intricate(body, tally))
        API_REFUSE(error, NULL,
                   "the body has more than %d objects and arrays, or %d values: split the request",
                   MAX_CONTAINERS, MAX_VALUES);
    else
        api_check(error, NULL, json_parse(body.bytes, body.length, &root, &cause), &cause);
    return root;
}
