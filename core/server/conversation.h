/* The messages of a request, turned into what templates expect and then into tokens. */
#ifndef TENON_SERVER_CONVERSATION_H
#define TENON_SERVER_CONVERSATION_H

#include "server/request.h"

/* Takes the fields that shape the prompt, and rewrites the messages in place. */
chat_request conversation_read(fields *body);
/* Appends the prompt's text to `text` unless that is NULL. */
void conversation_encode(const chat_request *chat, const served_model *model, api_prompt *prompt,
                         text_buffer *text, api_error *error);

#endif
