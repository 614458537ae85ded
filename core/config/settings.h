/* Every setting as a typed value, with a record of where each came from. The rows are in table.c.
 *
 * A source that is read later wins. Within one source, [engine:PLUGIN] beats [engine]. Mistakes
 * are TENON_ERROR_SETTING, and name the place, what is allowed and the nearest spelling. */
#ifndef TENON_CONFIG_SETTINGS_H
#define TENON_CONFIG_SETTINGS_H

#include "config/row.h"

/* What the user asked for. Choosing a backend resolves it to an exact type. */
enum {
    MAX_RANKS = 64,
};

typedef enum cache_request {
    CACHE_AUTO,
    CACHE_FLOAT16,
    CACHE_BFLOAT16,
    CACHE_ANY_E4M3,
    CACHE_ANY_E5M2,
    CACHE_E4M3FN,
    CACHE_E4M3FNUZ,
    CACHE_E5M2FNUZ,
} cache_request;

typedef enum load_format {
    LOAD_FORMAT_AUTO,
    LOAD_FORMAT_SAFETENSORS,
    LOAD_FORMAT_PT,
    LOAD_FORMAT_DUMMY,
} load_format;

typedef enum quantization_request {
    QUANTIZATION_AUTO,
    QUANTIZATION_FP8,
    QUANTIZATION_PTPC_FP8,
    QUANTIZATION_FBGEMM_FP8,
    QUANTIZATION_COMPRESSED_TENSORS,
    QUANTIZATION_MODELOPT,
    QUANTIZATION_GPTQ,
    QUANTIZATION_GPTQ_MARLIN,
    QUANTIZATION_AWQ,
    QUANTIZATION_AWQ_MARLIN,
    QUANTIZATION_MARLIN,
    QUANTIZATION_MOE_WNA16,
} quantization_request;

typedef enum preemption_mode {
    PREEMPTION_AUTO,
    PREEMPTION_SWAP,
    PREEMPTION_RECOMPUTE,
} preemption_mode;

typedef enum probe_isolation {
    ISOLATION_AUTO,
    ISOLATION_ALWAYS,
    ISOLATION_NEVER,
} probe_isolation;

typedef enum tool_call_parser {
    TOOL_PARSER_AUTO,
    TOOL_PARSER_HERMES,
    TOOL_PARSER_LLAMA3_JSON,
    TOOL_PARSER_MISTRAL,
} tool_call_parser;

typedef enum reasoning_parser {
    REASONING_AUTO,
    REASONING_QWEN3,
    REASONING_NONE,
} reasoning_parser;

/* Text belongs to `record`, and lasts until settings_destroy. */
typedef struct tenon_settings {
    /* [engine] */
    const char *model;             /* or NULL */
    const char *revision;          /* or NULL */
    const char *download_dir;      /* NULL: Hugging Face's own cache */
    const char *tokenizer;         /* NULL: the model's */
    const char *chat_template;     /* NULL: the model's */
    const char *generation_config; /* "auto", "vllm" (neutral defaults) or a folder */
    tenon_dtype dtype;             /* TENON_DTYPE_NONE: auto */
    cache_request kv_cache_dtype;
    const char *quantization_param_path; /* or NULL */
    load_format load_format;
    quantization_request quantization;
    int64_t seed;
    uint32_t max_model_len; /* 0 means auto, here and in the next five */
    uint32_t max_num_seqs;
    uint32_t max_num_batched_tokens;
    uint32_t block_size;
    uint32_t num_gpu_blocks_override;
    uint64_t kv_cache_memory_bytes;
    double gpu_memory_utilization;
    double swap_space; /* GiB */
    preemption_mode preemption_mode;
    bool enable_prefix_caching;
    bool enable_chunked_prefill;
    bool enforce_eager;
    uint32_t tensor_parallel_size;
    uint32_t admission_lookahead;
    uint32_t step_timeout; /* seconds */

    /* [backend] */
    const char *backend;     /* "auto", or names and paths between commas */
    const char *device;      /* "auto", KIND or KIND:INDEX */
    const char *plugin_path; /* folders between colons; or NULL */
    probe_isolation probe_isolation;
    uint32_t probe_timeout; /* seconds */
    bool require_native;
    bool allow_cpu_fallback;

    /* [server] */
    const char *host;
    const char *served_model_name, *api_key, *allowed_origins; /* lists; or NULL */
    const char *ssl_certfile, *ssl_keyfile;                    /* or NULL */
    uint32_t port;
    bool allow_credentials;
    bool enable_auto_tool_choice;
    tool_call_parser tool_call_parser;
    reasoning_parser reasoning_parser;
    uint32_t max_logprobs;
    uint32_t max_queued_requests;
    uint64_t max_queued_bytes, max_request_bytes;
    uint32_t tokenizer_threads;
    uint32_t client_timeout, shutdown_timeout; /* seconds */

    /* [log] */
    tenon_log_level log_level;

    /* No key sets this. It asks for a cache of the model's dtype, whatever the keys and the
     * checkpoint say, and is applied by settings_for_plugin. */
    bool is_calibrating;

    struct settings_record *record;
    const char *plugin; /* whose [engine:PLUGIN] is applied; or NULL */
} tenon_settings;

setting_table settings_table(void);
/* Accepted with a notice, whose reason is in `help`; one with a default takes no other value. They
 * have no fields. */
setting_table settings_meaningless_table(void);
const char *settings_section_name(setting_section section);
const char *settings_quantization_name(quantization_request request);

/* Starts from the defaults. */
tenon_status settings_create(tenon_settings **settings, tenon_error *error);
void settings_destroy(tenon_settings *settings);

/* Reads all that comes before flags: the install's folder or TENON_CONFIG_DIR, then `files` or,
 * with none, TENON_CONFIG, and then the process's environment. */
tenon_status settings_read_all(tenon_settings *settings, text_list files, tenon_error *error);

/* FOLDER/tenon.ini and then FOLDER/conf.d/NAME.ini in order, any of which may be absent. */
tenon_status settings_read_folder(tenon_settings *settings, const char *folder, tenon_error *error);
tenon_status settings_read_file(tenon_settings *settings, const char *path, tenon_error *error);
/* The TENON_* variables among NAME=VALUE strings that end with NULL. */
tenon_status settings_read_environment(tenon_settings *settings, char *const *environment,
                                       tenon_error *error);
/* Both copy their text, and win over everything read so far. An option is PLUGIN.NAME=VALUE, and
 * is checked when that plugin is loaded. */
tenon_status settings_set(tenon_settings *settings, const char *name, const char *value,
                          const char *origin, tenon_error *error);
tenon_status settings_set_plugin_option(tenon_settings *settings, const char *option,
                                        const char *origin, tenon_error *error);

/* A copy with [engine:PLUGIN] applied. It borrows from `settings`, and is never destroyed. */
tenon_settings settings_for_plugin(const tenon_settings *settings, const char *plugin);
/* Where the value in force came from; NULL if it is the default. */
const char *settings_origin(const tenon_settings *settings, const char *name);

#endif
