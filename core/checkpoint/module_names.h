/* What a family's checkpoints call their modules. */
#ifndef TENON_CHECKPOINT_MODULE_NAMES_H
#define TENON_CHECKPOINT_MODULE_NAMES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct ffn_names {
    const char *gate; /* NULL in an ungated one */
    const char *up, *down;
} ffn_names;

typedef struct routed_names {
    const char *router;
    const char *experts; /* then ".E." and one of `expert` */
    ffn_names expert;
} routed_names;

typedef struct module_names {
    const char *embedding, *positions, *final_norm;
    uint32_t unused_positions; /* rows before that of position 0 */

    const char *layers; /* then ".L." and one of the rest */
    const char *attention_norm, *ffn_norm;
    const char *query, *key, *value; /* without the last two, the first holds all three */
    const char *output;
    ffn_names ffn;
    const routed_names *own_routed; /* files have these or module_names_routed; may be NULL */
    bool is_transposed;             /* projections are stored as [inputs][outputs] */
} module_names;

extern const module_names module_names_llama, module_names_mixtral, module_names_opt,
    module_names_gpt2;

/* Qwen's, which transformers 5 uses for every family. */
extern const routed_names module_names_routed;

#endif
