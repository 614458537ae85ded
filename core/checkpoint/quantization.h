/* What a folder's settings say about its quantization. Each module's own tensors have the last
 * word, so lists of ignored layers are never needed. */
#ifndef TENON_CHECKPOINT_QUANTIZATION_H
#define TENON_CHECKPOINT_QUANTIZATION_H

#include "base/json.h"
#include "config/settings.h"

typedef enum quantization_method {
    METHOD_NONE,
    METHOD_FP8,
    METHOD_FBGEMM_FP8,
    METHOD_COMPRESSED_TENSORS,
    METHOD_MODELOPT,
    METHOD_GPTQ,
    METHOD_AWQ,
} quantization_method;

/* The first GPTQ format stores zero - 1, and its writers disagree on a zero of 0. */
typedef enum zero_offset {
    ZERO_OFFSET_NONE,
    ZERO_OFFSET_EACH_FIELD, /* wraps within the field */
    ZERO_OFFSET_WHOLE_WORD, /* borrows from the next field */
} zero_offset;

/* A plain value, in which all zeros mean no quantization. */
typedef struct quantization_config {
    quantization_method method;
    bool has_fp8, has_integers;         /* both, if groups of layers differ */
    bool while_loading;                 /* the files hold wide weights, which become FP8 */
    tenon_dtype cache_dtype;            /* the KV scheme; TENON_DTYPE_NONE without one */
    uint32_t block_rows, block_columns; /* of the weights with blocks, if any have */
    bool has_unequal_groups;

    /* Of a typical projection. */
    tenon_dtype dtype;
    uint32_t scale_rows, scale_columns; /* 0: one scale spans them all */
    tenon_input_scaling input_scaling;
    bool has_zeros, has_column_order;
    zero_offset zero_offset;
    bool includes_head;
} quantization_config;

/* From config.json's `root`, or else from the files that quantizers leave beside it. */
tenon_status quantization_read(const char *folder, const json_object *root,
                               quantization_config *config, tenon_error *error);

/* Checks the `quantization` setting against the checkpoint, or makes it take effect. */
tenon_status quantization_apply(quantization_config *config, quantization_request request,
                                tenon_error *error);

/* Dynamic activations have a scale for each group of columns only where the weight has one. */
static inline tenon_input_scaling quantization_input_scaling(const quantization_config *config,
                                                             bool weight_has_groups)
{
    return config->input_scaling == TENON_INPUT_PER_ROW && weight_has_groups
               ? TENON_INPUT_PER_GROUP
               : config->input_scaling;
}

/* As "quant_method" has it. */
const char *quantization_method_name(quantization_method method);

#endif
