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
    matcher *matcher; /* with a schema */
} completion;

typedef struct bias_list {
    int32_t *tokens;
    float *values;
    uint32_t count;
} bias_list;

typedef struct live_request {
    TAILQ_ENTRY(live_request) link;
    uint64_t id;
    bool is_aborted;
    uint32_t retired_count;
    sequence_family family;

    tenon_request args;   /* for its plain values: the arrays are below, and in the sequences */
    int32_t *stop_tokens; /* with the model's end tokens, unless those are ignored */
    uint32_t stop_token_count;
    tenon_text *stop_strings; /* followed by their bytes */
    bias_list biases;
    bias_list early_biases; /* until min_tokens: the same, with the stop tokens barred */
    grammar schema;
    completion completions[];
} live_request;

/* `args` comes from request_resolve, and has a seed. */
tenon_status request_create(const tenon_request *args, const model_description *description,
                            uint32_t block_size, live_request **created, tenon_error *error);
void request_destroy(live_request *self);

static inline completion *completion_of(sequence *member)
{
    return (completion *)((char *)member - offsetof(completion, sequence));
}

#endif
