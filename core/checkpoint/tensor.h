/* A named array inside a mapped weight file. */
#ifndef TENON_CHECKPOINT_TENSOR_H
#define TENON_CHECKPOINT_TENSOR_H

#include <tenon/backend.h>

enum {
    TENSOR_MAX_RANK = 8,
};

/* Borrows everything from its file. */
typedef struct tensor {
    const char *name;
    const char *type_name; /* as the file writes it: "BF16", "I32" */
    tenon_dtype dtype;     /* TENON_DTYPE_NONE unless it is F32, F16 or BF16 */
    uint32_t rank;
    uint64_t shape[TENSOR_MAX_RANK];
    const uint8_t *data; /* of any alignment */
    uint64_t bytes;
} tensor;

#endif
