/* The scales of an FP8 cache, and where a model gets them: real value = stored value * scale. */
#ifndef TENON_CHECKPOINT_KV_SCALES_H
#define TENON_CHECKPOINT_KV_SCALES_H

#include "checkpoint/model_config.h"
#include "checkpoint/tensor_set.h"

#include <float.h>
#include <math.h>

typedef enum kv_side {
    KV_KEYS,
    KV_VALUES,
    KV_SIDE_COUNT,
} kv_side;

/* All zero if there are none. Files and checkpoints hold them for E4M3FN, whatever the device. */
typedef struct kv_scales {
    uint32_t layer_count, kv_heads, head_size;
    float *sides[KV_SIDE_COUNT]; /* each [layer_count][kv_heads] */
    /* [layer_count][kv_heads][head_size], or NULL. The keys' scales fit only what these leave. */
    float *key_offsets;
} kv_scales;

/* Every scale starts at 1. */
tenon_status kv_scales_create(const model_config *config, kv_scales *scales, tenon_error *error);
/* Every offset starts at 0. */
tenon_status kv_scales_create_key_offsets(kv_scales *self, tenon_error *error);
void kv_scales_destroy(kv_scales *self);

/* [kv_heads] */
static inline float *kv_scales_of(const kv_scales *self, kv_side side, uint32_t layer)
{
    return self->sides[side] + (size_t)layer * self->kv_heads;
}

/* Judged as a float, so that a number which was accepted still is once it has been written out. */
static inline bool kv_number_is_within(double number, float lowest, float highest)
{
    return fabs(number) <= FLT_MAX && (float)number >= lowest && (float)number <= highest;
}

/* Positive, and so far inside float's range that a plugin may invert or double it. */
static inline bool kv_scale_is_valid(double scale)
{
    return kv_number_is_within(scale, 1e-30F, 1e30F);
}
#define KV_SCALE_FORM "a positive number, from 1e-30 to 1e30"

static inline bool kv_offset_is_valid(double offset)
{
    return kv_number_is_within(offset, -1e30F, 1e30F);
}
#define KV_OFFSET_FORM "a number, from -1e30 to 1e30"

typedef struct kv_scales_sources {
    const char *path;    /* quantization_param_path, which wins; or NULL */
    const char *folder;  /* the model's */
    tensor_set *tensors; /* or NULL. Its scales are claimed even if they are not used */
} kv_scales_sources;

/* The scales that a cache of this type is to be created with. Logs where they came from. They need
 * kv_scales_destroy even if this fails. */
tenon_status kv_scales_load(const model_config *config, const kv_scales_sources *sources,
                            tenon_dtype cache_dtype, kv_scales *scales, tenon_error *error);

#endif
