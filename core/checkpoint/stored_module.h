/* A module's tensors in the weight files, under whichever of its names they are. */
#ifndef TENON_CHECKPOINT_STORED_MODULE_H
#define TENON_CHECKPOINT_STORED_MODULE_H

#include "checkpoint/module.h"
#include "checkpoint/tensor_set.h"

typedef struct stored_module {
    tensor_set *tensors;
    const checkpoint_module *module;
    const quantization_config *quantization;
    const char *name; /* borrowed from the module */
    bool is_fused;

    /* What a format found. A tensor that is not there has no data. */
    tensor weight, scales, zeros, groups, input_scale, bias;
    tenon_dtype dtype;
    uint32_t scale_rows, scale_columns;
} stored_module;

/* Settles the name, and borrows all three arguments. */
stored_module stored_module_locate(tensor_set *tensors, const checkpoint_module *module,
                                   const quantization_config *quantization);

/* The tensor NAME.`suffix`, or this module's share of a fused one. Without it, a zeroed tensor. */
tensor stored_module_claim(const stored_module *self, const char *suffix);
/* The same, but it must be there and have the type. */
tenon_status stored_module_need(const stored_module *self, const char *suffix, const char *type,
                                tensor *found, tenon_error *error);
/* For tensors that some writers add, and that are harmless only if they are all zero. */
tenon_status stored_module_claim_zeros(const stored_module *self, const char *suffix,
                                       tenon_error *error);

#endif
