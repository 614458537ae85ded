/* What config.json says a model is, in one vocabulary for every architecture. */
#ifndef TENON_CHECKPOINT_MODEL_CONFIG_H
#define TENON_CHECKPOINT_MODEL_CONFIG_H

#include "checkpoint/module_names.h"
#include "checkpoint/quantization.h"

enum {
    MODEL_MAX_LAYERS = 512,
    MODEL_MAX_HEAD_SIZE = 512,
    MODEL_MAX_LENGTH = 1 << 30,
};

typedef struct expert_config {
    uint32_t count; /* 0 unless a layer is routed */
    uint32_t per_row;
    uint32_t ffn_size;
    uint32_t shared_ffn_size; /* 0 without a shared expert */
    bool renormalize;
    bool routed[MODEL_MAX_LAYERS];
} expert_config;

/* A plain value: it owns no memory, and may be copied. */
typedef struct model_config {
    const char *architecture;  /* static: "LlamaForCausalLM" */
    const char *model_type;    /* static: "llama" */
    const module_names *names; /* static */
    tenon_dtype dtype;         /* as the file names it; float32 if it names none */
    quantization_config quantization;
    uint32_t layer_count;
    uint32_t hidden_size, ffn_size, vocab_size;
    uint32_t query_heads, kv_heads, head_size;
    uint32_t max_length; /* the longest sequence that the model was made for */
    float norm_epsilon;

    bool qkv_bias, output_bias, ffn_bias;
    tenon_nonlinearity nonlinearity;
    bool layer_norm;        /* centred and with a bias, rather than RMS */
    bool learned_positions; /* in place of RoPE */
    bool head_norm;         /* an RMS norm on each head of Q and K */
    bool tied_embeddings;   /* the embedding table is also the output head */

    expert_config experts;

    uint32_t window; /* 0 unless a layer is windowed */
    bool windowed[MODEL_MAX_LAYERS];

    float rope_frequencies[MODEL_MAX_HEAD_SIZE / 2]; /* radians a position, scaling included */
    float rope_scale;
} model_config;

/* Reads `folder`/config.json, and no weight. What Tenon cannot run is refused here, by name. */
tenon_status model_config_read(const char *folder, model_config *config, tenon_error *error);

/* The widest gate of any kind that a layer has. */
uint32_t model_config_widest_ffn(const model_config *config);

#endif
