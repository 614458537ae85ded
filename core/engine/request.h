/* An accepted request, with its own copy of all that the caller gave. */
#ifndef TENON_ENGINE_REQUEST_H
#define TENON_ENGINE_REQUEST_H

#include "engine/description.h"
#include "engine/sequence.h"
#include "engine/stop_text.h"
#include "text/grammar/matcher.h"

typedef struct completion {
    sequence sequence;
    struct live_request *request;
    uint32_t index;
    uint64_t seed;
    text_stream stream; /* its tokenizer is NULL if the model has none */
    stop_text text;
    matcher *matcher; /* with a schema, from the first mask on; NULL then if memory ran out */
    bool is_barred;   /* the last mask and biases left no token */
} completion;

typedef struct bias_list {
    int32_t *tokens;
    float *values;
    uint32_t count;
} bias_list;

typedef struct live_request {
    uint64_t id; /* first, so that an id can stand for its request in a search */
    TAILQ_ENTRY(live_request) link, abort_link;
    bool awaits_abort;
    const model_description *description;
    uint32_t retired_count;
    sequence_family family;

    tenon_request args;   /* for its plain values: the arrays are below, and in the sequences */
    int32_t *stop_tokens; /* with the model's end tokens, unless those are ignored */
    uint32_t stop_token_count;
    tenon_text *stop_strings; /* followed by their bytes */
    bias_list biases;
    bias_list early_biases; /* until min_tokens: the same, with the stop tokens barred */
    uint32_t *allowed_tokens;
    text_buffer schema_text;
    const grammar *schema; /* from the first mask on, so that a waiting request stays small */
    completion completions[];
} live_request;

/* `args` comes from request_resolve, and has a seed. */
tenon_status request_create(const tenon_request *args, const model_description *description,
                            uint32_t block_size, live_request **created, tenon_error *error);
void request_destroy(live_request *self);

/* Gives one of the request's completions its matcher. */
tenon_status request_start_matcher(live_request *self, completion *member, tenon_error *error);

static inline completion *completion_of(sequence *member)
{
    return (completion *)((char *)member - offsetof(completion, sequence));
}

#endif
