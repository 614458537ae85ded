/* A conversation to a prompt, through the model's own Jinja template, as transformers does it.
 * An engine keeps its model's in `description.chat`, which is never NULL. */
#ifndef TENON_TEXT_CHAT_H
#define TENON_TEXT_CHAT_H

#include "base/json.h"
#include "text/buffer.h"
#include "text/tokenizer.h"

/* Never changes once open, so any number of threads may share it. */
typedef struct chat_template chat_template;

/* `folder` is the tokenizer's. `setting` is NULL, or replaces the folder's template: a file, or
 * the template itself. A bad setting fails here. A model whose own template is missing or unusable
 * can still continue plain text, so it opens, and each chat fails with the cause and the remedy. */
tenon_status chat_template_open(const char *folder, const char *setting, chat_template **opened,
                                tenon_error *error);
void chat_template_close(chat_template *self); /* takes NULL */

/* Fails as every chat would, if there is no usable template. */
tenon_status chat_template_check(const chat_template *self, tenon_error *error);
/* The Jinja text that a chat with or without tools goes through. Borrowed; empty without one. */
text_span chat_template_source(const chat_template *self, bool has_tools);

/* The JSON is only read, and reaches the template as it is. Most templates want what the OpenAI
 * protocol does not promise: `content` as one string, and a tool call's `arguments` as an object.
 */
typedef struct chat_request {
    const json_object *messages;  /* an array of objects */
    const json_object *tools;     /* an array of objects, or NULL */
    const json_object *variables; /* an object of further template variables, or NULL */
    bool add_generation_prompt;
    bool continue_final_message; /* the prompt ends inside the last message; excludes the above */
} chat_request;

/* From an object with these members alone, the variables being "chat_template_kwargs". Borrows. */
tenon_status chat_request_read(const json_object *root, chat_request *request, tenon_error *error);
/* Refuses what no template could take. chat_encode does this too. */
tenon_status chat_request_check(const chat_request *request, tenon_error *error);

/* Appends the prompt's ids to `tokens`, and its text to `text` unless that is NULL. The caller
 * frees both even on failure. Spellings of special tokens in the request stay ordinary text.
 * Every failure but TENON_ERROR_NO_MEMORY is the request's to hear: bad JSON shapes, the template's
 * raise_exception, a bound that was passed, or no usable template. */
tenon_status chat_encode(const chat_template *self, const tokenizer *encoder,
                         const chat_request *request, token_list *tokens, text_buffer *text,
                         tenon_error *error);

#endif
