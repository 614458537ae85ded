#include "server/tokenizer_routes.h"

#include "server/conversation.h"

#include <stdlib.h>

static void tokenize_text(api_prompt *prompt, fields *body, const served_model *model)
{
    json_object *given = field_require(body, "prompt", json_type_string);
    bool adds_special = true;
    field_bool(body, "add_special_tokens", &adds_special);
    fields_finish(body);
    prompt_tokenize(prompt, json_span(given), adds_special, model, body->error);
}

static void tokenize_chat(api_prompt *prompt, fields *body, const served_model *model)
{
    const chat_request chat = conversation_read(body);
    fields_finish(body);
    conversation_encode(&chat, model, prompt, NULL, body->error);
}

void answer_tokenize(json_writer *out, fields *body, const served_model *model)
{
    request_read_model(body, model);
    fields_pass_idle(body, (const idle_field[]){{"return_token_strs", "false"}, {0}});
    api_prompt prompt = {0};
    if (json_member(body->object, "messages"))
        tokenize_chat(&prompt, body, model);
    else
        tokenize_text(&prompt, body, model);

    emit_object(out, NULL);
    emit_integer(out, "count", (int64_t)prompt.length);
    emit_integer(out, "max_model_len", model->info->max_model_len);
    emit_tokens(out, "tokens", prompt.tokens, prompt.length);
    emit_object_end(out);
    free(prompt.tokens);
}

void answer_detokenize(json_writer *out, fields *body, const served_model *model)
{
    request_read_model(body, model);
    json_object *ids = field_require(body, "tokens", json_type_array);
    fields_finish(body);
    int32_t *tokens =
        ids ? token_array_read(ids, "tokens", model->info->vocab_size, body->error) : NULL;
    if (!tokens)
        return;

    text_buffer text = {0};
    tenon_error cause;
    api_check(body->error, "tokens",
              tenon_detokenize(model->engine, tokens, json_object_array_length(ids), 0, &text.bytes,
                               &text.length, &cause),
              &cause);
    emit_object(out, NULL);
    emit_text(out, "prompt", buffer_span(&text));
    emit_object_end(out);
    free(text.bytes);
    free(tokens);
}

static void emit_special(json_writer *out, const char *key, const tokenizer *vocabulary,
                         uint32_t id)
{
    if (id == TOKEN_NONE) {
        emit_null(out, key);
        return;
    }
    text_span spelled;
    spelled.bytes = tokenizer_token_bytes(vocabulary, id, &spelled.length);
    emit_text(out, key, spelled);
}

void answer_tokenizer_info(json_writer *out, const served_model *model)
{
    emit_object(out, NULL);
    emit_special(out, "bos_token", model->tokenizer, tokenizer_bos(model->tokenizer));
    emit_special(out, "eos_token", model->tokenizer, tokenizer_eos(model->tokenizer));
    emit_text(out, "chat_template", chat_template_source(model->chat, false));
    emit_object_end(out);
}
