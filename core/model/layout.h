/* The weights of a model, and the checkpoint's modules that each one is made of. */
#ifndef TENON_MODEL_LAYOUT_H
#define TENON_MODEL_LAYOUT_H

#include "checkpoint/checkpoint.h"
#include "ranks/split.h"

enum {
    LAYOUT_MAX_PARTS = 3,
};

/* In both lists, the order is that of use in the forward pass. */
typedef enum layer_weight {
    LAYER_ATTENTION_NORM,
    LAYER_QKV,
    LAYER_QUERY_NORM,
    LAYER_KEY_NORM,
    LAYER_OUTPUT,
    LAYER_FFN_NORM,
    LAYER_ROUTER,
    LAYER_GATE_UP, /* in an ungated layer, up alone */
    LAYER_DOWN,
    LAYER_SHARED_GATE,
    LAYER_SHARED_GATE_UP,
    LAYER_SHARED_DOWN,
    LAYER_WEIGHT_COUNT,
} layer_weight;

typedef enum outer_weight {
    OUTER_EMBEDDING,
    OUTER_POSITIONS,
    OUTER_FINAL_NORM,
    OUTER_HEAD,
    OUTER_WEIGHT_COUNT,
} outer_weight;

typedef struct weight_layout {
    tenon_weight_role role;
    rank_split split;                          /* the weight after SPLIT_FFN_UP is its `down` */
    uint32_t part_count;                       /* 0 if this model has no such weight */
    uint32_t expert_count;                     /* 0 for a dense weight */
    checkpoint_module parts[LAYOUT_MAX_PARTS]; /* the first expert's */
} weight_layout;

/* A model's weights are numbered from 0: the outer ones, then those of each layer in turn. */
static inline uint32_t layout_index(uint32_t layer, layer_weight which)
{
    return OUTER_WEIGHT_COUNT + layer * LAYER_WEIGHT_COUNT + which;
}

static inline uint32_t layout_count(const model_config *config)
{
    return OUTER_WEIGHT_COUNT + config->layer_count * LAYER_WEIGHT_COUNT;
}

weight_layout layout_at(const model_config *config, uint32_t index);

/* The modules of all the weight's experts, in the order of tenon_weight_args.parts. */
static inline uint32_t layout_module_count(const weight_layout *layout)
{
    return layout->part_count * (layout->expert_count ? layout->expert_count : 1);
}

checkpoint_module layout_module(const model_config *config, uint32_t index, uint32_t number);

/* Checks that `source` has every module and nothing else, before the first weight is copied. */
tenon_status layout_check(const model_config *config, checkpoint *source, tenon_error *error);

#endif
