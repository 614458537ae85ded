/* Rotary positions: every kind of scaling is reduced to fixed frequencies and one factor. */
#ifndef TENON_CHECKPOINT_ROPE_H
#define TENON_CHECKPOINT_ROPE_H

#include "base/json.h"
#include "checkpoint/model_config.h"

/* Needs the head size, max_length and windows. Sets the rope_ fields, and raises max_length where
 * the scaling extends it. */
tenon_status rope_read(const json_object *root, double default_theta, model_config *config,
                       tenon_error *error);

#endif
