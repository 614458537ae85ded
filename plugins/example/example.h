/* The smallest complete plugin: float32 only, no optional feature, and plain loops on the host.
 * Every call does its work before it returns, so its queue is always empty. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <tenon/backend.h>

typedef struct step_row {
    int32_t token;
    uint32_t position;
    const uint32_t *blocks; /* its sequence's table */
} step_row;

typedef struct token_history {
    uint32_t generated_count;
    bool is_seen;
} token_history;

/* What `reserve` takes, so that a step allocates nothing. */
typedef struct workspace {
    float *rope_frequencies;  /* [head_size / 2], or NULL */
    step_row *rows;           /* [max_rows] */
    uint32_t *tables;         /* [max_sequences][table_length] */
    uint32_t *output_rows;    /* [max_outputs] */
    float *gated;             /* [ffn_size] */
    double *scores;           /* [max_length] */
    float *adjusted, *sorted; /* [vocab_size] */
    int32_t *last_tokens;     /* [slot_count] */
    token_history *histories; /* [slot_count][vocab_size] */
} workspace;

struct tenon_device {
    uint64_t total_bytes, used_bytes;
    size_t head_size, query_heads, kv_heads, vocab_size, block_size, table_length;
    float rope_scale;
    workspace work;
    uint32_t row_count, output_count; /* of the planned step */
};

struct tenon_activation {
    size_t width;
    float values[]; /* [rows][width] */
};

struct tenon_weight {
    size_t rows, columns;
    float values[]; /* [rows][columns + 1]: each row ends with its bias */
};

extern const tenon_device_ops example_device_ops;
extern const tenon_step_ops example_step_ops;
extern const tenon_cache_ops example_cache_ops;
extern const tenon_attention_ops example_attention_ops;
extern const tenon_gemm_ops example_gemm_ops;
extern const tenon_token_ops example_token_ops;

tenon_status example_probe(const tenon_host *host, tenon_device_found *found, void *context,
                           tenon_error *error);
tenon_status example_supports(const tenon_host *host, const tenon_device_info *device,
                              const tenon_requirements *needs, tenon_verdict *verdict,
                              tenon_error *error);
uint64_t example_memory_bytes(const tenon_host *host);

/* Zeroed device memory; or NULL, with `error` set. */
void *example_alloc(tenon_device *device, uint64_t bytes, tenon_error *error);
void example_free(tenon_device *device, void *memory);

static inline const float *weight_row(const tenon_weight *weight, size_t row)
{
    return weight->values + row * (weight->columns + 1);
}

#endif
