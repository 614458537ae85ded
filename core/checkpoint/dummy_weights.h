/* Random weights for benchmarks, in the model's own format. They are stretches of seeded pools, so
 * that a model of any size is made at once. */
#ifndef TENON_CHECKPOINT_DUMMY_WEIGHTS_H
#define TENON_CHECKPOINT_DUMMY_WEIGHTS_H

#include "base/random.h"
#include "checkpoint/host_part.h"
#include "checkpoint/model_config.h"
#include "checkpoint/module.h"

typedef struct dummy_weights {
    tenon_dtype dtype;
    quantization_config quantization;
    uint8_t *wide, *ones, *quantized;
    random_stream choices;
} dummy_weights;

tenon_status dummy_weights_create(const model_config *config, tenon_dtype dtype,
                                  dummy_weights *self, tenon_error *error);
void dummy_weights_destroy(dummy_weights *self); /* accepts a zeroed one */

/* Other values at each call, the same ones in every run. Release `part` even on failure. */
tenon_status dummy_weights_next(dummy_weights *self, const checkpoint_module *module,
                                host_part *part, tenon_error *error);

#endif
