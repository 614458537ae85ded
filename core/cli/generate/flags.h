/* The flags of `tenon generate`, and the request that they describe. */
#ifndef TENON_CLI_GENERATE_FLAGS_H
#define TENON_CLI_GENERATE_FLAGS_H

#include "config/row.h"

#include <tenon/tenon.h>

typedef struct generate_flags {
    text_list prompt, prompt_file, prompt_ids;
    bool chat;
    const char *system;
    int64_t max_tokens;
    uint32_t min_tokens, n;
    double temperature, top_p, min_p;
    int64_t top_k;
    double repetition_penalty, frequency_penalty, presence_penalty;
    text_list logit_bias, stop;
    const char *stop_token_ids;
    const char *json_schema;
    bool ignore_eos;
    bool json, prompt_logprobs, stats;
    uint32_t logprobs;
} generate_flags;

enum {
    GENERATE_FLAG_COUNT = 24,
    DEFAULT_MAX_TOKENS = 256
};
extern const setting_row generate_rows[GENERATE_FLAG_COUNT];

typedef struct id_list {
    int32_t *ids; /* the owner frees it */
    size_t count;
} id_list;

/* What the flags hold in lists. */
typedef struct request_lists {
    id_list stop_tokens;
    tenon_text stop_strings[TENON_MAX_STOP_STRINGS];
    int32_t bias_tokens[TENON_MAX_LOGIT_BIASES];
    float bias_values[TENON_MAX_LOGIT_BIASES];
} request_lists;

/* Reads "1,2,3". */
tenon_status id_list_parse(const char *flag, const char *text, id_list *list, tenon_error *error);
/* Needs no model, so that a slip is reported before one is loaded. */
tenon_status generate_flags_read(const generate_flags *flags, request_lists *lists,
                                 tenon_error *error);
/* Overrides the request's defaults. It then borrows from `lists`. */
void generate_flags_apply(const generate_flags *flags, const request_lists *lists,
                          tenon_request *request);

#endif
