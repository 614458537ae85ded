/* KV scales from the largest keys and values that a text produces. */
#ifndef TENON_CLI_CALIBRATION_H
#define TENON_CLI_CALIBRATION_H

#include "checkpoint/kv_scales.h"
#include "cli/corpus.h"

/* Opens and closes an engine of its own. The scales need kv_scales_destroy even if this fails. */
tenon_status calibration_run(const tenon_settings *settings, const corpus_flags *flags,
                             model_config *config, kv_scales *scales, tenon_error *error);

#endif
