#include "text/grammar/schema.h"

#include "text/grammar/json_syntax.h"
#include "text/grammar/keywords.h"
#include "text/json_text.h"
#include "text/unicode.h"
#include "text/vocabulary.h"

#include <json_object_iterator.h>
#include <json_util.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_DEPTH = 64,
    MAX_QUOTED_BYTES = 64,
    MAX_FORWARDS = 100000, /* steps through "$ref", "anyOf" and "allOf" */
};

/* Throughout, a NULL schema allows any value. */
typedef struct schema_compiler {
    grammar_builder *builder;
    json_syntax syntax;
    const json_object *root;
    vocabulary rules; /* a schema's address, and as its id the place of its rule */
    uint32_t depth, forward_count;
    bool has_named_place; /* of the failure */
} schema_compiler;

static grammar_place value_of(schema_compiler *self, const json_object *schema, grammar_place next);

static bool is_building(const schema_compiler *self)
{
    return self->builder->status == TENON_OK;
}

/* A value whose schema is taken from a list or a property, where null is a mistake. */
static grammar_place listed_value(schema_compiler *self, const json_object *schema,
                                  grammar_place next)
{
    return schema ? value_of(self, schema, next)
                  : grammar_fail(self->builder, "null is no schema: write an object or a boolean");
}

static grammar_place array_of(schema_compiler *self, const json_object *schema, grammar_place next)
{
    grammar_builder *builder = self->builder;
    const json_object *prefix = json_member(schema, "prefixItems");
    const json_object *others = json_member(schema, "items");
    const uint32_t least = keywords_bound(schema, "minItems", 0);
    const uint32_t most = keywords_bound(schema, "maxItems", SYNTAX_UNBOUNDED);
    const grammar_place bracket = grammar_text(builder, "]", next);
    const grammar_place close = syntax_gap(&self->syntax, bracket);
    if (least > most)
        return PLACE_NOWHERE;

    grammar_place item = PLACE_NOWHERE; /* from the item at `index` to the end */
    uint32_t index = most;
    if (most == SYNTAX_UNBOUNDED) {
        const grammar_place more = grammar_fork(builder, close);
        item = value_of(self, others, more);
        grammar_link(builder, more, syntax_before_item(&self->syntax, ",", item));
        index = MAX(least, (uint32_t)json_length(prefix));
    }
    while (index-- > 0 && is_building(self)) {
        const grammar_place after =
            grammar_either(builder, index + 1 >= least ? close : PLACE_NOWHERE,
                           syntax_before_item(&self->syntax, ",", item));
        item = index < json_length(prefix)
                   ? listed_value(self, json_object_array_get_idx(prefix, index), after)
                   : value_of(self, others, after);
    }
    return syntax_before_item(&self->syntax, "[",
                              grammar_either(builder, item, least ? PLACE_NOWHERE : bracket));
}

/* From some point in an object to its end. */
typedef struct object_rest {
    grammar_place first; /* if no member has been written yet */
    grammar_place later; /* after one */
} object_rest;

/* `value` leads on to rest.later. */
static object_rest prepend_member(schema_compiler *self, json_object *name, grammar_place value,
                                  bool is_required, object_rest rest)
{
    const json_syntax *syntax = &self->syntax;
    const grammar_place member = syntax_constant(syntax, name, syntax_colon(syntax, value));
    const grammar_place after_comma = syntax_before_item(syntax, ",", member);
    if (is_required)
        return (object_rest){member, after_comma};
    return (object_rest){grammar_either(self->builder, member, rest.first),
                         grammar_either(self->builder, after_comma, rest.later)};
}

/* A name is kept with its NUL, since a vocabulary holds no empty spelling. */
static tenon_status add_name(vocabulary *names, const char *name, tenon_error *error)
{
    uint32_t id;
    return vocabulary_intern(names, (text_span){name, strlen(name) + 1}, &id, error);
}

/* Numbers the members in their order: the properties, then those that are only required. */
static tenon_status list_members(const json_object *schema, vocabulary *names, vocabulary *required,
                                 tenon_error *error)
{
    json_object *properties = json_member(schema, "properties");
    if (properties) {
        const struct json_object_iterator end = json_object_iter_end(properties);
        for (struct json_object_iterator entry = json_object_iter_begin(properties);
             !json_object_iter_equal(&entry, &end); json_object_iter_next(&entry))
            TENON_TRY(add_name(names, json_object_iter_peek_name(&entry), error));
    }
    const json_object *listed = json_member(schema, "required");
    for (size_t i = 0; i < json_length(listed); i++) {
        const char *name = json_span(json_object_array_get_idx(listed, i)).bytes;
        TENON_TRY(add_name(names, name, error));
        TENON_TRY(add_name(required, name, error));
    }
    return TENON_OK;
}

