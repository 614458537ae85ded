#include "base/json_settings.h"

#include "base/text_file.h"

#include <json_object_iterator.h>
#include <stdlib.h>
#include <string.h>

enum {
    KEY_BYTES = 64, /* more than any key that is read */
};

/* A key whose plain spelling is there too stays as it is. */
static const char *plain_key(const json_object *object, const char *key, char plain[KEY_BYTES])
{
    if (snprintf(plain, KEY_BYTES, "%s", key) >= KEY_BYTES)
        return key;
    for (char *letter = plain; *letter; letter++) {
        if (*letter >= 'A' && *letter <= 'Z')
            *letter += 'a' - 'A';
        else if (*letter == '-')
            *letter = '_';
    }
    return json_object_object_get_ex(object, plain, NULL) ? key : plain;
}

/* A new reference; NULL without memory. */
static json_object *with_plain_keys(json_object *object)
{
    json_object *copy = json_object_new_object();
    const struct json_object_iterator end = json_object_iter_end(object);
    for (struct json_object_iterator item = json_object_iter_begin(object);
         copy && !json_object_iter_equal(&item, &end); json_object_iter_next(&item)) {
        char plain[KEY_BYTES];
        const char *key = plain_key(object, json_object_iter_peek_name(&item), plain);
        json_object *value = json_object_iter_peek_value(&item);
        json_object *kept = json_object_is_type(value, json_type_object) ? with_plain_keys(value)
                                                                         : json_object_get(value);
        if ((value && !kept) || json_object_object_add(copy, key, kept) != 0) {
            json_object_put(kept);
            json_object_put(copy);
            return NULL;
        }
    }
    return copy;
}

/* 0 unless the first words in quotes are a key that the text has exactly once. */
static size_t line_of_quoted_key(const char *text, const char *message)
{
    const char *start = strchr(message, '"');
    const char *end = start ? strchr(start + 1, '"') : NULL;
    char quoted[KEY_BYTES];
    if (!end || snprintf(quoted, KEY_BYTES, "%.*s", (int)(end + 1 - start), start) >= KEY_BYTES)
        return 0;
    const char *found = strstr(text, quoted);
    if (!found || strstr(found + 1, quoted))
        return 0;
    const char *after = found + strlen(quoted);
    return after[strspn(after, " \t\n")] == ':' ? text_line_at(text, (size_t)(found - text)) : 0;
}

static void name_the_place(const char *path, tenon_error *error)
{
    text_file file;
    tenon_error unreadable;
    const size_t line = text_file_read(path, &file, &unreadable) == TENON_OK
                            ? line_of_quoted_key(file.bytes, error->message)
                            : 0;
    free(file.bytes);
    if (line)
        error_prefix(error, "%s:%zu", path, line);
    else
        error_prefix(error, "%s", path);
}

tenon_status json_settings_read(const char *path, json_settings_reader *read, void *context,
                                tenon_error *error)
{
    json_object *typed = NULL;
    TENON_TRY(json_load(path, &typed, error));
    json_object *root = with_plain_keys(typed);
    json_object_put(typed);
    if (!root)
        return FAIL_NO_MEMORY(error, path);
    const tenon_status status = read(context, root, error);
    json_object_put(root);
    if (status != TENON_OK)
        name_the_place(path, error);
    return status;
}
