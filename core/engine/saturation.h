/* Watches for values that the cache had to clip, so that a bad scale cannot stay silent. */
#ifndef TENON_ENGINE_SATURATION_H
#define TENON_ENGINE_SATURATION_H

#include "engine/graphs.h"

typedef struct saturation_watch {
    forward_pass pass;
    uint32_t layer_count, kv_heads;
    float *maxima;    /* [K, V][layer_count][kv_heads] */
    uint64_t *counts; /* the same */
    uint64_t total, reported_total;
    double read_at;
} saturation_watch;

/* Needs saturation_destroy even if it fails. */
tenon_status saturation_init(saturation_watch *self, const forward_pass *pass,
                             const model_config *config, tenon_error *error);
void saturation_destroy(saturation_watch *self);

/* Reading waits for the queue, so a busy engine's counts are read only now and then. */
bool saturation_is_due(const saturation_watch *self, bool is_idle);
tenon_status saturation_read(saturation_watch *self, tenon_error *error);

#endif