static int quotable_length(const char *name)
{
    return (int)unicode_valid_length((text_span){name, strnlen(name, MAX_QUOTED_BYTES)});
}

static object_rest named_members(schema_compiler *self, const json_object *schema,
                                 const vocabulary *names, const vocabulary *required,
                                 object_rest rest)
{
    for (uint32_t i = names->size; i-- > 0 && is_building(self);) {
        const text_span name = vocabulary_spelling(names, i);
        json_object *own;
        const grammar_place value =
            json_object_object_get_ex(json_member(schema, "properties"), name.bytes, &own)
                ? listed_value(self, own, rest.later)
                : value_of(self, json_member(schema, "additionalProperties"), rest.later);
        if (self->builder->status == TENON_ERROR_INVALID && !self->has_named_place) {
            error_prefix(self->builder->error, "property \"%.*s\"", quotable_length(name.bytes),
                         name.bytes);
            self->has_named_place = true;
        }
        json_object *key = json_object_new_string(name.bytes);
        if (!key)
            self->builder->status = FAIL_NO_MEMORY(self->builder->error, "a schema");
        rest =
            prepend_member(self, key, value, vocabulary_find(required, name) != TOKEN_NONE, rest);
        json_object_put(key);
    }
    return rest;
}

static grammar_place free_members(schema_compiler *self, const json_object *schema, object_rest end)
{
    const json_syntax *syntax = &self->syntax;
    const grammar_place more = grammar_fork(self->builder, end.later);
    const grammar_place value = value_of(self, json_member(schema, "additionalProperties"), more);
    const grammar_place member =
        syntax_string(syntax, 0, SYNTAX_UNBOUNDED, syntax_colon(syntax, value));
    grammar_link(self->builder, more, syntax_before_item(syntax, ",", member));
    return grammar_either(self->builder, member, end.first);
}

static grammar_place object_of(schema_compiler *self, const json_object *schema, grammar_place next)
{
    const grammar_place brace = grammar_text(self->builder, "}", next);
    const object_rest end = {brace, syntax_gap(&self->syntax, brace)};
    vocabulary names = {0}, required = {0};
    if (is_building(self))
        self->builder->status = list_members(schema, &names, &required, self->builder->error);
    const grammar_place members = names.size
                                      ? named_members(self, schema, &names, &required, end).first
                                      : free_members(self, schema, end);
    vocabulary_free(&names);
    vocabulary_free(&required);
    return syntax_before_item(&self->syntax, "{", members);
}

static grammar_place typed_value(schema_compiler *self, const json_object *schema,
                                 schema_types type)
{
    switch (type) {
    case SCHEMA_NULL:
        return grammar_text(self->builder, "null", PLACE_RETURN);
    case SCHEMA_BOOLEAN:
        return grammar_either(self->builder, grammar_text(self->builder, "true", PLACE_RETURN),
                              grammar_text(self->builder, "false", PLACE_RETURN));
    case SCHEMA_STRING:
        return syntax_string(&self->syntax, keywords_bound(schema, "minLength", 0),
                             keywords_bound(schema, "maxLength", SYNTAX_UNBOUNDED), PLACE_RETURN);
    case SCHEMA_ARRAY:
        return array_of(self, schema, PLACE_RETURN);
    case SCHEMA_OBJECT:
        return object_of(self, schema, PLACE_RETURN);
    default:
        return syntax_number(&self->syntax, type == SCHEMA_INTEGER, PLACE_RETURN);
    }
}

static grammar_place constant_of(schema_compiler *self, json_object *value, schema_types types)
{
    return keywords_types_of(value) & types ? syntax_constant(&self->syntax, value, PLACE_RETURN)
                                            : PLACE_NOWHERE;
}

static const json_object *alternatives_of(const json_object *schema)
{
    const json_object *any = json_member(schema, "anyOf");
    return any ? any : json_member(schema, "allOf");
}

static const json_object *target_of(const schema_compiler *self, const json_object *schema)
{
    return keywords_resolve(self->root, json_span(json_member(schema, "$ref")).bytes);
}

/* A schema that comes back to itself before a single byte is written would never be matched. */
static void check_forwards_end(schema_compiler *self, const json_object *schema, uint32_t depth)
{
    if (depth > MAX_DEPTH || ++self->forward_count > MAX_FORWARDS)
        grammar_fail(self->builder, "its \"$ref\" and \"anyOf\" go in a circle, or on for too "
                                    "long: let a recursion pass through an array or an object");
    const json_object *target = target_of(self, schema), *alternatives = alternatives_of(schema);
    if (target && is_building(self))
        check_forwards_end(self, target, depth + 1);
    for (size_t i = 0; i < json_length(alternatives) && is_building(self); i++)
        check_forwards_end(self, json_object_array_get_idx(alternatives, i), depth + 1);
}

