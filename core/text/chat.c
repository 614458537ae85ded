#include "text/chat.h"

#include "text/chat_prompt.h"
#include "text/chat_source.h"
#include "text/companions.h"

#include <stdlib.h>

static const char *const token_names[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                          "pad_token", "cls_token", "mask_token"};

/* A template, or why chats cannot use it. */
typedef struct compiled_chat {
    jinja_template template;
    tenon_status status;
    tenon_error failure;
} compiled_chat;

struct chat_template {
    chat_source sources[CHAT_PURPOSE_COUNT];
    compiled_chat compiled[CHAT_PURPOSE_COUNT];
    text_buffer named_tokens[ARRAY_LENGTH(token_names)]; /* empty where the model names none */
};

static tenon_status compile(jinja_template *template, const chat_source *source, tenon_error *error)
{
    if (!source->origin[0])
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "the model has no chat template: use its instruction-tuned version, set "
                          "chat_template to a Jinja file, or send plain prompts");
    const tenon_status status = jinja_compile(template, buffer_span(&source->text), error);
    if (status != TENON_OK)
        error_prefix(error, "%s", source->origin);
    return status;
}

static tenon_status load(chat_template *self, const char *folder, const char *setting,
                         companions *files, tenon_error *error)
{
    TENON_TRY(companions_load(files, folder, error));
    for (size_t i = 0; i < ARRAY_LENGTH(token_names); i++)
        TENON_TRY(
            buffer_append(&self->named_tokens[i], companions_token(files, token_names[i]), error));

    const tenon_status found =
        setting ? chat_source_from_setting(&self->sources[CHAT_DEFAULT], setting, error)
                : chat_sources_from_folder(self->sources, folder, files->config, error);
    for (size_t purpose = 0; purpose < CHAT_PURPOSE_COUNT; purpose++) {
        compiled_chat *chat = &self->compiled[purpose];
        if (found == TENON_OK)
            chat->status = compile(&chat->template, &self->sources[purpose], &chat->failure);
        else
            *chat = (compiled_chat){.status = found, .failure = *error};
    }
    return setting && chat_template_check(self, error) != TENON_OK ? TENON_ERROR_SETTING : TENON_OK;
}

tenon_status chat_template_open(const char *folder, const char *setting, chat_template **opened,
                                tenon_error *error)
{
    *opened = NULL;
    chat_template *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_NO_MEMORY(error, "the chat template");
    companions files = {0};
    const tenon_status status = load(self, folder, setting, &files, error);
    companions_free(&files);
    if (status == TENON_OK)
        *opened = self;
    else
        chat_template_close(self);
    return status;
}

void chat_template_close(chat_template *self)
{
    if (!self)
        return;
    for (size_t purpose = 0; purpose < CHAT_PURPOSE_COUNT; purpose++) {
        free(self->sources[purpose].text.bytes);
        jinja_template_free(&self->compiled[purpose].template);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(token_names); i++)
        free(self->named_tokens[i].bytes);
    free(self);
}

static chat_purpose purpose_of(const chat_template *self, bool has_tools)
{
    return has_tools && self->sources[CHAT_TOOL_USE].origin[0] ? CHAT_TOOL_USE : CHAT_DEFAULT;
}

static tenon_status check_usable(const compiled_chat *chat, tenon_error *error)
{
    if (chat->status != TENON_OK)
        *error = chat->failure;
    return chat->status;
}

tenon_status chat_template_check(const chat_template *self, tenon_error *error)
{
    return check_usable(&self->compiled[CHAT_DEFAULT], error);
}

text_span chat_template_source(const chat_template *self, bool has_tools)
{
    return buffer_span(&self->sources[purpose_of(self, has_tools)].text);
}

static jinja_dict token_variables(const chat_template *self, const tokenizer *encoder,
                                  jinja_run *run)
{
    /* Some tokenizer formats have these two without naming them. */
    const uint32_t implied[] = {tokenizer_bos(encoder), tokenizer_eos(encoder)};
    jinja_dict variables = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(token_names); i++) {
        text_span spelling = buffer_span(&self->named_tokens[i]);
        if (spelling.length == 0 && i < ARRAY_LENGTH(implied) && implied[i] != TOKEN_NONE)
            spelling = vocabulary_spelling(&encoder->added.vocabulary, implied[i]);
        if (unicode_valid_length(spelling) < spelling.length)
            jinja_fail(run, "the model's %s is not UTF-8", token_names[i]);
        if (spelling.length)
            jinja_store(run, &variables, jinja_word(run, token_names[i]),
                        jinja_string(jinja_borrow(run, spelling, false)));
    }
    return variables;
}

tenon_status chat_encode(const chat_template *self, const tokenizer *encoder,
                         const chat_request *request, token_list *tokens, text_buffer *text,
                         tenon_error *error)
{
    const compiled_chat *chat = &self->compiled[purpose_of(self, request->tools != NULL)];
    TENON_TRY(check_usable(chat, error));
    TENON_TRY(chat_request_check(request, error));

    jinja_run run = {.limits = JINJA_LIMITS, .error = error, .now = time(NULL)};
    const jinja_text prompt =
        chat_prompt_render(&chat->template, &run, token_variables(self, encoder, &run), request);
    tenon_status status = run.status;
    if (status != TENON_OK)
        error_prefix(error, "the chat template %s", run.raised ? "refuses this chat" : "failed");
    if (status == TENON_OK && text)
        status = buffer_append(text, jinja_span(prompt), error);
    if (status == TENON_OK)
        status = tokenizer_encode_quoted(encoder, jinja_span(prompt).bytes, prompt.length,
                                         jinja_quoted(prompt), tokens, error);
    jinja_run_free(&run);
    return status;
}
