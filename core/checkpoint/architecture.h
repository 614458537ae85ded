/* The model families, as the data in which they differ. */
#ifndef TENON_CHECKPOINT_ARCHITECTURE_H
#define TENON_CHECKPOINT_ARCHITECTURE_H

#include "base/json.h"
#include "checkpoint/module_names.h"

/* Something a family always has, never has, or has if config.json says so under `key`. */
typedef struct architecture_trait {
    bool by_default;
    const char *key;
} architecture_trait;

/* What config.json calls the things that every family has. */
typedef struct config_keys {
    const char *layer_count, *hidden_size, *ffn_size, *query_heads, *max_length;
    const char *activation;
    const char *norm_epsilon; /* NULL if it cannot be set */
} config_keys;

typedef struct architecture {
    const char *name;       /* in "architectures" */
    const char *model_type; /* decides when there is no such list */
    const config_keys *keys;
    const module_names *names; /* they also tell of learned positions and of an ungated FFN */
    architecture_trait qkv_bias, output_bias, ffn_bias, head_norm, sliding_window;
    /* Variants that the forward pass cannot express: these must keep their default. */
    architecture_trait fixed[3];
    bool layer_norm; /* centred and with a bias, rather than RMS */

    /* What transformers assumes for a key that is absent. 0 derives it from the other sizes. */
    bool tied_embeddings;
    uint32_t max_length, kv_heads, head_size;
    uint32_t ffn_factor, window; /* 0: the FFN's size is mandatory; no window */
    double norm_epsilon, rope_theta;
    const char *activation;

    /* Without "layer_types", windows start at the layer that the key gives, or at this one. */
    const char *first_windowed_layer_key;
    uint32_t first_windowed_layer;
    bool needs_layer_types; /* versions of transformers put the windows in different layers */

    const char *expert_ffn_key; /* NULL for a family without experts */
    const char *shared_ffn_key; /* NULL for one without a shared expert */
    architecture_trait renormalize;
} architecture;

/* The family that a parsed config.json names. The result is static. */
tenon_status architecture_find(const json_object *root, const architecture **family,
                               tenon_error *error);

#endif
