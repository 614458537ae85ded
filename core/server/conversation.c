#include "server/conversation.h"

#include "server/body.h"
#include "server/dialect.h"
#include "server/tools.h"

#include <stdlib.h>

static const idle_field idle_fields[] = {
    {"add_special_tokens", "false"}, /* the template writes them */
    {0},
};

static void append_part(text_buffer *content, json_object *part, api_error *error)
{
    json_object *text =
        json_is_text(json_member(part, "type"), "text") ? json_member(part, "text") : part;
    tenon_error cause;
    if (json_object_is_type(text, json_type_string))
        api_check(error, "messages", buffer_append(content, json_span(text), &cause), &cause);
    else
        API_REFUSE(error, "messages",
                   "a part of a message's content is not text: only {\"type\": \"text\", \"text\": "
                   "...} is supported");
}

/* Takes over the value, which is NULL if memory ran out. */
static void set_member(json_object *object, const char *key, json_object *value, api_error *error)
{
    if (value && json_object_object_add(object, key, value) == 0)
        return;
    json_object_put(value);
    api_fail_no_memory(error);
}

/* Parts are joined by line breaks, as in vLLM, and null becomes an empty string. */
static void flatten_content(json_object *message, api_error *error)
{
    json_object *content = json_member(message, "content");
    if (json_object_is_type(content, json_type_string))
        return;
    if (content && !json_object_is_type(content, json_type_array)) {
        API_REFUSE(error, "messages", "a message's content must be a string, an array or null");
        return;
    }

    text_buffer joined = {0};
    tenon_error cause;
    for (size_t i = 0; content && i < json_object_array_length(content); i++) {
        if (i > 0)
            api_check(error, "messages", buffer_append(&joined, span_of("\n"), &cause), &cause);
        append_part(&joined, json_object_array_get_idx(content, i), error);
    }
    set_member(message, "content",
               json_object_new_string_len(buffer_span(&joined).bytes, (int)joined.length), error);
    free(joined.bytes);
}

/* Clients send back the messages that they got, nulls included, but templates ask whether a
 * message has the key at all. */
static void drop_empty_members(json_object *message)
{
    static const char *const names[] = {"tool_calls", "function_call", "name", "reasoning_content"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        const json_object *value = json_member(message, names[i]);
        if (!value ||
            (json_object_is_type(value, json_type_array) && json_object_array_length(value) == 0))
            json_object_object_del(message, names[i]);
    }
}

/* The protocol has a call's arguments as JSON text, and templates want the object. */
static void unpack_arguments(json_object *call, size_t index, json_tally *tally, api_error *error)
{
    json_object *function = json_member(call, "function");
    const json_object *given = json_member(function, "arguments");
    if (json_span(json_member(function, "name")).length == 0) {
        API_REFUSE(error, "messages", "the tool_calls of message %zu each need a function's name",
                   index);
        return;
    }
    if (json_object_is_type(given, json_type_object))
        return;

    text_span text = json_span(given);
    if (!given || (json_object_is_type(given, json_type_string) && text.length == 0))
        text = span_of("{}");
    api_error cause = {0};
    json_object *arguments = body_parse(text, tally, &cause);
    if (arguments)
        set_member(function, "arguments", arguments, error);
    else
        api_fail(
            error, cause.status, "messages",
            "the arguments in the tool_calls of message %zu must be the text of a JSON object: %s",
            index, cause.cause.message);
}

static void tidy_calls(const json_object *message, size_t index, json_tally *tally,
                       api_error *error)
{
    const json_object *calls = json_member(message, "tool_calls");
    if (json_member(message, "function_call"))
        API_REFUSE(error, "messages", "message %zu has a function_call: send tool_calls", index);
    if (calls && !json_object_is_type(calls, json_type_array))
        API_REFUSE(error, "messages", "the tool_calls of message %zu must be an array", index);
    for (size_t i = 0; i < json_length(calls) && !api_has_failed(error); i++)
        unpack_arguments(json_object_array_get_idx(calls, i), index, tally, error);
}

static void tidy_message(json_object *message, size_t index, json_tally *tally, api_error *error)
{
    if (!json_object_is_type(json_member(message, "role"), json_type_string)) {
        API_REFUSE(error, "messages", "message %zu must be an object with a role", index);
        return;
    }
    json_object *reasoning = json_member(message, "reasoning");
    if (reasoning && !json_member(message, "reasoning_content"))
        set_member(message, "reasoning_content", json_object_get(reasoning), error);
    drop_empty_members(message);
    tidy_calls(message, index, tally, error);
    flatten_content(message, error);
}

/* OpenAI's newer name. A template that does not know it would drop the message, or refuse it. */
static void rename_developer(const chat_request *chat, const served_model *model, api_error *error)
{
    if (api_has_failed(error) || dialect_mentions(model, chat->tools != NULL, "developer"))
        return;
    for (size_t i = 0; i < json_length(chat->messages); i++) {
        json_object *message = json_object_array_get_idx(chat->messages, i);
        if (json_is_text(json_member(message, "role"), "developer"))
            set_member(message, "role", json_object_new_string("system"), error);
    }
}

chat_request conversation_read(fields *body)
{
    json_object *messages = field_require(body, "messages", json_type_array);
    const size_t count = messages ? json_object_array_length(messages) : 0;
    if (count == 0)
        API_REFUSE(body->error, "messages", "messages is empty: give at least one");
    json_tally arguments = {0};
    for (size_t i = 0; i < count && !api_has_failed(body->error); i++)
        tidy_message(json_object_array_get_idx(messages, i), i, &arguments, body->error);

    chat_request chat = {.messages = messages, .tools = tools_read(body)};
    chat.variables = field_take_typed(body, "chat_template_kwargs", json_type_object);
    field_bool(body, "continue_final_message", &chat.continue_final_message);
    chat.add_generation_prompt = !chat.continue_final_message;
    field_bool(body, "add_generation_prompt", &chat.add_generation_prompt);
    fields_pass_idle(body, idle_fields);
    return chat;
}

static void check_calls_are_shown(const chat_request *chat, const served_model *model,
                                  api_error *error)
{
    if (dialect_mentions(model, chat->tools != NULL, "tool_calls"))
        return;
    for (size_t i = 0; i < json_length(chat->messages); i++)
        if (json_member(json_object_array_get_idx(chat->messages, i), "tool_calls"))
            API_REFUSE(error, "messages",
                       "the chat template would drop the tool_calls of message %zu: send tools "
                       "too, or start the server with a --chat-template that shows calls",
                       i);
}

void conversation_encode(const chat_request *chat, const served_model *model, api_prompt *prompt,
                         text_buffer *text, api_error *error)
{
    if (!model->tokenizer)
        API_REFUSE(error, "messages",
                   "the model has no tokenizer, so it cannot chat: send token ids to "
                   "/v1/completions, or start the server with --tokenizer");
    rename_developer(chat, model, error);
    if (api_has_failed(error))
        return;
    token_list tokens = {0};
    tenon_error cause;
    api_check(error, "messages",
              chat_encode(model->chat, model->tokenizer, chat, &tokens, text, &cause), &cause);
    prompt->tokens = (int32_t *)tokens.ids;
    prompt->length = tokens.count;
    check_calls_are_shown(chat, model, error);
}
