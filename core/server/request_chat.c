/* The body of /v1/chat/completions. */
#include "server/conversation.h"
#include "server/endpoint.h"

static const idle_field idle_fields[] = {
    {"metadata", NULL},     {"safety_identifier", NULL},   {"prompt_cache_key", NULL},
    {"service_tier", NULL}, {"parallel_tool_calls", NULL}, {"store", "false"},
    {"echo", "false"},      {"modalities", "[\"text\"]"},  {0},
};

static void read_logprobs(api_request *request, fields *body, uint32_t max_logprobs)
{
    field_bool(body, "logprobs", &request->wants_logprobs);
    field_count(body, "top_logprobs", 0, max_logprobs, &request->sampling.top_logprobs);
    if (request->sampling.top_logprobs > 0 && !request->wants_logprobs)
        API_REFUSE(body->error, "top_logprobs", "top_logprobs needs logprobs: set it to true");
}

static void read_tool_choice(fields *body)
{
    json_object *given = field_take(body, "tool_choice");
    if (given && !string_equals(given, "none") && !string_equals(given, "auto"))
        API_REFUSE(body->error, "tool_choice", "tool_choice is not supported: leave it out");
}

void request_read_chat(api_request *request, fields *body, const served_model *model)
{
    request_read_shared(request, body, model);
    field_count(body, "max_tokens", 1, INT32_MAX, &request->sampling.max_tokens);
    field_count(body, "max_completion_tokens", 1, INT32_MAX, &request->sampling.max_tokens);
    read_logprobs(request, body, model->settings->max_logprobs);
    const chat_request chat = conversation_read(body);
    read_tool_choice(body);
    fields_pass_idle(body, idle_fields);
    fields_finish(body);

    request_make_prompts(request, 1, body->error);
    conversation_encode(&chat, model, request->prompts, body->error);
}
