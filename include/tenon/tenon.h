/* Embedding Tenon: open an engine, add requests, and step it until their events have come.
 *
 * Versions. A struct that starts with `size` only grows at its end. Whoever allocates one sets
 * `size`, and the other side touches only the fields within it.
 *
 * Errors. A call that fails returns a status and leaves one sentence in `error`, which is
 * never NULL.
 *
 * Threads. One thread at a time drives an engine. Calls that take a const engine are safe on any
 * thread at any time.
 */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/backend.h>

#ifdef __cplusplus
extern "C" {
#endif

TENON_EXPORT const char *tenon_version(void);

/* Sends the process's log to `sink`, one call at a time. NULL restores standard error. */
typedef void tenon_log_sink(void *context, tenon_log_level level, const char *line);
TENON_EXPORT void tenon_set_log_sink(tenon_log_sink *sink, void *context);

/* ---- Settings: the keys of tenon.ini. Whatever is given later wins. ---- */

typedef struct tenon_settings tenon_settings;

/* Starts from the defaults, and reads no file or variable. */
TENON_EXPORT tenon_status tenon_settings_create(tenon_settings **settings, tenon_error *error);
TENON_EXPORT void tenon_settings_destroy(tenon_settings *settings);
/* Copies its text. A plugin's own option has the key "PLUGIN.NAME", such as "cpu.threads". */
TENON_EXPORT tenon_status tenon_settings_set(tenon_settings *settings, const char *key,
                                             const char *value, tenon_error *error);
TENON_EXPORT tenon_status tenon_settings_read_file(tenon_settings *settings, const char *path,
                                                   tenon_error *error);
/* What the tenon program reads before its flags: the install's files, then TENON_* variables. */
TENON_EXPORT tenon_status tenon_settings_read_system(tenon_settings *settings, tenon_error *error);

/* ---- The engine ---- */

typedef struct tenon_engine tenon_engine;

/* What the settings came to on this machine. */
typedef struct tenon_engine_info {
    uint32_t size;
    const char *backend, *device, *dtype, *kv_cache_dtype;
    uint32_t vocab_size;
    uint32_t max_model_len, max_num_seqs, max_num_batched_tokens;
    uint32_t block_size, block_count;
    bool has_tokenizer; /* without one, prompts are token ids and events have no text */
    /* How far the device's free memory fell while the weights loaded. Other programs count too. */
    uint64_t weight_memory_bytes;
} tenon_engine_info;

/* Loads the model. The settings must outlive the engine, unchanged. */
TENON_EXPORT tenon_status tenon_engine_open(const tenon_settings *settings, tenon_engine **engine,
                                            tenon_error *error);
/* Drops unfinished requests, without events. Accepts NULL. */
TENON_EXPORT void tenon_engine_close(tenon_engine *engine);
TENON_EXPORT const tenon_engine_info *tenon_engine_describe(const tenon_engine *engine);

/* ---- Text ---- */

/* UTF-8 that may hold NUL, and need not end with one. This struct's layout is fixed. */
typedef struct tenon_text {
    const char *bytes;
    size_t length;
} tenon_text;

enum {
    TENON_TOKENIZE_ADD_SPECIAL = 1 << 0,     /* add the model's own tokens, such as BOS */
    TENON_TOKENIZE_SPECIAL_AS_TEXT = 1 << 1, /* spellings such as "</s>" stay ordinary text */
};

enum {
    TENON_DETOKENIZE_SKIP_SPECIAL = 1 << 0, /* tokens such as "</s>" have no text */
};

/* The caller frees *tokens and *text with free(). *text also ends with a NUL. */
TENON_EXPORT tenon_status tenon_tokenize(const tenon_engine *engine, tenon_text text,
                                         uint32_t flags, int32_t **tokens, size_t *count,
                                         tenon_error *error);
TENON_EXPORT tenon_status tenon_detokenize(const tenon_engine *engine, const int32_t *tokens,
                                           size_t count, uint32_t flags, char **text,
                                           size_t *length, tenon_error *error);

/* Turns a chat into a prompt, through the model's template. `chat` is a JSON object with "messages"
 * and optionally "tools", "chat_template_kwargs", "add_generation_prompt" (true unless the next is)
 * and "continue_final_message". Spellings of special tokens in it stay ordinary text. The caller
 * frees *tokens with free(). */
TENON_EXPORT tenon_status tenon_tokenize_chat(const tenon_engine *engine, tenon_text chat,
                                              int32_t **tokens, size_t *count, tenon_error *error);

/* ---- Events ---- */

typedef enum tenon_event_kind {
    TENON_EVENT_TOKEN = 0,
    TENON_EVENT_PROMPT_TOKEN = 1, /* with score_prompt: each but the first, for completion 0 */
    TENON_EVENT_END = 2,          /* exactly one for each completion, and its last */
} tenon_event_kind;

typedef enum tenon_finish {
    TENON_FINISH_NONE = 0,
    TENON_FINISH_STOP = 1,
    TENON_FINISH_LENGTH = 2,
    TENON_FINISH_ABORT = 3,
    TENON_FINISH_ERROR = 4,
} tenon_finish;

/* It and all that it points to last only until the handler returns. */
typedef struct tenon_event {
    uint32_t size;
    tenon_event_kind kind;
    uint64_t request;
    uint32_t completion;    /* from 0 to n - 1 */
    uint32_t position;      /* of the token, prompt included; at the end, the sequence's length */
    uint32_t cached_tokens; /* prompt tokens that did not have to be computed */
    /* Whole characters, often none. What may yet become a stop string comes in a later event. */
    tenon_text text;

    /* Log-probabilities are those of the raw logits, before penalties and temperature. */
    int32_t token;
    float logprob;
    uint32_t top_count;
    const int32_t *top_tokens; /* likeliest first */
    const float *top_logprobs;

    tenon_finish finish;
    const char *message;    /* with TENON_FINISH_ERROR: why */
    bool is_bad_request;    /* and whether the request is to blame, rather than the engine */
    double running_seconds; /* at the end: since its first step was planned; 0 if none was */
} tenon_event;

/* Runs inside tenon_engine_step. It may add and abort requests, but neither step nor close. */
typedef void tenon_event_handler(void *context, const tenon_event *event);

/* Says which tokens may follow `generated`, by a mask as in tenon_request.allowed_tokens. It runs
 * inside tenon_engine_step, beside the forward pass, and must not call the engine. Each
 * completion's mask must last until that step returns. */
typedef const uint32_t *tenon_token_filter(void *context, uint32_t completion,
                                           const int32_t *generated, uint32_t generated_count);

/* ---- Requests ---- */

/* Every version accepts this much, and a later one may accept more. */
#define TENON_MAX_COMPLETIONS 128
#define TENON_MAX_STOP_TOKENS 256
#define TENON_MAX_STOP_STRINGS 64
#define TENON_MAX_STOP_BYTES 1024
/* For max_tokens: the model's own limit if it has one, as far as max_model_len allows. */
#define TENON_AUTO_TOKENS UINT32_MAX

typedef struct tenon_request {
    uint32_t size;
    tenon_event_handler *on_event;
    void *context; /* for on_event and filter */

    /* Token ids, or else text, which is tokenized with TENON_TOKENIZE_ADD_SPECIAL. */
    const int32_t *prompt;
    size_t prompt_length;
    tenon_text prompt_text;
    uint32_t n; /* completions, which share the prompt's blocks */
    bool score_prompt;
    uint32_t top_logprobs; /* at most TENON_MAX_TOP_LOGPROBS */

    uint32_t max_tokens; /* 0 only runs the prompt */
    uint32_t min_tokens; /* until then, nothing stops it */
    bool ignore_eos;
    const int32_t *stop_tokens;
    uint32_t stop_token_count;
    const tenon_text *stop_strings;
    uint32_t stop_string_count;
    bool include_stop; /* keep the stop string's or token's text */
    bool skip_special_tokens;

    /* As in tenon_sampling. */
    const int32_t *bias_tokens;
    const float *bias_values;
    uint32_t bias_count;
    float repetition_penalty, frequency_penalty, presence_penalty;
    float temperature, min_p;
    uint32_t top_k;
    float top_p;
    bool has_seed; /* without one, a seed is drawn from the engine's own */
    uint64_t seed;

    /* At most one of these three may be set. */
    const uint32_t *allowed_tokens; /* bit t % 32 of word t / 32 allows token t; NULL allows all */
    tenon_token_filter *filter;
    /* Unless its bytes are NULL, each completion is a JSON document that satisfies this schema, or
     * the beginning of one if it is cut short. Excludes min_tokens and ignore_eos. */
    tenon_text json_schema;
} tenon_request;

/* Fills a request, whose `size` is set, with the model's defaults. */
TENON_EXPORT void tenon_request_init(const tenon_engine *engine, tenon_request *request);
/* Fails with TENON_ERROR_INVALID for a value out of range, or a request that can never run. */
TENON_EXPORT tenon_status tenon_request_check(const tenon_engine *engine,
                                              const tenon_request *request, tenon_error *error);

/* Checks, copies and queues the request. Ids count up from 1; `id` may be NULL. */
TENON_EXPORT tenon_status tenon_engine_add(tenon_engine *engine, const tenon_request *request,
                                           uint64_t *id, tenon_error *error);
/* The next step ends its completions. An id that has already ended is ignored. */
TENON_EXPORT void tenon_engine_abort(tenon_engine *engine, uint64_t id);
/* Whether there is any reason to step. */
TENON_EXPORT bool tenon_engine_is_busy(tenon_engine *engine);
/* Queues one step, and delivers the events of those that have ended. If it fails, every request
 * has ended with TENON_FINISH_ERROR, and the engine can only be closed. */
TENON_EXPORT tenon_status tenon_engine_step(tenon_engine *engine, tenon_error *error);

/* ---- Statistics ---- */

typedef struct tenon_statistics {
    uint32_t size;
    uint32_t running, waiting;         /* sequences */
    uint32_t blocks_free, blocks_used; /* a block that only the prefix cache wants is free */
    uint32_t graphs;

    /* Totals since the engine was opened. */
    uint64_t steps, graph_replays;
    uint64_t preemptions, swaps; /* the preemptions that did not swap were recomputed */
    uint64_t prompt_tokens, prefix_hit_tokens;
    uint64_t computed_tokens; /* rows that went through the model */
    uint64_t generated_tokens;
    uint64_t saturated_values; /* in the cache; read when idle, and every ten seconds */
    uint64_t compiled_schemas; /* those that were not found compiled already */
} tenon_statistics;

/* Fills `statistics`, whose `size` is set, without waiting for the device. */
TENON_EXPORT void tenon_engine_statistics(tenon_engine *engine, tenon_statistics *statistics);

#ifdef __cplusplus
}
#endif

#endif
