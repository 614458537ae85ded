/* KV scales from the keys and values that a text produces. */
#ifndef TENON_CLI_SCALES_CALIBRATION_H
#define TENON_CLI_SCALES_CALIBRATION_H

#include "checkpoint/kv_scales.h"
#include "cli/scales/corpus.h"

typedef enum calibration_goal {
    CALIBRATE_SCALES, /* for the keys as they are, which is all that other engines know */
    CALIBRATE_SCALES_AND_KEY_OFFSETS,
} calibration_goal;

/* Opens and closes an engine of its own. The scales need kv_scales_destroy even if this fails. */
tenon_status calibration_run(const tenon_settings *settings, const corpus_flags *flags,
                             calibration_goal goal, model_config *config, kv_scales *scales,
                             tenon_error *error);

#endif
