#include "server/fields.h"

#include "config/spelling.h"

#include <float.h>
#include <inttypes.h>
#include <json_object_iterator.h>
#include <json_tokener.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

json_object *field_take(fields *self, const char *name)
{
    if (self->taken_count < FIELDS_MAX)
        self->taken[self->taken_count++] = name;
    return api_has_failed(self->error) ? NULL : json_member(self->object, name);
}

json_object *field_take_typed(fields *self, const char *name, json_type type)
{
    static const char *const wanted[] = {
        [json_type_boolean] = "true or false",
        [json_type_object] = "an object",
        [json_type_array] = "an array",
        [json_type_string] = "a string",
    };
    json_object *value = field_take(self, name);
    if (!value || json_object_is_type(value, type))
        return value;
    API_REFUSE(self->error, name, "%s must be %s", name, wanted[type]);
    return NULL;
}

json_object *field_require(fields *self, const char *name, json_type type)
{
    json_object *value = field_take_typed(self, name, type);
    if (!value)
        API_REFUSE(self->error, name, "the request has no %s: add it", name);
    return value;
}

bool field_bool(fields *self, const char *name, bool *value)
{
    const json_object *given = field_take_typed(self, name, json_type_boolean);
    if (given)
        *value = json_object_get_boolean(given);
    return given != NULL;
}

/* NaN for anything but a number. */
static double number_of(const json_object *value)
{
    const json_type type = json_object_get_type(value);
    return type == json_type_int || type == json_type_double ? json_object_get_double(value) : NAN;
}

static bool is_whole_within(const json_object *value, int64_t lowest, int64_t highest)
{
    /* json_object_get_int64 clamps, and a double cannot tell a limit from what lies past it. */
    const double number = number_of(value);
    const bool fits = json_object_is_type(value, json_type_int)
                          ? json_object_get_uint64(value) <= INT64_MAX
                          : number == floor(number) && fabs(number) < 0x1p63;
    return fits && json_object_get_int64(value) >= lowest &&
           json_object_get_int64(value) <= highest;
}

bool field_integer(fields *self, const char *name, int64_t lowest, int64_t highest, int64_t *value)
{
    const json_object *given = field_take(self, name);
    if (!given)
        return false;
    if (!is_whole_within(given, lowest, highest)) {
        API_REFUSE(self->error, name, "%s must be a whole number from %" PRId64 " to %" PRId64,
                   name, lowest, highest);
        return false;
    }
    *value = json_object_get_int64(given);
    return true;
}

bool field_count(fields *self, const char *name, uint32_t lowest, uint32_t highest, uint32_t *value)
{
    int64_t wide = 0;
    if (!field_integer(self, name, lowest, highest, &wide))
        return false;
    *value = (uint32_t)wide;
    return true;
}

bool field_float(fields *self, const char *name, float *value)
{
    const json_object *given = field_take(self, name);
    const bool is_finite = fabs(number_of(given)) <= FLT_MAX;
    if (is_finite)
        *value = (float)number_of(given);
    else if (given)
        API_REFUSE(self->error, name, "%s must be a finite number", name);
    return is_finite;
}

static bool is_harmless(json_object *given, const char *harmless_text)
{
    json_object *harmless = json_tokener_parse(harmless_text);
    const bool is_same =
        number_of(given) == number_of(harmless) || json_object_equal(given, harmless);
    json_object_put(harmless);
    return is_same;
}

void fields_pass_idle(fields *self, const idle_field *list)
{
    for (; list->name; list++) {
        json_object *given = field_take(self, list->name);
        if (given && list->harmless && !is_harmless(given, list->harmless))
            API_REFUSE(self->error, list->name,
                       "%s is not supported: leave it out, or set it to %s", list->name,
                       list->harmless);
    }
}

static void refuse_unless_taken(fields *self, const char *name)
{
    for (size_t i = 0; i < self->taken_count; i++)
        if (strcmp(self->taken[i], name) == 0)
            return;
    API_REFUSE(self->error, name, "the field \"%.60s\" is not supported: leave it out", name);
    spelling search = {.typed = self->error->param};
    for (size_t i = 0; i < self->taken_count; i++)
        spelling_offer(&search, self->taken[i]);
    spelling_suggest(&search, &self->error->cause);
}

void fields_finish(fields *self)
{
    if (!self->object)
        return;
    const struct json_object_iterator end = json_object_iter_end(self->object);
    for (struct json_object_iterator at = json_object_iter_begin(self->object);
         !api_has_failed(self->error) && !json_object_iter_equal(&at, &end);
         json_object_iter_next(&at))
        if (json_object_iter_peek_value(&at))
            refuse_unless_taken(self, json_object_iter_peek_name(&at));
}

int32_t *token_array_read(json_object *array, const char *name, uint32_t vocab_size,
                          api_error *error)
{
    const size_t count = json_object_array_length(array);
    int32_t *tokens = calloc(count + 1, sizeof *tokens);
    if (!tokens) {
        api_fail_no_memory(error);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        const json_object *item = json_object_array_get_idx(array, i);
        if (!is_whole_within(item, 0, vocab_size - 1)) {
            API_REFUSE(error, name, "item %zu of %s is no token id: the model's are 0 to %u", i,
                       name, vocab_size - 1);
            free(tokens);
            return NULL;
        }
        tokens[i] = json_object_get_int(item);
    }
    return tokens;
}
