/* The plugin ABI: everything a Tenon backend needs, in one header. plugins.md is its manual.
 *
 * Versions. A plugin exports one symbol, tenon_backend_v1. Every table and struct that starts
 * with `size` only grows at its end, and zero in a new field means the old behaviour. Whoever
 * allocates a struct sets `size`; the other side touches only fields within it (TENON_HAS).
 * Lists of such structs are arrays of pointers, so that their stride never changes.
 *
 * Errors. A call that fails returns a status and leaves one sentence in `error`. No call exits,
 * aborts or throws. Calls that destroy an object accept NULL and cannot fail.
 *
 * Order. One thread at a time drives a device, and the device has one in-order queue. Calls may
 * return before their work is done. Arguments are borrowed only until the call returns, except
 * memory marked "transfer", which comes from `transfer_alloc` and is in use until a later mark
 * has been waited for.
 *
 * A step is: step.plan, the forward calls (token.embed, gemm.linear, gemm.ffn, cache.write,
 * attention.run, ranks.sum, ranks.gather), step.end, and then token.sample. A graph replay stands
 * for everything after step.plan up to and including step.end. A step allocates nothing and never
 * waits for the host. It may have any of the forward calls or none, and a cache.write needs no
 * attention.run after it.
 */
#ifndef TENON_BACKEND_H
#define TENON_BACKEND_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENON_BACKEND_MINOR 0
#define TENON_EXPORT __attribute__((visibility("default")))

/* Whether the other side's version of a sized struct includes `field`. */
#define TENON_HAS(object, field)                                                                   \
    (offsetof(__typeof__(*(object)), field) + sizeof(__typeof__((object)->field)) <= (object)->size)

/* ---- Errors and logging ---- */

typedef enum tenon_status {
    TENON_OK = 0,
    TENON_ERROR_INVALID = 1,     /* a bad argument or a malformed file */
    TENON_ERROR_UNSUPPORTED = 2, /* well formed, but not something this code does */
    TENON_ERROR_NO_MEMORY = 3,
    TENON_ERROR_IO = 4,
    TENON_ERROR_UNAVAILABLE = 5, /* a library, driver or device is missing or too old */
    TENON_ERROR_DEVICE = 6,      /* the device faulted; only destroying and closing remain */
    TENON_ERROR_TIMEOUT = 7,
    TENON_ERROR_SETTING = 8, /* a setting, option or flag that the user must correct */
} tenon_status;

typedef struct tenon_error {
    char message[1024];
} tenon_error;

