/* What the engine has said so far about one request. */
#ifndef TENON_SERVER_ANSWER_H
#define TENON_SERVER_ANSWER_H

#include "base/random.h"
#include "server/request.h"
#include "server/token_log.h"

typedef struct choice {
    token_log log; /* of a stream: only since it last caught up */
    uint32_t generated_count, cached_count;
    tenon_finish finish;
    double first_token_at, last_token_at;

    /* How far writing has come. */
    size_t written_count;   /* of the log's tokens */
    size_t character_count; /* for text_offset */
    message_parser message; /* of a chat */
    size_t call_count;
    random_stream call_ids;
    bool is_opened, is_closed;
} choice;

/* Starts as {0}. */
typedef struct answer {
    const api_request *request;
    const served_model *model;
    char id[48];
    int64_t created; /* Unix time */

    choice *choices;
    uint32_t choice_count;
    uint32_t started_count, ended_count;
    token_log *prompt_scores; /* one for each prompt, from its second token on; or NULL */
} answer;

/* A stretch of one choice: all of it in a whole reply, or one event of a stream. */
typedef struct piece {
    choice *owner;
    uint32_t prompt;
    size_t first, end; /* in the owner's log */
    bool opens, closes;
} piece;

tenon_status answer_init(answer *self, const api_request *request, const served_model *model,
                         const char *id_prefix, tenon_error *error);
void answer_free(answer *self);

choice *answer_choice(const answer *self, uint32_t prompt, const tenon_event *event);
/* Even if it fails, the counts are right. */
tenon_status answer_record(answer *self, uint32_t prompt, const tenon_event *event,
                           tenon_error *error);

#endif
