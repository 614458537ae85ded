#include "cli/scales/corpus.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text_file.h"
#include "cli/progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    DEFAULT_WINDOW = 2048,
};

typedef struct token_array {
    int32_t *ids;
    size_t count;
} token_array;

typedef struct corpus {
    const corpus_flags *flags;
    corpus_purpose purpose;
    tenon_engine *engine;
    text_file text;
    token_array tokens;
    token_array opening; /* what the tokenizer puts before a text, such as BOS */
    int32_t *window;     /* [result.window]: the opening, and then a stretch of `tokens` */

    corpus_result result;
    double reported_at;
    tenon_status failure;
    tenon_error failure_cause;
} corpus;

static tenon_status read_text(corpus *self, tenon_error *error)
{
    const char *path = self->flags->text;
    if (!path)
        return TENON_FAIL(error, TENON_ERROR_SETTING, "no text is set: give --text a UTF-8 file");
    TENON_TRY(text_file_read(path, &self->text, error));
    if (self->text.length == 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "%s is empty: give --text some prose", path);
    return TENON_OK;
}

static tenon_status tokenize(const tenon_engine *engine, tenon_text text, uint32_t flags,
                             token_array *tokens, tenon_error *error)
{
    return tenon_tokenize(engine, text, flags, &tokens->ids, &tokens->count, error);
}

/* A tokenizer may add tokens on both sides of a text, so a word marks the middle. */
static tenon_status find_opening(const tenon_engine *engine, token_array *opening,
                                 tenon_error *error)
{
    const tenon_text word = {"a", 1};
    token_array bare = {0};
    TENON_TRY(tokenize(engine, word, TENON_TOKENIZE_ADD_SPECIAL, opening, error));
    TENON_TRY(tokenize(engine, word, 0, &bare, error));
    for (size_t i = 0; bare.count && i < opening->count; i++)
        if (opening->ids[i] == bare.ids[0])
            opening->count = i;
    free(bare.ids);
    return TENON_OK;
}

static tenon_status prepare(corpus *self, const tenon_engine *engine, tenon_error *error)
{
    const corpus_flags *flags = self->flags;
    TENON_TRY(find_opening(engine, &self->opening, error));
    const tenon_text text = {self->text.bytes, self->text.length};
    TENON_TRY(tokenize(engine, text, 0, &self->tokens, error));
    if (flags->max_tokens)
        self->tokens.count = MIN(self->tokens.count, flags->max_tokens);
    if (self->tokens.count == 0 || self->opening.count + self->tokens.count < 2)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "%s gives too few tokens, %zu: use a few thousand", flags->text,
                          self->tokens.count);

    const uint32_t longest = tenon_engine_describe(engine)->max_model_len;
    const uint32_t window = flags->window ? flags->window : MIN(DEFAULT_WINDOW, longest);
    const size_t shortest = MAX(self->opening.count + 1, 2);
    if (window < shortest || window > longest)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "--window is %u, but must be from %zu to max_model_len, %u", window,
                          shortest, longest);
    self->result = (corpus_result){.window = window, .token_count = self->tokens.count};
    self->window = calloc(window, sizeof *self->window);
    if (!self->window)
        return FAIL_NO_MEMORY(error, "a window");
    for (size_t i = 0; i < self->opening.count; i++)
        self->window[i] = self->opening.ids[i];
    return TENON_OK;
}

static void take_event(void *context, const tenon_event *event)
{
    corpus *self = context;
    if (event->finish == TENON_FINISH_ERROR)
        self->failure = TENON_FAIL(&self->failure_cause, TENON_ERROR_INVALID,
                                   "window %" PRIu64 ": %s", event->request, event->message);
    else if (event->kind == TENON_EVENT_END && self->purpose.inspect)
        self->failure =
            self->purpose.inspect(self->purpose.context, self->engine, &self->failure_cause);
    if (event->kind == TENON_EVENT_PROMPT_TOKEN && event->position >= self->opening.count) {
        self->result.scored_count++;
        self->result.logprob_sum += event->logprob;
    }
}

static tenon_status add_window(corpus *self, size_t start, size_t count, tenon_error *error)
{
    memcpy(self->window + self->opening.count, self->tokens.ids + start,
           count * sizeof *self->window);
    const tenon_request request = {
        .size = sizeof request,
        .on_event = take_event,
        .context = self,
        .prompt = self->window,
        .prompt_length = self->opening.count + count,
        .n = 1,
        .score_prompt = self->purpose.scores,
        .repetition_penalty = 1,
        .top_p = 1,
    };
    self->result.window_count++;
    return tenon_engine_add(self->engine, &request, NULL, error);
}

static tenon_status finish_windows(corpus *self, tenon_error *error)
{
    while (tenon_engine_is_busy(self->engine) && self->failure == TENON_OK) {
        TENON_TRY(tenon_engine_step(self->engine, error));
        if (!progress_is_due(&self->reported_at))
            continue;
        tenon_statistics now = {.size = sizeof now};
        tenon_engine_statistics(self->engine, &now);
        log_write(TENON_LOG_INFO, "%" PRIu64 " of %zu tokens",
                  MIN(now.computed_tokens + now.prefix_hit_tokens, self->tokens.count),
                  self->tokens.count);
    }
    if (self->failure != TENON_OK)
        *error = self->failure_cause;
    return self->failure;
}

static tenon_status run(corpus *self, const tenon_settings *settings, tenon_error *error)
{
    TENON_TRY(read_text(self, error));
    TENON_TRY(tenon_engine_open(settings, &self->engine, error));
    TENON_TRY(prepare(self, self->engine, error));

    self->reported_at = clock_seconds();
    const size_t stride = self->result.window - self->opening.count;
    for (size_t start = 0; start < self->tokens.count; start += stride) {
        TENON_TRY(add_window(self, start, MIN(stride, self->tokens.count - start), error));
        if (self->purpose.inspect)
            TENON_TRY(finish_windows(self, error));
    }
    return finish_windows(self, error);
}

tenon_status corpus_run(const tenon_settings *settings, const corpus_flags *flags,
                        corpus_purpose purpose, tenon_engine **engine, corpus_result *result,
                        tenon_error *error)
{
    corpus self = {.flags = flags, .purpose = purpose};
    const tenon_status status = run(&self, settings, error);
    *engine = self.engine;
    *result = self.result;
    free(self.text.bytes);
    free(self.tokens.ids);
    free(self.opening.ids);
    free(self.window);
    return status;
}