__attribute__((format(printf, 2, 3))) static inline void tenon_error_format(tenon_error *error,
                                                                            const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

/* Sets the sentence and yields the status: `return TENON_FAIL(error, status, "...", ...);` */
#define TENON_FAIL(error, status, ...) (tenon_error_format((error), __VA_ARGS__), (status))

/* Returns from the enclosing function if `call` fails. */
#define TENON_TRY(call)                                                                            \
    do {                                                                                           \
        const tenon_status tried_status = (call);                                                  \
        if (tried_status != TENON_OK)                                                              \
            return tried_status;                                                                   \
    } while (0)

typedef enum tenon_log_level {
    TENON_LOG_ERROR = 0,
    TENON_LOG_WARNING = 1,
    TENON_LOG_NOTICE = 2,
    TENON_LOG_INFO = 3,
    TENON_LOG_DEBUG = 4,
} tenon_log_level;

/* ---- Options and host services ---- */

typedef enum tenon_option_type {
    TENON_OPTION_STRING = 0,
    TENON_OPTION_INTEGER = 1, /* arrives in decimal */
    TENON_OPTION_BOOLEAN = 2, /* arrives as "true" or "false" */
    TENON_OPTION_CHOICE = 3,
} tenon_option_type;

/* A key of the [plugin:NAME] section. The core checks values before the plugin sees them. */
typedef struct tenon_option {
    uint32_t size;
    tenon_option_type type;
    const char *name;
    const char *default_value;
    const char *help;
    int64_t minimum, maximum;   /* TENON_OPTION_INTEGER */
    const char *const *choices; /* TENON_OPTION_CHOICE; ends with NULL */
} tenon_option;

/* Outlives every device opened with it. */
typedef struct tenon_host {
    uint32_t size;
    void *context;
    void (*log)(void *context, tenon_log_level level, const char *message);
    /* The value of a declared option, or its default; NULL for any other name. */
    const char *(*option)(void *context, const char *name);
} tenon_host;

/* ---- Number formats ---- */

typedef enum tenon_dtype {
    TENON_DTYPE_NONE = 0,
    TENON_DTYPE_FLOAT32 = 1,
    TENON_DTYPE_FLOAT16 = 2,
    TENON_DTYPE_BFLOAT16 = 3,
    TENON_DTYPE_FP8_E4M3FN = 4,
    TENON_DTYPE_FP8_E5M2 = 5,
    TENON_DTYPE_FP8_E4M3FNUZ = 6,
    TENON_DTYPE_FP8_E5M2FNUZ = 7,
    TENON_DTYPE_UINT4 = 8, /* weights only; two to a byte, the even column in the low nibble */
    TENON_DTYPE_UINT8 = 9, /* weights only */
} tenon_dtype;

/* ---- Devices ---- */

typedef struct tenon_device tenon_device;
typedef struct tenon_activation tenon_activation; /* [rows][width], in the plugin's own layout */
typedef struct tenon_weight tenon_weight;
typedef struct tenon_cache tenon_cache;
typedef struct tenon_graph tenon_graph;

typedef struct tenon_device_info {
    uint32_t size;
    uint32_t index;        /* among the visible devices of its kind */
    char kind[32];         /* an open set: "cpu", "cuda", "rocm", ... */
    char architecture[32]; /* "9.0", "gfx942", "x86_64", ... */
    char name[128];
    uint64_t memory_bytes; /* 0 if unknown */
    bool is_host;          /* the machine's own processors and memory, not an accelerator */
    char problem[256];     /* not empty: the hardware is there but cannot be used, and why */
} tenon_device_info;

/* What a model needs beyond the mandatory calls. A plugin refuses every bit it does not know. */
enum {
    TENON_FEATURE_SLIDING_WINDOW = 1 << 0,
    TENON_FEATURE_HEAD_NORM = 1 << 1,
    TENON_FEATURE_FP8_WEIGHTS = 1 << 2,
    TENON_FEATURE_INTEGER_WEIGHTS = 1 << 3,
    TENON_FEATURE_ROUTED_FFN = 1 << 4,
    TENON_FEATURE_RANKS = 1 << 5,
    TENON_FEATURE_SHARED_EXPERT = 1 << 6,
    TENON_FEATURE_LAYER_NORM = 1 << 7,
    TENON_FEATURE_LEARNED_POSITIONS = 1 << 8,
    TENON_FEATURE_UNGATED_FFN = 1 << 9,
    TENON_FEATURE_KEY_OFFSETS = 1 << 10,
};

typedef struct tenon_requirements {
    uint32_t size;
    tenon_dtype model_dtype;
    tenon_dtype cache_dtype; /* always an exact type */
    uint32_t head_size;      /* 0: no model is known yet */
    uint32_t block_size;     /* tokens; 0: the plugin proposes one */
    uint64_t features;
} tenon_requirements;

typedef enum tenon_support {
    TENON_SUPPORT_UNSUPPORTED = 0,
    TENON_SUPPORT_EMULATED = 1, /* right results, but a number format is converted in software */
    TENON_SUPPORT_NATIVE = 2,
} tenon_support;

typedef struct tenon_verdict {
    uint32_t size;
    tenon_support support;
    int32_t priority; /* among plugins with equal support on one device, the highest wins */
    uint32_t block_size;
    char reason[256];
    char warning[256]; /* not empty: shown if this plugin is chosen without being named */
    /* This plugin has never run on this vendor's hardware. The core shows `reason`, and runs a
     * short conformance check before it loads a model. */
    bool is_unproven;
} tenon_verdict;

typedef struct tenon_open_args {
    uint32_t size;
    const tenon_device_info *device; /* as `probe` reported it */
    /* TENON_FEATURE_RANKS: its place in the coming ranks.join. Ranks may share a host device. */
    uint32_t rank, rank_count;
} tenon_open_args;

/* The model as one rank sees it, and the most that a step will ever hold. */
typedef struct tenon_shape {
    uint32_t size;
    const tenon_requirements *requirements; /* accepted by `supports`; block_size is set */
    uint32_t hidden_size;
    uint32_t ffn_size;              /* the widest gate */
    uint32_t vocab_size;            /* all of it, on every rank */
    uint32_t query_heads, kv_heads; /* query head h reads KV head h / (query_heads / kv_heads) */
    uint32_t window;                /* tokens that a windowed layer sees, its own included; or 0 */
    /* [head_size / 2] radians a position, or NULL for no rotation. Element i pairs with element
     * i + head_size / 2, and the rotated pair is multiplied by rope_scale. */
    const float *rope_frequencies;
    float rope_scale;
    uint32_t max_rows, max_sequences, max_outputs; /* in a step */
    uint32_t max_length;                           /* tokens in a sequence */
    uint32_t slot_count;                           /* sampler slots */
    /* TENON_FEATURE_ROUTED_FFN: the most of each. ffn_size is at least expert_ffn_size. */
    uint32_t expert_count, experts_per_row, expert_ffn_size;
    uint32_t vocab_shard_size; /* after ranks.join: the most tokens that a rank has; else 0 */
} tenon_shape;

typedef struct tenon_memory {
    uint32_t size;
    uint64_t total_bytes, free_bytes; /* within any limit that the process runs under */
} tenon_memory;

typedef struct tenon_activation_args {
    uint32_t size;
    uint32_t rows, width;
    bool is_logits; /* logits are float32; all else has at least the model dtype's precision */
} tenon_activation_args;

typedef void tenon_device_found(void *context, const tenon_device_info *device);

typedef struct tenon_device_ops {
    uint32_t size;
    /* Reports each visible device, creating no context and taking no device memory. With none to
     * report, TENON_ERROR_UNAVAILABLE may say which library is missing. */
    tenon_status (*probe)(const tenon_host *host, tenon_device_found *found, void *context,
                          tenon_error *error);
    /* Pure: it depends on the arguments and options alone, for the device may be hypothetical,
     * with only `kind` and `architecture` set. A refusal is a verdict, not a failure. */
    tenon_status (*supports)(const tenon_host *host, const tenon_device_info *device,
                             const tenon_requirements *requirements, tenon_verdict *verdict,
                             tenon_error *error);
    tenon_status (*open)(const tenon_host *host, const tenon_open_args *args, tenon_device **device,
                         tenon_error *error);
    void (*close)(tenon_device *device); /* after every object made on it is destroyed */
    /* Takes all the workspace that steps of this shape need, so that `memory` then tells what is
     * left. Comes before any object is made, and may be repeated once all are destroyed. */
    tenon_status (*reserve)(tenon_device *device, const tenon_shape *shape, tenon_error *error);
    tenon_status (*memory)(tenon_device *device, tenon_memory *memory, tenon_error *error);

    /* Host memory that queued work can read and write. */
    tenon_status (*transfer_alloc)(tenon_device *device, uint64_t bytes, void **memory,
                                   tenon_error *error);
    void (*transfer_free)(tenon_device *device, void *memory);

    /* Steps need max_rows rows, or max_outputs for what TENON_ROWS_OUTPUTS writes. */
    tenon_status (*activation_create)(tenon_device *device, const tenon_activation_args *args,
                                      tenon_activation **activation, tenon_error *error);
    void (*activation_destroy)(tenon_device *device, tenon_activation *activation);
    /* The first `rows` rows as dense floats, for checks. Outside steps; both wait for the queue. */
    tenon_status (*activation_import)(tenon_device *device, tenon_activation *activation,
                                      const float *values, uint32_t rows, tenon_error *error);
    tenon_status (*activation_export)(tenon_device *device, const tenon_activation *activation,
                                      float *values, uint32_t rows, tenon_error *error);

    /* A mark stands for all the work queued so far. It can be waited for at any later time, and
     * more than once. A timeout of 0 polls, and UINT32_MAX never expires. Both calls work
     * at any time outside a capture: before `reserve` too, and between a plan and its replay. */
    tenon_status (*mark)(tenon_device *device, uint64_t *mark, tenon_error *error);
    tenon_status (*wait)(tenon_device *device, uint64_t mark, uint32_t timeout_ms,
                         tenon_error *error);
} tenon_device_ops;

/* ---- Steps ---- */

/* In tenon_batch.tokens: the token last sampled for a slot, which the host may not know yet. */
#define TENON_TOKEN_FROM_SLOT(slot) (-1 - (int32_t)(slot))

/* One ragged batch of prefill chunks and decodes, in any order. Rows run sequence by sequence;
 * a sequence's rows are its last row_counts[s] positions. A block that is only read may appear in
 * several tables, and several times in one. */
typedef struct tenon_batch {
    uint32_t size;
    uint32_t sequence_count;       /* at least 1 */
    const uint32_t *row_counts;    /* [sequence_count], each at least 1 */
    const uint32_t *lengths;       /* [sequence_count], this step's rows included */
    const uint32_t *const *blocks; /* [sequence_count][ceil(length / block_size)] */
    const int32_t *tokens;         /* [rows] */
    uint32_t output_count;         /* may be 0 */
    const uint32_t *output_rows;   /* [output_count], ascending: the rows that get logits */
} tenon_batch;

typedef struct tenon_plan {
    uint32_t size;
    /* Steps with equal keys can replay one graph. 0: this step cannot be captured. */
    uint64_t graph_key;
    /* Activation rows from the step's own up to these hold anything afterwards. Padding changes
     * nothing else: no later row, cache byte, statistic or slot. They never exceed the shape's
     * max_rows and max_outputs. */
    uint32_t padded_rows, padded_outputs;
} tenon_plan;

/* What alone will read a result. Unless it is ANY, the result need never reach memory. */
typedef enum tenon_consumer {
    TENON_CONSUMER_ANY = 0,
    TENON_CONSUMER_CACHE_WRITE = 1, /* the next cache.write and attention.run */
    TENON_CONSUMER_INPUT = 2,       /* the next linear or ffn, as its input */
    TENON_CONSUMER_ADDEND = 3,      /* the next linear or ffn, as its addend */
} tenon_consumer;

typedef struct tenon_step_ops {
    uint32_t size;
    /* Once a step, outside capture: makes `batch` the one that the calls after it work on. */
    tenon_status (*plan)(tenon_device *device, const tenon_batch *batch, tenon_plan *plan,
                         tenon_error *error);
    /* Queues whatever the plugin has deferred. */
    tenon_status (*end)(tenon_device *device, tenon_error *error);
} tenon_step_ops;

/* ---- The paged KV cache ---- */

typedef struct tenon_cache_args {
    uint32_t size;
    uint32_t layer_count, block_count;
    /* [layer_count][kv_heads], for FP8 only; NULL means 1. Real value = stored value * scale. */
    const float *key_scales, *value_scales;
    /* TENON_FEATURE_KEY_OFFSETS: [layer_count][kv_heads][head_size], or NULL. Taken off each key
     * after rotation, before its statistics and scale, and never added back: that shifts all of a
     * query's scores alike, which softmax ignores, and leaves FP8's few bits to what varies. */
    const float *key_offsets;
} tenon_cache_args;

/* For each row: normalises Q and K head by head if asked, rotates them, and stores K and V,
 * rounded to nearest even. FP8 and float16 saturate at their largest finite value, infinity too;
 * NaN stays. */
typedef struct tenon_write_args {
    uint32_t size;
    uint32_t layer;
    tenon_cache *cache;
    tenon_activation *qkv; /* [rows][Q heads, K heads, V heads]; then only for attention.run */
    const tenon_weight *query_norm, *key_norm; /* RMS, [head_size]; TENON_FEATURE_HEAD_NORM */
    float norm_epsilon;
} tenon_write_args;

/* Arrays of [layer_count][kv_heads], over every write since the cache was created. */
typedef struct tenon_cache_statistics {
    uint32_t size;
    float *key_maxima, *value_maxima; /* the largest magnitude before scaling, NaN left out */
    /* Values beyond the type's finite range once scaled: infinity counts, and NaN does not. */
    uint64_t *key_saturations, *value_saturations;
} tenon_cache_statistics;

typedef struct tenon_cache_ops {
    uint32_t size;
    /* Device memory that one block takes over all layers. */
    tenon_status (*block_bytes)(tenon_device *device, uint32_t layer_count, uint64_t *bytes,
                                tenon_error *error);
    /* Slots that no sequence covers may hold anything, NaN included, and never reach a result. */
    tenon_status (*create)(tenon_device *device, const tenon_cache_args *args, tenon_cache **cache,
                           tenon_error *error);
    void (*destroy)(tenon_device *device, tenon_cache *cache);
    tenon_status (*write)(tenon_device *device, const tenon_write_args *args, tenon_error *error);

    /* The rest is called between steps. No target is repeated, or is also a source. */
    tenon_status (*copy_blocks)(tenon_device *device, tenon_cache *cache, const uint32_t *sources,
                                const uint32_t *targets, uint32_t count, tenon_error *error);
    /* `transfer` holds stored values, bit for bit, in the portable layout:
     * [count][layer][K, V][kv_heads][block_size][head_size]. */
    tenon_status (*export_blocks)(tenon_device *device, const tenon_cache *cache,
                                  const uint32_t *blocks, uint32_t count, void *transfer,
                                  tenon_error *error);
    tenon_status (*import_blocks)(tenon_device *device, tenon_cache *cache, const uint32_t *blocks,
                                  uint32_t count, const void *transfer, tenon_error *error);
    /* Waits for the queue. */
    tenon_status (*statistics)(tenon_device *device, const tenon_cache *cache,
                               const tenon_cache_statistics *statistics, tenon_error *error);
} tenon_cache_ops;

/* ---- Attention ---- */

/* Causal softmax(scale * Q K^T) V over the cache, straight after the layer's cache.write. Q may
 * be rounded to a 16-bit cache's type, or to float16 beside an FP8 cache. */
typedef struct tenon_attention_args {
    uint32_t size;
    uint32_t layer;
    const tenon_cache *cache;
    const tenon_activation *qkv;
    tenon_activation *output; /* [rows][query_heads * head_size] */
    float scale;
    bool windowed; /* see only the last tenon_shape.window tokens; TENON_FEATURE_SLIDING_WINDOW */
    tenon_consumer consumer;
    const tenon_weight *next_weight; /* worth prefetching; or NULL */
} tenon_attention_args;

typedef struct tenon_attention_ops {
    uint32_t size;
    tenon_status (*run)(tenon_device *device, const tenon_attention_args *args, tenon_error *error);
} tenon_attention_ops;

/* ---- Weights and matrix products ---- */

typedef enum tenon_weight_role {
    TENON_ROLE_LINEAR = 0,    /* parts stacked by rows, such as q, k and v */
    TENON_ROLE_GATE_UP = 1,   /* two parts of equal rows: the gate, then up */
    TENON_ROLE_EMBEDDING = 2, /* one unquantized part, for token.embed and, if tied, gemm.linear */
    TENON_ROLE_NORM = 3,      /* one unquantized part of one row; its bias is [columns] */
} tenon_weight_role;

/* How the input of an FP8 weight may be rounded to FP8. A plugin may also leave it wider. */
typedef enum tenon_input_scaling {
    TENON_INPUT_WIDE = 0,
    TENON_INPUT_STATIC = 1,    /* divided by input_scale, saturating */
    TENON_INPUT_PER_ROW = 2,   /* by each row's largest magnitude */
    TENON_INPUT_PER_GROUP = 3, /* by that of each scale_columns columns of a row */
} tenon_input_scaling;

/* [rows][columns] in host memory of any alignment. Float types are rounded to the model dtype. */
typedef struct tenon_weight_part {
    uint32_t size;
    tenon_dtype dtype;
    uint32_t rows;
    const void *data;
    uint64_t row_bytes; /* from one row to the next */
    const float *bias;  /* [rows], rounded to the model dtype; or NULL */

    /* Quantized types only: real value = (stored - zero) * scale, where one scale and one zero
     * serve a tile of scale_rows x scale_columns. FP8 is always E4M3FN and has no zeros. */
    uint32_t scale_rows, scale_columns;
    const float *scales;          /* [ceil(rows / scale_rows)][ceil(columns / scale_columns)] */
    const uint8_t *zeros;         /* as scales; NULL means the middle of the range */
    const uint32_t *column_order; /* [columns]: the input that each column multiplies; or NULL */
    tenon_input_scaling input_scaling;
    float input_scale;
} tenon_weight_part;

typedef struct tenon_weight_args {
    uint32_t size;
    tenon_weight_role role;
    uint32_t columns;
    uint32_t part_count;
    const tenon_weight_part *const *parts; /* [part_count], for each expert in turn */
    uint32_t expert_count;                 /* 0 for a dense weight; TENON_FEATURE_ROUTED_FFN */
} tenon_weight_args;

/* The operand of a product: `input += addend` in place, then RMS norm, each only if given. */
typedef struct tenon_operand {
    uint32_t size;
    tenon_activation *input;
    const tenon_activation *addend; /* needs a norm */
    const tenon_weight *norm;       /* x / sqrt(mean(x^2) + epsilon) * norm; leaves input alone */
    float norm_epsilon;
    /* TENON_FEATURE_LAYER_NORM: x has its mean taken off first, and the norm's bias is added. */
    bool centered;
} tenon_operand;

typedef enum tenon_rows {
    TENON_ROWS_ALL = 0,
    /* Only the batch's output rows, packed at the top of the result. Needs a norm, and leaves
     * the input unspecified. With no output rows it does nothing. */
    TENON_ROWS_OUTPUTS = 1,
} tenon_rows;

/* output = operand * weight^T + bias. The output is neither the input nor the addend. */
typedef struct tenon_linear_args {
    uint32_t size;
    tenon_rows rows;
    const tenon_operand *operand;
    const tenon_weight *weight;
    tenon_activation *output;
    tenon_consumer consumer;
    const tenon_weight *next_weight;
} tenon_linear_args;

/* All but the first need TENON_FEATURE_UNGATED_FFN, and a gate_up of TENON_ROLE_LINEAR. */
typedef enum tenon_nonlinearity {
    TENON_NONLINEARITY_SWIGLU = 0, /* silu(gate) * up */
    TENON_NONLINEARITY_RELU = 1,
    TENON_NONLINEARITY_GELU = 2,
    TENON_NONLINEARITY_GELU_TANH = 3, /* GPT-2's approximation */
} tenon_nonlinearity;

/* output = down(nonlinearity(gate_up(operand))). The output is neither input nor addend. */
typedef struct tenon_ffn_args {
    uint32_t size;
    const tenon_operand *operand;
    const tenon_weight *gate_up, *down;
    tenon_activation *output;
    tenon_consumer consumer;
    const tenon_weight *next_weight;

    /* TENON_FEATURE_ROUTED_FFN: sums the experts_per_row likeliest experts under
     * softmax(router(operand)), each weighted by its probability. */
    const tenon_weight *router;
    uint32_t experts_per_row;
    bool renormalize; /* make the chosen probabilities sum to 1 */
    /* TENON_FEATURE_SHARED_EXPERT: a dense expert that every row adds to the routed ones, weighted
     * by sigmoid(shared_gate(operand)); the gate has one row. */
    const tenon_weight *shared_gate_up, *shared_down, *shared_gate;

    tenon_nonlinearity nonlinearity; /* of a dense ffn; experts are always gated */
} tenon_ffn_args;

typedef struct tenon_gemm_ops {
    uint32_t size;
    /* Copies, and may repack. Outside steps. */
    tenon_status (*prepare)(tenon_device *device, const tenon_weight_args *args,
                            tenon_weight **weight, tenon_error *error);
    void (*release)(tenon_device *device, tenon_weight *weight);
    tenon_status (*linear)(tenon_device *device, const tenon_linear_args *args, tenon_error *error);
    tenon_status (*ffn)(tenon_device *device, const tenon_ffn_args *args, tenon_error *error);
} tenon_gemm_ops;

/* ---- Tokens ---- */

#define TENON_MAX_LOGIT_BIASES 1024
#define TENON_MAX_TOP_LOGPROBS 32
#define TENON_NO_TOKEN (-1)

typedef struct tenon_embed_args {
    uint32_t size;
    const tenon_weight *table;
    tenon_activation *output; /* [rows][hidden_size] */
    /* TENON_FEATURE_LEARNED_POSITIONS: an embedding of at least max_length rows, of which each
     * row adds the one at its position. */
    const tenon_weight *positions;
    /* After ranks.join: the token of the table's first row. Those beyond the table give zeros. */
    uint32_t first_token;
} tenon_embed_args;

/* A slot remembers one sequence's last sampled token, and its history for the penalties. */
typedef struct tenon_history {
    uint32_t size;
    uint32_t slot;
    const int32_t *tokens; /* the prompt, then what was generated */
    uint32_t prompt_count, generated_count;
} tenon_history;

/* How one row of logits becomes a token. The fields apply in the order written. */
typedef struct tenon_sampling {
    uint32_t size;
    /* Unless TENON_NO_TOKEN: report this token rather than pick one, and touch no slot. Only
     * top_logprob_count still applies. */
    int32_t scored_token;
    uint32_t slot;           /* receives the token; at most once in a call */
    const uint32_t *allowed; /* bit t % 32 of word t / 32 allows token t; NULL allows all */
    uint32_t bias_count;
    const int32_t *bias_tokens; /* distinct */
    const float *bias_values;   /* added; finite or -INFINITY */
    /* Penalties read the slot's history, and the token joins it. With all three neutral (1, 0, 0)
     * the history is neither read nor kept, so it need not have been set. */
    float repetition_penalty; /* for any token seen: divides a positive logit, else multiplies */
    float frequency_penalty;  /* subtracted for each time a token was generated */
    float presence_penalty;   /* subtracted if it was generated at all */
    float temperature;        /* 0: the largest logit wins, and the lowest token among equals */
    float min_p;              /* keeps tokens at least this share as likely as the best */
    uint32_t top_k;           /* keeps the k likeliest and their ties; 0 keeps all */
    float top_p; /* keeps the likeliest that reach this share of what is left, and their ties */
    /* In [0, 1). The pick is the first kept token, in vocabulary order, at which the running share
     * of probability exceeds it; so a seed means the same on every plugin. */
    float random;
    uint32_t top_logprob_count;
} tenon_sampling;

/* Log-probabilities are those of the raw logits, and -INFINITY beside TENON_NO_TOKEN. This struct's
 * layout is fixed. */
typedef struct tenon_sample {
    /* TENON_NO_TOKEN, and the slot gets token 0, if a raw logit is not finite or nothing is kept.
     */
    int32_t token;
    float logprob;
    /* Likeliest first, lowest token among equals; TENON_NO_TOKEN once the vocabulary runs out. */
    int32_t top_tokens[TENON_MAX_TOP_LOGPROBS];
    float top_logprobs[TENON_MAX_TOP_LOGPROBS];
} tenon_sample;

typedef struct tenon_sample_args {
    uint32_t size;
    uint32_t count;                    /* the first `count` rows of the logits; at least 1 */
    tenon_activation *logits;          /* unspecified afterwards */
    const tenon_sampling *const *rows; /* [count] */
    tenon_sample *samples;             /* [count], transfer */
} tenon_sample_args;

typedef struct tenon_token_ops {
    uint32_t size;
    tenon_status (*embed)(tenon_device *device, const tenon_embed_args *args, tenon_error *error);
    /* Between steps. Replaces the slot's history, and leaves its last token alone. */
    tenon_status (*set_history)(tenon_device *device, const tenon_history *history,
                                tenon_error *error);
    /* Never captured, since a mask depends on the token before. Needs no plan. */
    tenon_status (*sample)(tenon_device *device, const tenon_sample_args *args, tenon_error *error);
} tenon_token_ops;

/* ---- Graphs ---- */

/* With this table, step.plan must give a key to every step of one row for each sequence. Other
 * steps may have one. A capture may come before any step has run. */
typedef struct tenon_graph_ops {
    uint32_t size;
    /* After step.plan. The calls up to capture_end are recorded, and do not run. */
    tenon_status (*capture_begin)(tenon_device *device, tenon_error *error);
    /* Ends the capture even when it fails, or when a recorded call did. */
    tenon_status (*capture_end)(tenon_device *device, tenon_graph **graph, tenon_error *error);
    /* After a step.plan that gave the key under which the graph was captured. */
    tenon_status (*replay)(tenon_device *device, tenon_graph *graph, tenon_error *error);
    void (*destroy)(tenon_device *device, tenon_graph *graph);
} tenon_graph_ops;

/* ---- Ranks ---- */

typedef struct tenon_sum_args {
    uint32_t size;
    tenon_consumer consumer;
    tenon_activation *activation; /* [rows][hidden_size] */
} tenon_sum_args;

typedef struct tenon_gather_args {
    uint32_t size;
    const tenon_activation *shard; /* logits: [outputs][widths[rank]] */
    const uint32_t *widths;        /* [rank_count]: they add up to vocab_size */
    tenon_activation *logits;      /* [outputs][vocab_size] on rank 0, and NULL on the others */
} tenon_gather_args;

/* TENON_FEATURE_RANKS. Tenon splits the model, so to the other tables a rank is a smaller model.
 * All ranks get the same batch, and must pad it alike. Each call after `join` is made on all ranks
 * at once, from a thread for each. If it fails on one, it must still return on the others. */
typedef struct tenon_rank_ops {
    uint32_t size;
    /* Once, after `open` and before `reserve`, with the devices in order of rank. There may be just
     * one. TENON_ERROR_UNAVAILABLE says which library is missing. */
    tenon_status (*join)(tenon_device *const *devices, uint32_t count, tenon_error *error);
    /* Replaces the step's rows with their sum over the ranks, the same bits on each. */
    tenon_status (*sum)(tenon_device *device, const tenon_sum_args *args, tenon_error *error);
    /* Puts the shards of the step's output rows side by side. There may be no such rows. */
    tenon_status (*gather)(tenon_device *device, const tenon_gather_args *args, tenon_error *error);
    /* After each token.sample, which only rank 0 is given: copies the last token of every slot
     * from rank 0 to the others. Never captured. */
    tenon_status (*share_tokens)(tenon_device *device, tenon_error *error);
} tenon_rank_ops;

/* ---- The entry point ---- */

/* Later tables join at the end, and are optional. */
typedef struct tenon_backend {
    uint32_t size;
    uint32_t minor_version; /* TENON_BACKEND_MINOR */
    const char *name;       /* as users write it; the file is NAME.so */
    const char *version;
    const char *description;
    const tenon_option *const *options; /* ends with NULL; or NULL */
    const tenon_device_ops *device;
    const tenon_step_ops *step;
    const tenon_cache_ops *cache;
    const tenon_attention_ops *attention;
    const tenon_gemm_ops *gemm;
    const tenon_token_ops *token;
    const tenon_graph_ops *graph; /* optional */
    const tenon_rank_ops *ranks;  /* optional; without it, Tenon asks for no TENON_FEATURE_RANKS */
} tenon_backend;

/* Returns static tables, and opens no vendor library. */
TENON_EXPORT const tenon_backend *tenon_backend_v1(void);

#ifdef __cplusplus
}
#endif

#endif
