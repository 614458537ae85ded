/* A model's stored weights, reduced to the canonical parts that gemm.prepare takes. */
#ifndef TENON_CHECKPOINT_CHECKPOINT_H
#define TENON_CHECKPOINT_CHECKPOINT_H

#include "checkpoint/model_config.h"
#include "checkpoint/tensor_set.h"

typedef struct checkpoint checkpoint;

/* One module of the model, such as "model.layers.0.mlp.up_proj", as config.json implies it. */
typedef struct checkpoint_module {
    char name[96];
    const char *tied_name; /* a module with the same weight: a file may hold either or both */
    uint32_t rows, columns;
    bool is_norm; /* one row, stored as a vector */
    bool has_bias;
} checkpoint_module;

tenon_status checkpoint_open(const char *folder, checkpoint **opened, tenon_error *error);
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

/* Lends a module's weight. Releasing it gives back the host memory that reading it took. */
tenon_status checkpoint_read(checkpoint *self, const checkpoint_module *module,
                             tenon_weight_part *part, tenon_error *error);
void checkpoint_release(checkpoint *self, tenon_weight_part *part); /* accepts a zeroed part */

#endif
