/* Finds the text of a model's chat templates. */
#ifndef TENON_TEXT_CHAT_SOURCE_H
#define TENON_TEXT_CHAT_SOURCE_H

#include "base/file.h"
#include "base/json.h"
#include "text/buffer.h"

/* No other file of a model lies in a subfolder. */
#define CHAT_TEMPLATE_FOLDER "additional_chat_templates"
#define CHAT_TOOL_TEMPLATE_FILE CHAT_TEMPLATE_FOLDER "/tool_use.jinja"

/* A model may have a second template, for chats that bring tools. */
typedef enum chat_purpose {
    CHAT_DEFAULT,
    CHAT_TOOL_USE,
    CHAT_PURPOSE_COUNT,
} chat_purpose;

/* Starts as {0}. Its owner frees text.bytes, even on failure. */
typedef struct chat_source {
    text_buffer text;
    char origin[PATH_MAX]; /* for errors; empty if there is no such template */
} chat_source;

/* The setting names a file, or is the template itself. */
tenon_status chat_source_from_setting(chat_source *self, const char *setting, tenon_error *error);
/* `config` is the folder's tokenizer_config.json, or NULL. */
tenon_status chat_sources_from_folder(chat_source sources[CHAT_PURPOSE_COUNT], const char *folder,
                                      const json_object *config, tenon_error *error);

#endif
