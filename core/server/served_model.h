/* The model as clients see it. It never changes once loaded, so every thread may read it. */
#ifndef TENON_SERVER_SERVED_MODEL_H
#define TENON_SERVER_SERVED_MODEL_H

#include "config/settings.h"
#include "server/json_writer.h"
#include "server/name_list.h"
#include "text/chat.h"

#include <tenon/tenon.h>

/* Starts as {0}. */
typedef struct served_model {
    name_list names; /* replies carry the first */
    int64_t created; /* Unix time */
    const tenon_settings *settings;

    /* Once loaded. */
    const tenon_engine *engine;
    const tenon_engine_info *info;
    const tokenizer *tokenizer; /* or NULL */
    const chat_template *chat;
} served_model;

tenon_status served_model_name(served_model *self, const tenon_settings *settings,
                               tenon_error *error);
/* From here on, `settings` has the chosen plugin's overrides. */
void served_model_attach(served_model *self, const tenon_engine *engine);
void served_model_free(served_model *self);

/* The model under one of its names, as /v1/models lists it. */
void served_model_emit(json_writer *out, const served_model *self, const char *name);

#endif
