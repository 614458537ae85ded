/* Reads an object of a request field by field, and refuses whatever nobody took. */
#ifndef TENON_SERVER_FIELDS_H
#define TENON_SERVER_FIELDS_H

#include "server/api_error.h"
#include "text/json_text.h"

#define FIELDS_MAX 96

/* Start with {.object = ..., .error = ...}. */
typedef struct fields {
    json_object *object;
    api_error *error;
    const char *taken[FIELDS_MAX];
    size_t taken_count;
} fields;

/* Borrowed. NULL if the field is absent or null, or if anything has failed. */
json_object *field_take(fields *self, const char *name);
/* The same, and fails if the field has another type. */
json_object *field_take_typed(fields *self, const char *name, json_type type);
json_object *field_require(fields *self, const char *name, json_type type);

/* These leave *value alone unless they return true. */
bool field_bool(fields *self, const char *name, bool *value);
bool field_integer(fields *self, const char *name, int64_t lowest, int64_t highest, int64_t *value);
bool field_count(fields *self, const char *name, uint32_t lowest, uint32_t highest,
                 uint32_t *value);
bool field_float(fields *self, const char *name, float *value);

/* A field that is not implemented, and is let through only where it changes nothing. */
typedef struct idle_field {
    const char *name;
    const char *harmless; /* the one JSON value that passes; NULL if all do */
} idle_field;

/* The list ends with a NULL name. */
void fields_pass_idle(fields *self, const idle_field *list);
/* Fails for the first field that is neither null nor taken. */
void fields_finish(fields *self);

/* An array of ids below vocab_size, which the caller frees; NULL on failure. */
int32_t *token_array_read(json_object *array, const char *name, uint32_t vocab_size,
                          api_error *error);

#endif
