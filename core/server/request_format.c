/* response_format, as a JSON schema for the engine, which checks it. */
#include "server/request.h"

/* "strict" changes nothing, since a schema is always enforced. */
static const char *read_schema(fields *format)
{
    fields wrapper = {.object = field_require(format, "json_schema", json_type_object),
                      .error = format->error};
    json_object *schema = field_require(&wrapper, "schema", json_type_object);
    fields_pass_idle(&wrapper, (const idle_field[]){
                                   {"name", NULL}, {"description", NULL}, {"strict", NULL}, {0}});
    fields_finish(&wrapper);
    const char *text = json_object_to_json_string_ext(schema, JSON_C_TO_STRING_PLAIN);
    if (!text)
        api_fail_no_memory(format->error);
    return text;
}

/* Leaving one of these out, as other unknown fields are told to, would lose the constraint. */
static void refuse_vllm_constraints(fields *body)
{
    static const char *const names[] = {"structured_outputs", "guided_json", "guided_choice",
                                        "guided_regex", "guided_grammar"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (json_member(body->object, names[i]))
            API_REFUSE(body->error, names[i],
                       "%s is not supported: give a JSON schema in response_format", names[i]);
}

void request_read_format(api_request *self, fields *body)
{
    static const char name[] = "response_format";
    refuse_vllm_constraints(body);
    fields format = {.object = field_take_typed(body, name, json_type_object),
                     .error = body->error};
    if (!format.object)
        return;
    json_object *type = field_require(&format, "type", json_type_string);
    const char *schema = NULL;
    if (json_is_text(type, "json_object"))
        schema = "{\"type\": \"object\"}";
    else if (json_is_text(type, "json_schema"))
        schema = read_schema(&format);
    else if (!json_is_text(type, "text"))
        API_REFUSE(body->error, name, "the type of %s must be text, json_object or json_schema",
                   name);
    fields_finish(&format);
    if (!schema || api_has_failed(body->error))
        return;

    text_buffer copy = {0};
    tenon_error cause;
    api_check(body->error, name, buffer_append(&copy, span_of(schema), &cause), &cause);
    self->sampling.json_schema = (tenon_text){copy.bytes, copy.length};
}