static grammar_place rule_body(schema_compiler *self, const json_object *schema)
{
    const json_object *reference = json_member(schema, "$ref");
    const json_object *alternatives = alternatives_of(schema);
    const json_object *values = json_member(schema, "enum");
    const schema_types types = keywords_types(schema);
    json_object *constant;
    if (json_object_object_get_ex(schema, "const", &constant))
        return constant_of(self, constant, types);
    if (reference && !target_of(self, schema))
        return grammar_fail(self->builder,
                            "\"$ref\" finds nothing at %s: point into the schema, as #/$defs/name",
                            json_span(reference).bytes);
    if (reference)
        return value_of(self, target_of(self, schema), PLACE_RETURN);

    grammar_place any = PLACE_NOWHERE;
    for (size_t i = 0; i < json_length(alternatives); i++)
        any = grammar_either(
            self->builder, any,
            listed_value(self, json_object_array_get_idx(alternatives, i), PLACE_RETURN));
    for (size_t i = 0; i < json_length(values); i++)
        any = grammar_either(self->builder, any,
                             constant_of(self, json_object_array_get_idx(values, i), types));
    for (schema_types type = 1; !alternatives && !values && type < SCHEMA_ANY_TYPE; type <<= 1)
        if (types & type)
            any = grammar_either(self->builder, any, typed_value(self, schema, type));
    return any;
}

static grammar_place add_rule(schema_compiler *self, const json_object *schema, text_span address)
{
    grammar_builder *builder = self->builder;
    if (schema && !json_object_is_type(schema, json_type_object))
        return grammar_fail(builder, "a schema must be an object or a boolean, not %s",
                            json_type_to_name(json_object_get_type(schema)));
    if (self->depth == MAX_DEPTH)
        return grammar_fail(builder, "it nests more than %d levels deep: flatten it", MAX_DEPTH);
    check_forwards_end(self, schema, 0);

    const grammar_place rule = grammar_fork(builder, PLACE_NOWHERE);
    if (is_building(self) && schema)
        builder->status = keywords_check(schema, schema == self->root, builder->error);
    if (is_building(self))
        builder->status = vocabulary_add(&self->rules, address, rule, builder->error);
    if (!is_building(self))
        return PLACE_NOWHERE;
    self->depth++;
    grammar_link(builder, rule, rule_body(self, schema));
    self->depth--;
    return rule;
}

/* Each schema is one rule, however often it is used. */
static grammar_place value_of(schema_compiler *self, const json_object *schema, grammar_place next)
{
    if (json_object_is_type(schema, json_type_boolean))
        return json_object_get_boolean(schema) ? value_of(self, NULL, next) : PLACE_NOWHERE;
    const uintptr_t identity = (uintptr_t)schema;
    const text_span address = {(const char *)&identity, sizeof identity};
    const grammar_place known = vocabulary_find(&self->rules, address);
    return grammar_call(self->builder,
                        known == TOKEN_NONE ? add_rule(self, schema, address) : known, next);
}

static tenon_status compile(text_span schema, grammar *compiled, tenon_error *error)
{
    if (schema.length > SCHEMA_MAX_BYTES)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "it is longer than %d KiB: shorten it",
                          SCHEMA_MAX_BYTES >> 10);
    if (unicode_valid_length(schema) < schema.length)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "it is not UTF-8: convert it");
    json_object *root;
    TENON_TRY(json_parse(schema.bytes, schema.length, &root, error));

    grammar_builder builder = grammar_begin(compiled, error);
    schema_compiler self = {.builder = &builder, .syntax = syntax_begin(&builder), .root = root};
    const grammar_place value = value_of(&self, root, PLACE_RETURN);
    /* SentencePiece models begin an answer with a space. */
    const grammar_place start = grammar_either(&builder, value, grammar_text(&builder, " ", value));
    vocabulary_free(&self.rules);
    json_object_put(root);
    return grammar_finish(&builder, start);
}

tenon_status schema_compile(text_span schema, grammar *compiled, tenon_error *error)
{
    *compiled = (grammar){0};
    const tenon_status status = compile(schema, compiled, error);
    if (status != TENON_OK) {
        grammar_free(compiled);
        error_prefix(error, "the JSON schema");
        error->message[unicode_valid_length(span_of(error->message))] = '\0';
    }
    return status;
}
