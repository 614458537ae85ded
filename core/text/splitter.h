/* The pre-tokenizer: cuts text into words, and spells them as the vocabulary does. */
#ifndef TENON_TEXT_SPLITTER_H
#define TENON_TEXT_SPLITTER_H

#include "base/json.h"
#include "text/pattern.h"

enum {
    SPLITTER_MAX_STEPS = 16,
};

typedef enum splitter_step_kind {
    SPLIT_AT_PATTERN,
    SPLIT_BEFORE_MARK, /* a word begins at each mark */
    SPELL_SPACES,      /* as the mark */
    SPELL_BYTES,       /* in the byte-level alphabet */
    BEGIN_WITH_MARK,   /* unless the piece does already */
} splitter_step_kind;

typedef struct splitter_step {
    splitter_step_kind kind;
    pattern pattern;
    bool drop_gaps;  /* SPLIT_AT_PATTERN keeps only what matches */
    bool only_first; /* BEGIN_WITH_MARK acts only at the start of the whole text */
    char mark[5];    /* one character, terminated */
} splitter_step;

/* Starts as {0}, and is to be freed even if reading fails. */
typedef struct splitter {
    splitter_step steps[SPLITTER_MAX_STEPS];
    size_t count;
} splitter;

tenon_status splitter_read(splitter *self, const json_object *root, tenon_error *error);
void splitter_free(splitter *self);

/* One thread's use of a splitter. Set the first three fields, and leave the rest zero. */
typedef struct splitter_run {
    const splitter *splitter;
    tenon_status (*take_word)(void *context, text_span word, tenon_error *error);
    void *context;
    text_buffer rewritten[SPLITTER_MAX_STEPS];
    pcre2_match_data *match_data;
} splitter_run;

/* `at_start` says that nothing comes before `text`, not even an added token. */
tenon_status splitter_split(splitter_run *run, text_span text, bool at_start, tenon_error *error);
void splitter_run_free(splitter_run *run);

#endif
