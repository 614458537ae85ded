/* A request to generate, once read: the same for completions and for chats. */
#ifndef TENON_SERVER_REQUEST_H
#define TENON_SERVER_REQUEST_H

#include "server/fields.h"
#include "server/served_model.h"
#include "text/message_parser.h"

enum {
    MAX_CHOICES = 1024, /* prompts times n */
};

typedef struct api_prompt {
    int32_t *tokens;
    size_t length;
    text_buffer echo; /* what comes before each of its choices' text */
} api_prompt;

/* Starts as {0}, and owns all that it points to. Choice c continues prompt c / n. */
typedef struct api_request {
    api_prompt *prompts;
    uint32_t prompt_count;
    tenon_request sampling; /* without prompt and handlers */
    message_syntax syntax;  /* of a chat's answer */
    size_t max_calls;       /* later ones are left out */

    bool is_stream, streams_usage, streams_usage_always;
    bool echoes, wants_logprobs, wants_token_ids, spells_tokens_as_ids;
} api_request;

/* Each of these reports through its api_error, and does nothing once that has failed. */

/* Fails with 404 if the request names another model. */
void request_read_model(fields *body, const served_model *model);
/* The fields that every request to generate may have. */
void request_read_shared(api_request *self, fields *body, const served_model *model);
void request_read_sampling(api_request *self, fields *body, const served_model *model);
void request_read_format(api_request *self, fields *body);
void request_make_prompts(api_request *self, size_t count, api_error *error);
void prompt_tokenize(api_prompt *prompt, text_span text, bool adds_special,
                     const served_model *model, api_error *error);
/* Once the prompts are there: refuses what could never run. */
void request_check(const api_request *self, const served_model *model, api_error *error);

void api_request_free(api_request *self);
uint32_t api_request_choice_count(const api_request *self);
/* What it takes in memory while it waits. */
uint64_t api_request_bytes(const api_request *self, const served_model *model);
/* Borrows from the request. */
tenon_request api_request_for_engine(const api_request *self, uint32_t prompt);

#endif
