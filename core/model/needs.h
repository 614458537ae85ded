/* What a model asks of a device, known from config.json before any weight is read. */
#ifndef TENON_MODEL_NEEDS_H
#define TENON_MODEL_NEEDS_H

#include "checkpoint/model_config.h"

/* Leaves block_size at zero, and both types as the checkpoint names them, if it does. */
tenon_requirements model_requirements(const model_config *config);

/* Borrows both arguments. Leaves the limits of a step, from max_rows to slot_count, at zero. */
tenon_shape model_shape(const model_config *config, const tenon_requirements *requirements);

/* Refuses a tensor_parallel_size that does not divide the model, and lists those that do. */
tenon_status model_check_ranks(const model_config *config, uint32_t rank_count, tenon_error *error);
/* The ranks' shares of an ffn are multiples of this, which keeps its scale groups whole. */
uint32_t model_ffn_grain(const model_config *config);

uint64_t model_parameter_count(const model_config *config);
/* Takes every projection of a quantized model to be quantized. */
uint64_t model_weight_bytes(const model_config *config, tenon_dtype model_dtype);

/* K and V of one token over all layers, without any padding that a plugin adds. */
uint64_t model_cache_bytes_per_token(const model_config *config, tenon_dtype cache_dtype);

#endif
