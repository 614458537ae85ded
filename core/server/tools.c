#include "server/tools.h"

#include "server/dialect.h"
#include "text/vocabulary.h"

#include <stdlib.h>

enum {
    MAX_TOOLS = 1024
};

static json_object *name_of(const json_object *tool)
{
    return json_member(json_member(tool, "function"), "name");
}

static bool is_function(const json_object *tool)
{
    return json_is_text(json_member(tool, "type"), "function") &&
           json_span(name_of(tool)).length > 0;
}

/* The index of the first with that name, or their count. */
static size_t find_tool(const json_object *tools, json_object *name)
{
    size_t index = 0;
    while (index < json_length(tools) &&
           !json_object_equal(name_of(json_object_array_get_idx(tools, index)), name))
        index++;
    return index;
}

/* `names` has those of the tools before it. */
static bool is_new_name(const json_object *tool, vocabulary *names, api_error *error)
{
    const uint32_t earlier_count = names->size;
    uint32_t id = earlier_count;
    tenon_error cause;
    api_check(error, "tools", vocabulary_intern(names, json_span(name_of(tool)), &id, &cause),
              &cause);
    return id == earlier_count;
}

static void check_tool(const json_object *tool, size_t index, vocabulary *names, api_error *error)
{
    const json_object *parameters = json_member(json_member(tool, "function"), "parameters");
    json_object *type = json_member(parameters, "type");
    if (!is_function(tool))
        API_REFUSE(error, "tools",
                   "tool %zu must be {\"type\": \"function\", \"function\": {\"name\": ...}}",
                   index);
    else if (!is_new_name(tool, names, error))
        API_REFUSE(error, "tools", "tool %zu has the name of an earlier one: rename it", index);
    else if ((parameters && !json_object_is_type(parameters, json_type_object)) ||
             (type && !json_is_text(type, "object")))
        API_REFUSE(error, "tools", "the parameters of tool %zu must be the schema of an object",
                   index);
}

json_object *tools_read(fields *body)
{
    json_object *tools = field_take_typed(body, "tools", json_type_array);
    if (json_length(tools) > MAX_TOOLS)
        API_REFUSE(body->error, "tools", "there are more than %d tools: send fewer", MAX_TOOLS);
    vocabulary names = {0};
    for (size_t i = 0; i < json_length(tools) && !api_has_failed(body->error); i++)
        check_tool(json_object_array_get_idx(tools, i), i, &names, body->error);
    vocabulary_free(&names);
    return json_length(tools) > 0 ? tools : NULL;
}

tool_choice tool_choice_read(fields *body, const json_object *tools)
{
    static const char name[] = "tool_choice";
    tool_choice self = {.tools = tools, .allows_parallel = true};
    field_bool(body, "parallel_tool_calls", &self.allows_parallel);
    json_object *given = field_take(body, name);
    if (!given || json_is_text(given, "auto")) {
        self.mode = tools ? TOOLS_AUTO : TOOLS_UNUSED;
    } else if (json_is_text(given, "required")) {
        self.mode = TOOLS_REQUIRED;
        if (!tools)
            API_REFUSE(body->error, name, "%s requires a call, but there are no tools: add one",
                       name);
    } else if (is_function(given)) {
        self.mode = TOOLS_NAMED;
        self.named = find_tool(tools, name_of(given));
        if (self.named == json_length(tools))
            API_REFUSE(body->error, name, "%s names \"%.64s\", which is not in tools: add it", name,
                       json_object_get_string(name_of(given)));
    } else if (!json_is_text(given, "none")) {
        API_REFUSE(body->error, name,
                   "%s must be none, auto, required, or {\"type\": \"function\", \"function\": "
                   "{\"name\": ...}}",
                   name);
    }
    return self;
}

static void listen_for_calls(api_request *request, const served_model *model, api_error *error)
{
    request->syntax.calls = dialect_calls(model);
    if (!model->settings->enable_auto_tool_choice)
        API_REFUSE(error, "tool_choice",
                   "this server has enable_auto_tool_choice off: set tool_choice to none, "
                   "required or a function");
    else if (!dialect_mentions(model, true, "tools"))
        API_REFUSE(error, "tools",
                   "the chat template does not show tools to the model: start the server with a "
                   "--chat-template that does");
    else if (request->syntax.calls == CALLS_NONE)
        API_REFUSE(error, "tool_choice",
                   "the chat template has no known format of calls: start the server with "
                   "--tool-call-parser, or set tool_choice to required or a function");
}

static void enforce_calls(const tool_choice *self, api_request *request, api_error *error)
{
    /* A response_format is for content, of which there will be none. */
    free((void *)request->sampling.json_schema.bytes);
    json_writer schema = {0};
    tool_schema_write(&schema, self);
    request->sampling.json_schema = (tenon_text){schema.text.bytes, schema.text.length};
    request->syntax.calls = CALLS_JSON;
    if (schema.has_failed)
        api_fail_no_memory(error);
}

void tool_choice_apply(const tool_choice *self, api_request *request, const served_model *model,
                       api_error *error)
{
    if (self->mode == TOOLS_UNUSED || api_has_failed(error))
        return;
    request->max_calls = self->allows_parallel ? SIZE_MAX : 1;
    if (self->mode != TOOLS_AUTO)
        enforce_calls(self, request, error);
    else if (request->sampling.json_schema.bytes)
        API_REFUSE(error, "response_format",
                   "response_format leaves no room for tool calls: drop it, or set tool_choice to "
                   "none, required or a function");
    else
        listen_for_calls(request, model, error);
}
