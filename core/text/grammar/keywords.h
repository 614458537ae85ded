/* Reading one JSON schema's keywords. Whatever would not be enforced is refused by name. */
#ifndef TENON_GRAMMAR_KEYWORDS_H
#define TENON_GRAMMAR_KEYWORDS_H

#include "base/json.h"

typedef enum schema_types {
    SCHEMA_NULL = 1 << 0,
    SCHEMA_BOOLEAN = 1 << 1,
    SCHEMA_INTEGER = 1 << 2,
    SCHEMA_NUMBER = 1 << 3,
    SCHEMA_STRING = 1 << 4,
    SCHEMA_ARRAY = 1 << 5,
    SCHEMA_OBJECT = 1 << 6,
    SCHEMA_ANY_TYPE = (1 << 7) - 1,
} schema_types;

/* `schema` is an object. Passing this, each of its keywords has a value of the right type. */
tenon_status keywords_check(const json_object *schema, bool is_root, tenon_error *error);

/* NULL allows any. */
schema_types keywords_types(const json_object *schema);
/* The types that a value counts as. */
schema_types keywords_types_of(const json_object *value);
uint32_t keywords_bound(const json_object *schema, const char *name, uint32_t fallback);
/* What a "$ref" points to, or NULL. */
const json_object *keywords_resolve(const json_object *root, const char *reference);

#endif
