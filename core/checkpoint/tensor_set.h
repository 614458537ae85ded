/* All the tensors of a model folder, from one weight file or from its shards. */
#ifndef TENON_CHECKPOINT_TENSOR_SET_H
#define TENON_CHECKPOINT_TENSOR_SET_H

#include "checkpoint/tensor.h"
#include "config/settings.h"

typedef struct tensor_set tensor_set;

tenon_status tensor_set_open(const char *folder, load_format format, tensor_set **set,
                             tenon_error *error);
void tensor_set_close(tensor_set *set); /* accepts NULL */

/* Borrowed, or NULL. The set remembers which tensors were asked for. */
const tensor *tensor_set_claim(tensor_set *set, const char *name);

/* Claims and returns one that nobody has asked for; NULL once there is none. */
const tensor *tensor_set_claim_leftover(tensor_set *set);

#endif
