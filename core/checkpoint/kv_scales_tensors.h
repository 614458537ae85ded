/* KV scales among a checkpoint's tensors, under the names that its exporter gave them. */
#ifndef TENON_CHECKPOINT_KV_SCALES_TENSORS_H
#define TENON_CHECKPOINT_KV_SCALES_TENSORS_H

#include "checkpoint/kv_scales.h"

enum {
    KV_SCALE_NAME_CAPACITY = 96,
};

/* Claims every scale of attention, so that none is left over. Says whether any is for K or V. */
bool kv_scales_claim_tensors(tensor_set *tensors, const model_config *config);

/* A scale that is missing stays 1, with a warning. They need kv_scales_destroy even on failure. */
tenon_status kv_scales_read_tensors(tensor_set *tensors, const model_config *config,
                                    kv_scales *scales, tenon_error *error);

/* The name that compressed-tensors gives this scale. */
void kv_scales_tensor_name(const model_config *config, kv_side side, uint32_t layer,
                           char name[KV_SCALE_NAME_CAPACITY]);

#endif
