/* The schema of forced calls. The parameters of tool i become its definition "i". */
#include "server/tools.h"

#include <json_object_iterator.h>
#include <stdlib.h>
#include <string.h>

typedef struct definition {
    char key[24];
    char pointer[40];
} definition;

static definition definition_of(size_t tool)
{
    definition place;
    snprintf(place.key, sizeof place.key, "%zu", tool);
    snprintf(place.pointer, sizeof place.pointer, "#/$defs/%zu", tool);
    return place;
}

static bool is_among(const char *key, const char *const *keys)
{
    while (*keys && strcmp(*keys, key) != 0)
        keys++;
    return *keys != NULL;
}

static bool move_reference(json_object *reference, const char *root)
{
    const text_span old = json_span(reference);
    if (!span_starts_with(old, span_of("#")))
        return true;
    text_buffer moved = {0};
    tenon_error unused;
    const bool is_moved =
        buffer_append(&moved, span_of(root), &unused) == TENON_OK &&
        buffer_append(&moved, span_slice(old, 1, old.length), &unused) == TENON_OK &&
        json_object_set_string_len(reference, moved.bytes, (int)moved.length);
    free(moved.bytes);
    return is_moved;
}

/* Makes each "$ref" start at `root`. `has_names` says that the keys are no keywords. False if
 * memory ran out. */
static bool move_references(json_object *value, const char *root, bool has_names)
{
    static const char *const maps[] = {"properties", "$defs", "definitions", NULL};
    static const char *const constants[] = {"const", "enum", NULL};
    bool is_moved = true;
    for (size_t i = 0; i < json_length(value); i++)
        is_moved &= move_references(json_object_array_get_idx(value, i), root, false);
    if (!json_object_is_type(value, json_type_object))
        return is_moved;

    const struct json_object_iterator end = json_object_iter_end(value);
    for (struct json_object_iterator at = json_object_iter_begin(value);
         !json_object_iter_equal(&at, &end); json_object_iter_next(&at)) {
        const char *keyword = has_names ? "" : json_object_iter_peek_name(&at);
        json_object *member = json_object_iter_peek_value(&at);
        if (strcmp(keyword, "$ref") == 0)
            is_moved &= move_reference(member, root);
        else if (!is_among(keyword, constants))
            is_moved &= move_references(member, root, is_among(keyword, maps));
    }
    return is_moved;
}

/* Takes over the value. Here and below, false says that memory ran out. */
static bool add_keyword(json_object *schema, const char *keyword, json_object *value)
{
    if (value && json_object_object_add(schema, keyword, value) == 0)
        return true;
    json_object_put(value);
    return false;
}

/* Arguments are an object, even if their schema does not say so. */
static bool require_object(json_object *parameters)
{
    static const char *const deciding[] = {"type", "$ref", "anyOf", "allOf"};
    for (size_t i = 0; i < ARRAY_LENGTH(deciding); i++)
        if (json_member(parameters, deciding[i]))
            return true;
    return add_keyword(parameters, "type", json_object_new_string("object"));
}

/* As schemas, {} and "properties": {} allow any member. As parameters, they mean that there are
 * none, and a function would fail on those that a model makes up. */
static bool close_empty_list(json_object *parameters)
{
    const json_object *properties = json_member(parameters, "properties");
    const bool is_empty = json_object_is_type(properties, json_type_object)
                              ? json_object_object_length(properties) == 0
                              : json_object_object_length(parameters) == 0;
    if (!is_empty || json_member(parameters, "additionalProperties") ||
        json_length(json_member(parameters, "required")) > 0)
        return true;
    return add_keyword(parameters, "additionalProperties", json_object_new_boolean(false));
}

static void emit_parameters(json_writer *out, json_object *parameters, definition place)
{
    const char *text = "{\"const\":{}}";
    if (parameters) {
        json_object_object_del(parameters, "$id");
        text = close_empty_list(parameters) && require_object(parameters) &&
                       move_references(parameters, place.pointer, false)
                   ? json_object_to_json_string_ext(parameters, JSON_C_TO_STRING_PLAIN)
                   : NULL;
    }
    if (text)
        emit_json(out, place.key, text);
    else
        out->has_failed = true;
}

static void emit_call(json_writer *out, const json_object *name, definition place)
{
    emit_object(out, NULL);
    emit_string(out, "type", "object");
    emit_json(out, "required", "[\"name\",\"arguments\"]");
    emit_object(out, "properties");
    emit_object(out, "name");
    emit_text(out, "const", json_span(name));
    emit_object_end(out);
    emit_object(out, "arguments");
    emit_string(out, "$ref", place.pointer);
    emit_object_end(out);
    emit_object_end(out);
    emit_object_end(out);
}

static json_object *function_member(const tool_choice *wanted, size_t tool, const char *key)
{
    return json_member(json_member(json_object_array_get_idx(wanted->tools, tool), "function"),
                       key);
}

void tool_schema_write(json_writer *out, const tool_choice *wanted)
{
    const bool is_named = wanted->mode == TOOLS_NAMED;
    const bool is_list = !is_named && wanted->allows_parallel;
    const size_t first = is_named ? wanted->named : 0;
    const size_t end = is_named ? first + 1 : json_length(wanted->tools);

    emit_object(out, NULL);
    emit_object(out, "$defs");
    for (size_t i = first; i < end; i++)
        emit_parameters(out, function_member(wanted, i, "parameters"), definition_of(i));
    emit_object_end(out);
    if (is_list) {
        emit_string(out, "type", "array");
        emit_integer(out, "minItems", 1);
        emit_object(out, "items");
    }
    emit_array(out, "anyOf");
    for (size_t i = first; i < end; i++)
        emit_call(out, function_member(wanted, i, "name"), definition_of(i));
    emit_array_end(out);
    if (is_list)
        emit_object_end(out);
    emit_object_end(out);
}
