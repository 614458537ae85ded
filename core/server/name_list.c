#include "server/name_list.h"

#include "config/text.h"

#include <json_object.h>
#include <json_tokener.h>
#include <stdlib.h>
#include <string.h>

tenon_status name_list_add(name_list *self, const char *name, tenon_error *error)
{
    char **names = array_grow(self->names, &self->capacity, self->count + 1, sizeof *names);
    if (!names)
        return FAIL_NO_MEMORY(error, "settings");
    self->names = names;
    names[self->count] = strdup(name);
    if (!names[self->count])
        return FAIL_NO_MEMORY(error, "settings");
    self->count++;
    return TENON_OK;
}

static tenon_status read_array(name_list *self, const char *setting, const json_object *array,
                               tenon_error *error)
{
    bool is_valid = json_object_is_type(array, json_type_array);
    for (size_t i = 0; is_valid && i < json_object_array_length(array); i++) {
        json_object *item = json_object_array_get_idx(array, i);
        is_valid = json_object_get_string_len(item) > 0;
        if (is_valid)
            TENON_TRY(name_list_add(self, json_object_get_string(item), error));
    }
    if (!is_valid)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "%s starts with [, but is no JSON array of names: write [\"a\", \"b\"] "
                          "or a,b",
                          setting);
    return TENON_OK;
}

tenon_status name_list_read(name_list *self, const char *setting, const char *value,
                            tenon_error *error)
{
    if (value && value[0] == '[') {
        json_object *array = json_tokener_parse(value);
        const tenon_status status = read_array(self, setting, array, error);
        json_object_put(array);
        return status;
    }
    char name[PATH_MAX];
    while (text_next_item(&value, ',', name))
        TENON_TRY(name_list_add(self, name, error));
    return TENON_OK;
}

bool name_list_has(const name_list *self, text_span name)
{
    for (size_t i = 0; i < self->count; i++)
        if (strlen(self->names[i]) == name.length &&
            span_starts_with(name, span_of(self->names[i])))
            return true;
    return false;
}

void name_list_free(name_list *self)
{
    for (size_t i = 0; i < self->count; i++)
        free(self->names[i]);
    free(self->names);
    *self = (name_list){0};
}
