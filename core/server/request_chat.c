/* The body of /v1/chat/completions. */
#include "server/conversation.h"
#include "server/dialect.h"
#include "server/endpoint.h"
#include "server/tools.h"

#include <stdlib.h>

static const idle_field idle_fields[] = {
    {"metadata", NULL},           {"safety_identifier", NULL},
    {"prompt_cache_key", NULL},   {"service_tier", NULL},
    {"store", "false"},           {"echo", "false"},
    {"modalities", "[\"text\"]"}, {0},
};

static void read_logprobs(api_request *request, fields *body, uint32_t max_logprobs)
{
    field_bool(body, "logprobs", &request->wants_logprobs);
    field_count(body, "top_logprobs", 0, max_logprobs, &request->sampling.top_logprobs);
    if (request->sampling.top_logprobs > 0 && !request->wants_logprobs)
        API_REFUSE(body->error, "top_logprobs", "top_logprobs needs logprobs: set it to true");
}

/* Under a schema the model cannot think, since the first token already belongs to the JSON. */
static void expect_thinking(api_request *request, const served_model *model, bool has_tools,
                            text_span prompt)
{
    if (!request->sampling.json_schema.bytes)
        request->syntax.thinking = dialect_thinking(model, has_tools, prompt);
}

void request_read_chat(api_request *request, fields *body, const served_model *model)
{
    request_read_shared(request, body, model);
    field_count(body, "max_tokens", 1, INT32_MAX, &request->sampling.max_tokens);
    field_count(body, "max_completion_tokens", 1, INT32_MAX, &request->sampling.max_tokens);
    read_logprobs(request, body, model->settings->max_logprobs);
    const chat_request chat = conversation_read(body);
    const tool_choice wanted = tool_choice_read(body, chat.tools);
    fields_pass_idle(body, idle_fields);
    fields_finish(body);

    request_make_prompts(request, 1, body->error);
    text_buffer prompt = {0};
    conversation_encode(&chat, model, request->prompts, &prompt, body->error);
    tool_choice_apply(&wanted, request, model, body->error);
    if (!api_has_failed(body->error)) {
        expect_thinking(request, model, chat.tools != NULL, buffer_span(&prompt));
        if (dialect_needs_special_tokens(model, request->syntax))
            request->sampling.skip_special_tokens = false;
    }
    free(prompt.bytes);
}
