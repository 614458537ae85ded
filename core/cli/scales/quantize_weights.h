/* The weight file of tenon quantize, in the layout that compressed-tensors calls FP8_DYNAMIC. */
#ifndef TENON_CLI_SCALES_QUANTIZE_WEIGHTS_H
#define TENON_CLI_SCALES_QUANTIZE_WEIGHTS_H

#include "checkpoint/checkpoint.h"
#include "checkpoint/kv_scales.h"
#include "cli/scales/draft.h"

/* `source` has been checked, and is not quantized. `scales` may be empty. */
tenon_status quantize_weights(const model_config *config, checkpoint *source,
                              const kv_scales *scales, draft *output, tenon_error *error);

#endif
