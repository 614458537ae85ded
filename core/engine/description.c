#include "engine/description.h"

#include "checkpoint/hub.h"
#include "config/spelling.h"

tenon_status description_read_config(model_description *self, const tenon_settings *settings,
                                     tenon_error *error)
{
    TENON_TRY(hub_resolve(hub_model_of(settings), self->folder, error));
    TENON_TRY(model_config_read(self->folder, &self->config, error));
    return quantization_apply(&self->config.quantization, settings->quantization, error);
}

static tenon_status open_tokenizer(model_description *self, const tenon_settings *settings,
                                   tenon_error *error)
{
    char elsewhere[PATH_MAX];
    const hub_model other = {.name = settings->tokenizer, .cache = settings->download_dir};
    if (settings->tokenizer)
        TENON_TRY(hub_resolve(other, elsewhere, error));
    const char *folder = settings->tokenizer ? elsewhere : self->folder;
    if (settings->tokenizer || tokenizer_exists(folder))
        TENON_TRY(tokenizer_open(folder, &self->tokenizer, error));
    return chat_template_open(folder, settings->chat_template, &self->chat, error);
}

static void add_eos(generation_config *generation, int32_t token)
{
    for (uint32_t i = 0; i < generation->eos_count; i++)
        if (generation->eos_tokens[i] == token)
            return;
    if (generation->eos_count < GENERATION_MAX_EOS_TOKENS)
        generation->eos_tokens[generation->eos_count++] = token;
}

/* The setting chooses the sampling defaults. The model's own end tokens always hold. */
static tenon_status read_generation(model_description *self, const char *source, tenon_error *error)
{
    generation_config own;
    TENON_TRY(generation_config_read(self->folder, self->config.vocab_size, &own, error));
    if (spelling_equal(source, "auto")) {
        self->generation = own;
    } else if (spelling_equal(source, "vllm")) {
        self->generation =
            (generation_config){.temperature = 1, .top_p = 1, .repetition_penalty = 1};
    } else {
        char path[PATH_MAX];
        TENON_TRY(path_join(path, source, "generation_config.json", error));
        if (!path_is_present(path))
            return TENON_FAIL(error, TENON_ERROR_SETTING,
                              "%s does not exist: set generation_config to auto, vllm or a "
                              "folder with that file",
                              path);
        TENON_TRY(
            generation_config_read(source, self->config.vocab_size, &self->generation, error));
    }

    for (uint32_t i = 0; i < own.eos_count; i++)
        add_eos(&self->generation, own.eos_tokens[i]);
    if (self->tokenizer && tokenizer_eos(self->tokenizer) < self->config.vocab_size)
        add_eos(&self->generation, (int32_t)tokenizer_eos(self->tokenizer));
    return TENON_OK;
}

tenon_status description_read_text(model_description *self, const tenon_settings *settings,
                                   tenon_error *error)
{
    TENON_TRY(open_tokenizer(self, settings, error));
    if (self->tokenizer)
        TENON_TRY(
            token_index_build(&self->token_index, self->tokenizer, self->config.vocab_size, error));
    TENON_TRY(schema_cache_create(&self->schemas, error));
    return read_generation(self, settings->generation_config, error);
}

void description_destroy(model_description *self)
{
    schema_cache_destroy(self->schemas);
    self->schemas = NULL;
    token_index_free(&self->token_index);
    tokenizer_close(self->tokenizer);
    self->tokenizer = NULL;
    chat_template_close(self->chat);
    self->chat = NULL;
}
