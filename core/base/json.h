/* Reading JSON through json-c, with errors that name the place. */
#ifndef TENON_BASE_JSON_H
#define TENON_BASE_JSON_H

#include "base/error.h"

#include <json_object.h>

/* Both want an object at the top, which the caller frees with json_object_put. */
tenon_status json_parse(const char *text, size_t length, json_object **root, tenon_error *error);
tenon_status json_load(const char *path, json_object **root, tenon_error *error);

/* Borrowed. NULL if the member is absent or null, or `object` is no object. */
json_object *json_member(const json_object *object, const char *key);

/* These leave *value alone if the member is absent or null, and fail if it has another type. */
tenon_status json_read_bool(const json_object *object, const char *key, bool *value,
                            tenon_error *error);
tenon_status json_read_uint32(const json_object *object, const char *key, uint32_t *value,
                              tenon_error *error);
tenon_status json_read_number(const json_object *object, const char *key, double *value,
                              tenon_error *error);
tenon_status json_read_string(const json_object *object, const char *key, const char **value,
                              tenon_error *error);

#endif
