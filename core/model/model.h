/* A model on a device: its weights, its activations and the one forward pass. */
#ifndef TENON_MODEL_MODEL_H
#define TENON_MODEL_MODEL_H

#include "checkpoint/model_config.h"

typedef struct model model;

typedef struct model_load_args {
    const model_config *config; /* copied */
    const char *folder;
    const char *kv_scales_path; /* or NULL */
    load_format format;         /* with dummy weights, the folder is not read */
    /* Both outlive the model, and the device has reserved `shape`. */
    const tenon_backend *backend;
    tenon_device *device;
    const tenon_shape *shape;
} model_load_args;

/* These two, in turn, take all the device memory that the model will ever need: first for the
 * weights, then for the activations. */
tenon_status model_load(const model_load_args *args, model **loaded, tenon_error *error);
tenon_status model_create_activations(model *self, const tenon_shape *shape, tenon_error *error);
void model_free(model *self); /* accepts NULL */

/* For cache.create. The KV scales in it are the model's own, and live as long as it does. */
tenon_cache_args model_cache_args(const model *self, uint32_t block_count);

/* Queues all that follows step.plan, from token.embed to step.end: just what a graph records. The
 * calls are the same for every batch. */
tenon_status model_forward(model *self, tenon_cache *cache, tenon_error *error);

/* [max_outputs][vocab_size], owned by the model: a pass leaves the batch's output rows at the top.
 */
tenon_activation *model_logits(const model *self);

#endif
