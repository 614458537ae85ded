#include "server/conversation.h"

#include <stdlib.h>

static const idle_field idle_fields[] = {
    {"tools", "[]"},
    {"add_special_tokens", "false"}, /* the template writes them */
    {0},
};

static void append_part(text_buffer *content, json_object *part, api_error *error)
{
    json_object *text =
        string_equals(json_member(part, "type"), "text") ? json_member(part, "text") : part;
    tenon_error cause;
    if (json_object_is_type(text, json_type_string))
        api_check(error, "messages", buffer_append(content, string_span(text), &cause), &cause);
    else
        API_REFUSE(error, "messages",
                   "a part of a message's content is not text: only {\"type\": \"text\", \"text\": "
                   "...} is supported");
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
    json_object *text = json_object_new_string_len(buffer_span(&joined).bytes, (int)joined.length);
    free(joined.bytes);
    if (!text || json_object_object_add(message, "content", text) != 0) {
        json_object_put(text);
        api_fail_no_memory(error);
    }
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

static void tidy_message(json_object *message, size_t index, api_error *error)
{
    if (!json_object_is_type(json_member(message, "role"), json_type_string)) {
        API_REFUSE(error, "messages", "message %zu must be an object with a role", index);
        return;
    }
    drop_empty_members(message);
    if (json_member(message, "tool_calls") || json_member(message, "function_call"))
        API_REFUSE(error, "messages", "message %zu has tool_calls, which are not supported", index);
    flatten_content(message, error);
}

chat_request conversation_read(fields *body)
{
    json_object *messages = field_require(body, "messages", json_type_array);
    const size_t count = messages ? json_object_array_length(messages) : 0;
    if (count == 0)
        API_REFUSE(body->error, "messages", "messages is empty: give at least one");
    for (size_t i = 0; i < count && !api_has_failed(body->error); i++)
        tidy_message(json_object_array_get_idx(messages, i), i, body->error);

    chat_request chat = {.messages = messages};
    chat.variables = field_take_typed(body, "chat_template_kwargs", json_type_object);
    field_bool(body, "continue_final_message", &chat.continue_final_message);
    chat.add_generation_prompt = !chat.continue_final_message;
    field_bool(body, "add_generation_prompt", &chat.add_generation_prompt);
    fields_pass_idle(body, idle_fields);
    return chat;
}

void conversation_encode(const chat_request *chat, const served_model *model, api_prompt *prompt,
                         api_error *error)
{
    if (!model->tokenizer)
        API_REFUSE(error, "messages",
                   "the model has no tokenizer, so it cannot chat: send token ids to "
                   "/v1/completions, or start the server with --tokenizer");
    if (api_has_failed(error))
        return;
    token_list tokens = {0};
    tenon_error cause;
    api_check(error, "messages",
              chat_encode(model->chat, model->tokenizer, chat, &tokens, NULL, &cause), &cause);
    prompt->tokens = (int32_t *)tokens.ids;
    prompt->length = tokens.count;
}
