/* The model families, as the data in which they differ. */
#ifndef TENON_CHECKPOINT_ARCHITECTURE_H
#define TENON_CHECKPOINT_ARCHITECTURE_H

#include "base/json.h"

/* Something a family always has, never has, or has if config.json says so under `key`. */
typedef struct architecture_trait {
    bool by_default;
    const char *key;
} architecture_trait;

typedef struct architecture {
    const char *name;       /* in "architectures" */
    const char *model_type; /* decides when there is no such list */
    architecture_trait qkv_bias, output_bias, ffn_bias, head_norm, sliding_window;

    /* What transformers assumes for a key that is absent. 0 derives it from the other sizes. */
    uint32_t max_length, kv_heads, head_size;

    /* Without "layer_types", windows start at this layer, or at the one that the key gives. */
    uint32_t first_windowed_layer;
    const char *first_windowed_layer_key;
} architecture;

/* The family that a parsed config.json names. The result is static. */
tenon_status architecture_find(const json_object *root, const architecture **family,
                               tenon_error *error);

#endif
