/* All that a model's folder says apart from its weights. It never changes once read. */
#ifndef TENON_ENGINE_DESCRIPTION_H
#define TENON_ENGINE_DESCRIPTION_H

#include "base/file.h"
#include "checkpoint/generation_config.h"
#include "checkpoint/model_config.h"
#include "config/settings.h"
#include "text/chat.h"
#include "text/grammar/schema_cache.h"
#include "text/grammar/token_index.h"

typedef struct model_description {
    char folder[PATH_MAX];
    model_config config;
    generation_config generation;
    tokenizer *tokenizer;    /* or NULL */
    token_index token_index; /* empty without a tokenizer */
    schema_cache *schemas;   /* does change, under a lock of its own */
    chat_template *chat;
} model_description;

/* Finds the folder and reads config.json, which is enough to choose a backend. */
tenon_status description_read_config(model_description *self, const tenon_settings *settings,
                                     tenon_error *error);
/* Then the tokenizer, chat template and generation config, under the chosen backend's settings. */
tenon_status description_read_text(model_description *self, const tenon_settings *settings,
                                   tenon_error *error);
void description_destroy(model_description *self);

#endif
