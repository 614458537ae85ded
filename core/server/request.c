#include "server/request.h"

#include "engine/token_mask.h"

#include <stdlib.h>

enum {
    MAX_LOGPROB_VALUES = 1 << 22,
    LOGPROB_VALUE_BYTES = sizeof(int32_t) + sizeof(float),
};

static const idle_field idle_fields[] = {
    {"user", NULL},
    {"request_id", NULL},
    {"priority", "0"},
    {"use_beam_search", "false"},
    {"early_stopping", "false"},
    {"length_penalty", "1"},
    {"bad_words", "[]"},
    {"spaces_between_special_tokens", "true"},
    /* vllm-router adds these to every request. */
    {"no_stop_trim", "false"},
    {"return_hidden_states", "false"},
    {"separate_reasoning", "true"},
    {"stream_reasoning", "true"},
    {"include_reasoning", "true"},
    {0},
};

void request_read_model(fields *body, const served_model *model)
{
    json_object *name = field_take_typed(body, "model", json_type_string);
    if (name && json_span(name).length > 0 && !name_list_has(&model->names, json_span(name)))
        api_fail(body->error, STATUS_NOT_FOUND, "model",
                 "the model `%.150s` does not exist: this server has `%.150s`",
                 json_object_get_string(name), model->names.names[0]);
}

static void read_stream_options(api_request *self, fields *body)
{
    fields options = {.object = field_take_typed(body, "stream_options", json_type_object),
                      .error = body->error};
    if (options.object && !self->is_stream)
        API_REFUSE(body->error, "stream_options", "stream_options needs stream: set it to true");
    field_bool(&options, "include_usage", &self->streams_usage);
    field_bool(&options, "continuous_usage_stats", &self->streams_usage_always);
    fields_pass_idle(&options, (const idle_field[]){{"include_obfuscation", "false"}, {0}});
    fields_finish(&options);
}

void request_read_shared(api_request *self, fields *body, const served_model *model)
{
    request_read_model(body, model);
    request_read_sampling(self, body, model);
    request_read_format(self, body);
    field_bool(body, "stream", &self->is_stream);
    read_stream_options(self, body);
    field_bool(body, "return_token_ids", &self->wants_token_ids);
    field_bool(body, "return_tokens_as_token_ids", &self->spells_tokens_as_ids);
    fields_pass_idle(body, idle_fields);
}

void request_make_prompts(api_request *self, size_t count, api_error *error)
{
    if (api_has_failed(error))
        return;
    if (count * self->sampling.n > MAX_CHOICES) {
        API_REFUSE(error, "prompt", "%zu prompts with n = %u exceed %d choices: split the batch",
                   count, self->sampling.n, MAX_CHOICES);
        return;
    }
    self->prompts = calloc(count, sizeof *self->prompts);
    if (self->prompts)
        self->prompt_count = (uint32_t)count;
    else
        api_fail_no_memory(error);
}

void prompt_tokenize(api_prompt *prompt, text_span text, bool adds_special,
                     const served_model *model, api_error *error)
{
    if (api_has_failed(error))
        return;
    tenon_error cause;
    const tenon_status status = tenon_tokenize(model->engine, (tenon_text){text.bytes, text.length},
                                               adds_special ? TENON_TOKENIZE_ADD_SPECIAL : 0,
                                               &prompt->tokens, &prompt->length, &cause);
    api_check(error, "prompt", status, &cause);
}

static uint64_t most_logprob_values(const api_request *self, uint32_t max_model_len)
{
    const tenon_request *sampling = &self->sampling;
    uint64_t tokens = 0;
    for (uint32_t i = 0; i < self->prompt_count; i++) {
        const size_t length = self->prompts[i].length;
        tokens += sampling->score_prompt ? length : 0;
        tokens += sampling->max_tokens == TENON_AUTO_TOKENS ? max_model_len - length
                                                            : sampling->max_tokens;
    }
    return tokens * sampling->n * (sampling->top_logprobs + 1);
}

void request_check(const api_request *self, const served_model *model, api_error *error)
{
    tenon_error cause;
    for (uint32_t i = 0; i < self->prompt_count && !api_has_failed(error); i++) {
        const tenon_request request = api_request_for_engine(self, i);
        api_check(error, NULL, tenon_request_check(model->engine, &request, &cause), &cause);
    }
    if (self->wants_logprobs &&
        most_logprob_values(self, model->info->max_model_len) > MAX_LOGPROB_VALUES)
        API_REFUSE(error, "logprobs",
                   "the reply could hold more than %d log-probabilities: lower max_tokens, n or "
                   "the number of top tokens, or split the batch",
                   MAX_LOGPROB_VALUES);
}

void api_request_free(api_request *self)
{
    for (uint32_t i = 0; i < self->prompt_count; i++) {
        free(self->prompts[i].tokens);
        free(self->prompts[i].echo.bytes);
    }
    free(self->prompts);

    const tenon_request *sampling = &self->sampling;
    for (uint32_t i = 0; i < sampling->stop_string_count; i++)
        free((void *)sampling->stop_strings[i].bytes);
    free((void *)sampling->stop_strings);
    free((void *)sampling->stop_tokens);
    free((void *)sampling->bias_tokens);
    free((void *)sampling->bias_values);
    free((void *)sampling->allowed_tokens);
    free((void *)sampling->json_schema.bytes);
}

uint32_t api_request_choice_count(const api_request *self)
{
    return self->prompt_count * self->sampling.n;
}

/* What the engine copies for each prompt. */
static uint64_t sampling_bytes(const tenon_request *sampling, uint32_t vocab_size)
{
    uint64_t bytes = sampling->json_schema.length + sampling->stop_token_count * sizeof(int32_t) +
                     sampling->bias_count * (sizeof(int32_t) + sizeof(float));
    for (uint32_t i = 0; i < sampling->stop_string_count; i++)
        bytes += sampling->stop_strings[i].length;
    return bytes + (sampling->allowed_tokens ? token_mask_bytes(vocab_size) : 0);
}

uint64_t api_request_bytes(const api_request *self, const served_model *model)
{
    /* Each choice has a copy of its prompt, and so has the request. */
    uint64_t token_bytes = (self->sampling.n + 1) * sizeof(int32_t);
    if (self->sampling.score_prompt)
        token_bytes += (uint64_t)(self->sampling.top_logprobs + 1) * LOGPROB_VALUE_BYTES;
    uint64_t bytes =
        (self->prompt_count + 1) * sampling_bytes(&self->sampling, model->info->vocab_size);
    for (uint32_t i = 0; i < self->prompt_count; i++)
        bytes += self->prompts[i].length * token_bytes + self->prompts[i].echo.length;
    return bytes;
}

tenon_request api_request_for_engine(const api_request *self, uint32_t prompt)
{
    tenon_request request = self->sampling;
    request.prompt = self->prompts[prompt].tokens;
    request.prompt_length = self->prompts[prompt].length;
    return request;
}
