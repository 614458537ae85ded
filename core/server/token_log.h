/* A run of tokens with their text and log-probabilities, kept compact until it is written. */
#ifndef TENON_SERVER_TOKEN_LOG_H
#define TENON_SERVER_TOKEN_LOG_H

#include "text/buffer.h"

#include <tenon/tenon.h>

typedef struct scored_token {
    int32_t token;
    float logprob;
} scored_token;

typedef struct logged_token {
    scored_token chosen;
    size_t text_start; /* in the log's text; it ends where the next token's starts */
    uint32_t top_start, top_count;
} logged_token;

/* Starts as {0}. */
typedef struct token_log {
    logged_token *tokens;
    size_t count, capacity;
    scored_token *tops;
    size_t top_count, top_capacity;
    text_buffer text;
} token_log;

/* An event without a token only adds to the text. */
tenon_status token_log_add(token_log *self, const tenon_event *event, tenon_error *error);
/* The text of the tokens from `first` to before `end`. */
text_span token_log_text(const token_log *self, size_t first, size_t end);
/* Keeps the memory. */
void token_log_clear(token_log *self);
void token_log_free(token_log *self);

#endif
