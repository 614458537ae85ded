/* A text file that goes through the model window by window, to be scored or measured. */
#ifndef TENON_CLI_SCALES_CORPUS_H
#define TENON_CLI_SCALES_CORPUS_H

#include "config/settings.h"

#include <tenon/tenon.h>

typedef struct corpus_flags {
    const char *text;
    uint32_t window, max_tokens; /* 0 means auto */
} corpus_flags;

/* clang-format off */
/* The rows for a command whose struct of flags has a member `corpus`. */
#define CORPUS_FLAG_ROWS(flags, text_help)                                                         \
    {.name = "text", .offset = offsetof(flags, corpus.text), .type = SETTING_TEXT,                 \
     .placeholder = "FILE", .form = "a text file", .help = (text_help)},                          \
    {.name = "window", .offset = offsetof(flags, corpus.window), .type = SETTING_COUNT,            \
     .minimum = 2, .has_auto = true, .default_value = "auto",                                      \
     .help = "Tokens in each of the sequences that the text is cut into. auto is 2,048, or "       \
             "max_model_len if that is less."},                                                    \
    {.name = "max_tokens", .offset = offsetof(flags, corpus.max_tokens), .type = SETTING_COUNT,    \
     .minimum = 1, .has_auto = true, .default_value = "auto",                                      \
     .help = "Take only this many tokens from the start of the text. auto takes them all."}
/* clang-format on */

typedef struct corpus_result {
    uint32_t window;
    uint64_t window_count;
    uint64_t token_count;  /* of the text, without the BOS that a window may start with */
    uint64_t scored_count; /* all but the first of each window */
    double logprob_sum;
} corpus_result;

typedef struct corpus_purpose {
    bool scores; /* or else it only fills the cache */
    /* Unless NULL, windows run one at a time, and this is called as each ends: between steps, while
     * it is the engine's only request and still holds its blocks. */
    tenon_status (*inspect)(void *context, tenon_engine *engine, tenon_error *error);
    void *context;
} corpus_purpose;

/* Reads the text, and only then opens the engine, which the caller closes even if this fails. */
tenon_status corpus_run(const tenon_settings *settings, const corpus_flags *flags,
                        corpus_purpose purpose, tenon_engine **engine, corpus_result *result,
                        tenon_error *error);

#endif
