#include "base/json.h"

#include "base/text_file.h"

#include <json_tokener.h>
#include <json_visit.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <utf8proc.h>

enum {
    MAX_DEPTH = 64,
    ESCAPE_LENGTH = 6, /* \uXXXX */
    PAIR_LENGTH = 2 * ESCAPE_LENGTH,
};

/* -1 unless `text` starts with \uXXXX. */
static int32_t escaped_unit(const char *text)
{
    char digits[5] = "";
    memcpy(digits, text + 2, 4);
    const bool is_escape =
        text[0] == '\\' && text[1] == 'u' && strspn(digits, "0123456789abcdefABCDEF") == 4;
    return is_escape ? (int32_t)strtol(digits, NULL, 16) : -1;
}

/* json-c 0.16 turns an escaped character into U+FFFD if its low 16 bits look like a surrogate's, as
 * those of 2,048 CJK ideographs do. Returns where the next such escape starts, or `length`. */
static size_t find_misread_pair(const char *text, size_t from, size_t length, int32_t *code)
{
    for (size_t at = from; at + PAIR_LENGTH <= length; at += 2) {
        const char *backslash = memchr(text + at, '\\', length - PAIR_LENGTH + 1 - at);
        if (!backslash)
            break;
        at = (size_t)(backslash - text);
        const int32_t high = escaped_unit(backslash);
        const int32_t low =
            (high & ~0x3C1) == 0xD836 ? escaped_unit(backslash + ESCAPE_LENGTH) : -1;
        *code = 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF);
        if ((low & ~0x3FF) == 0xDC00)
            return at;
    }
    return length;
}

/* `digits` has no sign. */
static bool exceeds_64_bits(const char *digits, size_t count, bool is_negative)
{
    const char *most = is_negative ? "9223372036854775808" : "18446744073709551615";
    if (count == 0 || digits[0] == '0')
        return false;
    return count > strlen(most) || (count == strlen(most) && memcmp(digits, most, count) > 0);
}

/* json-c 0.16 clamps an integer that exceeds 64 bits, and later ones refuse it, though many a
 * tokenizer_config.json has one. Returns where the next ends, or `length`. `from` is in no string.
 */
static size_t find_huge_integer_end(const char *text, size_t from, size_t length)
{
    for (size_t at = from; at < length;) {
        const char quote = text[at];
        if (quote == '"' || quote == '\'') { /* json-c 0.16 lets keys have single quotes */
            for (at++; at < length && text[at] != quote;)
                at += text[at] == '\\' ? 2 : 1;
            at++;
            continue;
        }
        const bool is_negative = text[at] == '-';
        const size_t first = at + is_negative;
        size_t digits = 0;
        for (at = first; at < length && text[at] && strchr("0123456789+-.eE", text[at]); at++)
            digits += text[at] >= '0' && text[at] <= '9';
        if (digits == at - first && exceeds_64_bits(text + first, digits, is_negative))
            return at;
        at += at == first && !is_negative;
    }
    return length;
}

static const char float_suffix[] = "E+0000";

/* json-c keeps a float's text, and writes that out again. The parameters are json_c_visit's. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static int drop_suffix(json_object *value, int flags, json_object *parent, const char *key,
                       size_t *index, void *context)
{
    (void)flags, (void)parent, (void)key, (void)index, (void)context;
    char *text =
        json_object_is_type(value, json_type_double) ? json_object_get_userdata(value) : NULL;
    char *suffix = text ? strchr(text, 'E') : NULL;
    if (suffix && strcmp(suffix, float_suffix) == 0)
        *suffix = '\0';
    return JSON_C_VISIT_RETURN_CONTINUE;
}

/* Feeds those characters as UTF-8 instead, and those integers as floats, of which the first ends
 * at `integer_end`. *end is how far the text was read. */
static json_object *feed(json_tokener *tokener, const char *text, size_t length, size_t integer_end,
                         size_t *end)
{
    int32_t code = 0;
    size_t pair = find_misread_pair(text, 0, length, &code);
    for (size_t start = 0;;) {
        const size_t stop = pair < integer_end ? pair : integer_end;
        json_object *parsed = json_tokener_parse_ex(tokener, text + start, (int)(stop - start));
        *end = start + json_tokener_get_parse_end(tokener);
        if (stop == length || json_tokener_get_error(tokener) != json_tokener_continue)
            return parsed;
        if (stop == integer_end) {
            parsed = json_tokener_parse_ex(tokener, float_suffix, sizeof float_suffix - 1);
            start = stop;
            integer_end = find_huge_integer_end(text, start, length);
        } else {
            uint8_t bytes[4];
            const int count = (int)utf8proc_encode_char(code, bytes);
            parsed = json_tokener_parse_ex(tokener, (char *)bytes, count);
            start = stop + PAIR_LENGTH;
            pair = find_misread_pair(text, start, length, &code);
        }
        if (json_tokener_get_error(tokener) != json_tokener_continue)
            return parsed;
    }
}

