/* The body of /v1/completions. */
#include "server/endpoint.h"

#include <string.h>
#include <sys/param.h>

enum {
    DEFAULT_MAX_TOKENS = 16 /* as the protocol has it */
};

typedef struct prompt_options {
    bool adds_special, echoes;
    uint32_t kept_tokens; /* from the end */
} prompt_options;

static void read_tokens(api_prompt *prompt, json_object *given, const prompt_options *options,
                        const served_model *model, api_error *error)
{
    if (json_object_is_type(given, json_type_array)) {
        prompt->tokens = token_array_read(given, "prompt", model->info->vocab_size, error);
        prompt->length = json_object_array_length(given);
    } else if (json_object_is_type(given, json_type_string)) {
        prompt_tokenize(prompt, json_span(given), options->adds_special, model, error);
    } else {
        API_REFUSE(error, "prompt",
                   "prompt must be a string, an array of token ids, or an array of either");
    }
}

static void read_prompt(api_prompt *prompt, json_object *given, const prompt_options *options,
                        const served_model *model, api_error *error)
{
    read_tokens(prompt, given, options, model, error);
    if (api_has_failed(error))
        return;
    const size_t dropped = prompt->length - MIN(prompt->length, options->kept_tokens);
    prompt->length -= dropped;
    if (dropped > 0)
        memmove(prompt->tokens, prompt->tokens + dropped, prompt->length * sizeof(int32_t));
    if (!options->echoes || !model->tokenizer)
        return;

    tenon_error cause;
    text_buffer *echo = &prompt->echo;
    const tenon_status status =
        json_object_is_type(given, json_type_string) && dropped == 0
            ? buffer_append(echo, json_span(given), &cause)
            : tenon_detokenize(model->engine, prompt->tokens, prompt->length, 0, &echo->bytes,
                               &echo->length, &cause);
    api_check(error, "prompt", status, &cause);
}

static bool is_batch(json_object *given)
{
    json_object *first =
        json_object_is_type(given, json_type_array) ? json_object_array_get_idx(given, 0) : NULL;
    return json_object_is_type(first, json_type_string) ||
           json_object_is_type(first, json_type_array);
}

static void read_prompts(api_request *request, json_object *given, const prompt_options *options,
                         const served_model *model, api_error *error)
{
    const bool has_many = is_batch(given);
    request_make_prompts(request, has_many ? json_object_array_length(given) : 1, error);
    for (uint32_t i = 0; i < request->prompt_count && !api_has_failed(error); i++)
        read_prompt(&request->prompts[i], has_many ? json_object_array_get_idx(given, i) : given,
                    options, model, error);
}

/* A limit that the client never set is no reason to refuse it. */
static uint32_t default_max_tokens(const api_request *request, uint32_t max_model_len)
{
    size_t limit = DEFAULT_MAX_TOKENS;
    for (uint32_t i = 0; i < request->prompt_count; i++)
        if (request->prompts[i].length < max_model_len)
            limit = MIN(limit, max_model_len - request->prompts[i].length);
    return MAX((uint32_t)limit, request->sampling.min_tokens);
}

void request_read_completion(api_request *request, fields *body, const served_model *model)
{
    tenon_request *sampling = &request->sampling;
    request_read_shared(request, body, model);
    field_bool(body, "echo", &request->echoes);
    request->wants_logprobs =
        field_count(body, "logprobs", 0, model->settings->max_logprobs, &sampling->top_logprobs);
    sampling->score_prompt = request->echoes && request->wants_logprobs;
    const bool has_limit =
        field_count(body, "max_tokens", request->echoes ? 0 : 1, INT32_MAX, &sampling->max_tokens);

    prompt_options options = {
        .adds_special = true, .echoes = request->echoes, .kept_tokens = UINT32_MAX};
    field_bool(body, "add_special_tokens", &options.adds_special);
    field_count(body, "truncate_prompt_tokens", 1, INT32_MAX, &options.kept_tokens);
    json_object *prompt = field_take(body, "prompt");
    fields_pass_idle(body, (const idle_field[]){{"suffix", "\"\""}, {0}});
    fields_finish(body);

    read_prompts(request, prompt, &options, model, body->error);
    if (!has_limit)
        sampling->max_tokens = default_max_tokens(request, model->info->max_model_len);
}
