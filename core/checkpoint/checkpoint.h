/* A model's stored weights, reduced to the canonical parts that gemm.prepare takes. */
#ifndef TENON_CHECKPOINT_CHECKPOINT_H
#define TENON_CHECKPOINT_CHECKPOINT_H

#include "checkpoint/host_part.h"
#include "checkpoint/model_config.h"
#include "checkpoint/module.h"
#include "checkpoint/tensor_set.h"

typedef struct checkpoint checkpoint;

tenon_status checkpoint_open(const char *folder, load_format format, const model_config *config,
                             checkpoint **opened, tenon_error *error);
/* Has random weights for every module of `config`, and reads no file. */
tenon_status checkpoint_open_dummy(const model_config *config, tenon_dtype dtype,
                                   checkpoint **opened, tenon_error *error);
void checkpoint_close(checkpoint *self);          /* accepts NULL */
tensor_set *checkpoint_tensors(checkpoint *self); /* borrowed; NULL for dummy weights */

/* Checks that the module's tensors are there, with the right shapes and a usable type. */
tenon_status checkpoint_check(checkpoint *self, const checkpoint_module *module,
                              tenon_error *error);
/* After every module was checked: refuses a tensor that none of them would use. */
tenon_status checkpoint_check_leftovers(checkpoint *self, tenon_error *error);

/* Lends a module's weight, until host_part_release gives back the memory that reading it took. */
tenon_status checkpoint_read(checkpoint *self, const checkpoint_module *module, host_part *part,
                             tenon_error *error);

#endif