static bool follows_comma(const char *text, size_t at)
{
    while (at > 0 && (uint8_t)text[at - 1] <= ' ')
        at--;
    return at > 0 && text[at - 1] == ',';
}

/* json-c has the same two words for all the slips that people commonly make. */
static const char *describe_fault(const char *text, size_t length, size_t at,
                                  enum json_tokener_error cause)
{
    if (cause == json_tokener_continue)
        return "the text is cut off";
    const char found = (char)(at < length && cause != json_tokener_error_depth ? text[at] : 0);
    if (found == '/' || found == '#' || found == ';')
        return "JSON has no comments: remove this one";
    if ((found == '}' || found == ']') && follows_comma(text, at))
        return "remove the comma before the closing bracket";
    if (found == '\'' || found == '\xE2')
        return "JSON takes only straight double quotes";
    if (found == '<' && at == 0)
        return "this is a web page: download the file itself";
    return json_tokener_error_desc(cause);
}

tenon_status json_parse(const char *text, size_t length, json_object **root, tenon_error *error)
{
    *root = NULL;
    if (length == 0 || length > INT_MAX)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the JSON is %s",
                          length ? "larger than 2 GiB" : "empty");
    json_tokener *tokener = json_tokener_new_ex(MAX_DEPTH);
    if (!tokener)
        return FAIL_NO_MEMORY(error, "reading JSON");

    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    size_t end = 0;
    const size_t integer_end = find_huge_integer_end(text, 0, length);
    json_object *parsed = feed(tokener, text, length, integer_end, &end);
    const enum json_tokener_error cause = json_tokener_get_error(tokener);
    json_tokener_free(tokener);

    if (cause != json_tokener_success)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "line %zu is not valid JSON (%s)",
                          text_line_at(text, end < length ? end : length),
                          describe_fault(text, length, end, cause));
    if (!json_object_is_type(parsed, json_type_object)) {
        json_object_put(parsed);
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the JSON must be an object, in { }");
    }
    if (integer_end < length)
        (void)json_c_visit(parsed, 0, drop_suffix, NULL);
    *root = parsed;
    return TENON_OK;
}

tenon_status json_load(const char *path, json_object **root, tenon_error *error)
{
    *root = NULL;
    /* Some files are read twice, which a pipe does not allow. */
    struct stat kind;
    if (stat(path, &kind) == 0 && !S_ISREG(kind.st_mode))
        return TENON_FAIL(error, TENON_ERROR_IO, "%s is not a regular file", path);
    text_file file;
    TENON_TRY(text_file_read(path, &file, error));
    const tenon_status status = json_parse(file.bytes, file.length, root, error);
    free(file.bytes);
    if (status != TENON_OK)
        error_prefix(error, "%s", path);
    return status;
}

json_object *json_member(const json_object *object, const char *key)
{
    json_object *member = NULL;
    json_object_object_get_ex(object, key, &member);
    return member;
}

static tenon_status wrong_type(json_object *member, const char *key, const char *wanted,
                               tenon_error *error)
{
    return TENON_FAIL(error, TENON_ERROR_INVALID, "\"%s\" must be %s, not %.80s", key, wanted,
                      json_object_to_json_string_ext(member, JSON_C_TO_STRING_NOSLASHESCAPE));
}

/* NaN for anything but a number. */
static double number_of(const json_object *member)
{
    const json_type type = json_object_get_type(member);
    return type == json_type_int || type == json_type_double ? json_object_get_double(member) : NAN;
}

tenon_status json_read_bool(const json_object *object, const char *key, bool *value,
                            tenon_error *error)
{
    json_object *member = json_member(object, key);
    if (!member)
        return TENON_OK;
    if (!json_object_is_type(member, json_type_boolean))
        return wrong_type(member, key, "true or false", error);
    *value = json_object_get_boolean(member);
    return TENON_OK;
}

tenon_status json_read_uint32(const json_object *object, const char *key, uint32_t *value,
                              tenon_error *error)
{
    json_object *member = json_member(object, key);
    if (!member)
        return TENON_OK;
    const double number = number_of(member);
    if (number != floor(number) || number < 0 || number > UINT32_MAX)
        return wrong_type(member, key, "a whole number from 0 to 4294967295", error);
    *value = (uint32_t)number;
    return TENON_OK;
}

tenon_status json_read_number(const json_object *object, const char *key, double *value,
                              tenon_error *error)
{
    json_object *member = json_member(object, key);
    if (!member)
        return TENON_OK;
    if (!isfinite(number_of(member)))
        return wrong_type(member, key, "a finite number", error);
    *value = number_of(member);
    return TENON_OK;
}

tenon_status json_read_string(const json_object *object, const char *key, const char **value,
                              tenon_error *error)
{
    json_object *member = json_member(object, key);
    if (!member)
        return TENON_OK;
    if (!json_object_is_type(member, json_type_string))
        return wrong_type(member, key, "a string", error);
    *value = json_object_get_string(member);
    return TENON_OK;
}
