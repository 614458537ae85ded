#include "text/grammar/keywords.h"

#include "text/json_text.h"

#include <json_object_iterator.h>
#include <json_pointer.h>
#include <math.h>
#include <string.h>

#define HOLDS(type) (1 << json_type_##type)
#define HOLDS_SCHEMA (HOLDS(object) | HOLDS(boolean))
#define HOLDS_ANYTHING (-1)

typedef enum keyword_role {
    ROLE_NOTE, /* constrains nothing */
    ROLE_TYPE,
    ROLE_SHAPE,   /* constrains the values of one type */
    ROLE_VALUES,  /* lists the values; only "type" may stand beside it */
    ROLE_FORWARD, /* leaves it to other schemas, and stands alone */
    ROLE_COUNT,
} keyword_role;

typedef struct keyword {
    const char *name;
    keyword_role role;
    int holds; /* a set of json_type */
} keyword;

static const keyword keywords[] = {
    {"type", ROLE_TYPE, HOLDS(string) | HOLDS(array)},
    {"enum", ROLE_VALUES, HOLDS(array)},
    {"const", ROLE_VALUES, HOLDS_ANYTHING},
    {"anyOf", ROLE_FORWARD, HOLDS(array)},
    {"allOf", ROLE_FORWARD, HOLDS(array)},
    {"$ref", ROLE_FORWARD, HOLDS(string)},
    {"properties", ROLE_SHAPE, HOLDS(object)},
    {"required", ROLE_SHAPE, HOLDS(array)},
    {"additionalProperties", ROLE_SHAPE, HOLDS_SCHEMA},
    {"items", ROLE_SHAPE, HOLDS_SCHEMA},
    {"prefixItems", ROLE_SHAPE, HOLDS(array)},
    {"minItems", ROLE_SHAPE, HOLDS(int)},
    {"maxItems", ROLE_SHAPE, HOLDS(int)},
    {"minLength", ROLE_SHAPE, HOLDS(int)},
    {"maxLength", ROLE_SHAPE, HOLDS(int)},
    {"$defs", ROLE_NOTE, HOLDS(object)},
    {"definitions", ROLE_NOTE, HOLDS(object)},
    {"$schema", ROLE_NOTE, HOLDS_ANYTHING},
    {"$comment", ROLE_NOTE, HOLDS_ANYTHING},
    {"title", ROLE_NOTE, HOLDS_ANYTHING},
    {"description", ROLE_NOTE, HOLDS_ANYTHING},
    {"default", ROLE_NOTE, HOLDS_ANYTHING},
    {"examples", ROLE_NOTE, HOLDS_ANYTHING},
    {"deprecated", ROLE_NOTE, HOLDS_ANYTHING},
    {"readOnly", ROLE_NOTE, HOLDS_ANYTHING},
    {"writeOnly", ROLE_NOTE, HOLDS_ANYTHING},
};

/* Zero for what names no type. */
static schema_types type_named(const json_object *name)
{
    static const char *const names[] = {"null",   "boolean", "integer", "number",
                                        "string", "array",   "object"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (strcmp(json_span(name).bytes, names[i]) == 0)
            return 1U << i;
    return 0;
}

static bool is_well_formed(const keyword *known, const json_object *value)
{
    if (!(known->holds & (1 << json_object_get_type(value))))
        return false;
    if (known->holds == HOLDS(int))
        return json_object_get_int64(value) >= 0 && json_object_get_int64(value) < UINT32_MAX;
    for (size_t i = 0; i < json_length(value); i++) {
        const json_object *item = json_object_array_get_idx(value, i);
        if ((known->role == ROLE_TYPE && !type_named(item)) ||
            (strcmp(known->name, "required") == 0 && !json_object_is_type(item, json_type_string)))
            return false;
    }
    return known->role != ROLE_TYPE || json_length(value) > 0 || type_named(value);
}

static bool can_combine(keyword_role one, keyword_role other)
{
    const keyword_role weaker = one < other ? one : other, stronger = one < other ? other : one;
    return weaker == ROLE_NOTE || stronger <= ROLE_SHAPE ||
           (weaker == ROLE_TYPE && stronger == ROLE_VALUES);
}

/* `seen` has, for each role, the name of an earlier keyword with it. */
static tenon_status check_keyword(const char *name, const json_object *value,
                                  const char *seen[ROLE_COUNT], tenon_error *error)
{
    const keyword *known = keywords;
    while (known < keywords + ARRAY_LENGTH(keywords) && strcmp(known->name, name) != 0)
        known++;
    if (known == keywords + ARRAY_LENGTH(keywords))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "\"%s\" cannot be enforced: remove it", name);
    if (!is_well_formed(known, value))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "the value of \"%s\" is not one that JSON Schema allows", name);
    if (strcmp(name, "allOf") == 0 && json_length(value) != 1)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "\"allOf\" can be enforced only with one schema: merge them");
    for (keyword_role role = 0; role < ROLE_COUNT; role++)
        if (seen[role] && !can_combine(role, known->role))
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "\"%s\" cannot be enforced beside \"%s\": keep one of them", name,
                              seen[role]);
    seen[known->role] = name;
    return TENON_OK;
}

tenon_status keywords_check(const json_object *schema, bool is_root, tenon_error *error)
{
    const char *seen[ROLE_COUNT] = {0};
    const struct json_object_iterator end = json_object_iter_end(schema);
    for (struct json_object_iterator entry = json_object_iter_begin((json_object *)schema);
         !json_object_iter_equal(&entry, &end); json_object_iter_next(&entry)) {
        const char *name = json_object_iter_peek_name(&entry);
        /* Further in, "$id" would change what references mean. */
        if (!is_root || strcmp(name, "$id") != 0)
            TENON_TRY(check_keyword(name, json_object_iter_peek_value(&entry), seen, error));
    }
    return TENON_OK;
}

schema_types keywords_types(const json_object *schema)
{
    const json_object *type = json_member(schema, "type");
    schema_types types = type ? type_named(type) : SCHEMA_ANY_TYPE;
    for (size_t i = 0; i < json_length(type); i++)
        types |= type_named(json_object_array_get_idx(type, i));
    return types;
}

schema_types keywords_types_of(const json_object *value)
{
    static const schema_types types[] = {
        [json_type_null] = SCHEMA_NULL,     [json_type_boolean] = SCHEMA_BOOLEAN,
        [json_type_double] = SCHEMA_NUMBER, [json_type_int] = SCHEMA_NUMBER | SCHEMA_INTEGER,
        [json_type_string] = SCHEMA_STRING, [json_type_array] = SCHEMA_ARRAY,
        [json_type_object] = SCHEMA_OBJECT,
    };
    const json_type type = json_object_get_type(value);
    const bool is_whole = type == json_type_double && fmod(json_object_get_double(value), 1) == 0;
    return types[is_whole ? json_type_int : type];
}

uint32_t keywords_bound(const json_object *schema, const char *name, uint32_t fallback)
{
    const json_object *bound = json_member(schema, name);
    return bound ? (uint32_t)json_object_get_int64(bound) : fallback;
}

const json_object *keywords_resolve(const json_object *root, const char *reference)
{
    json_object *target = NULL;
    if (reference[0] != '#' || json_pointer_get((json_object *)root, reference + 1, &target) != 0)
        return NULL;
    return target;
}
