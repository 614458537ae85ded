/* A named array inside a mapped weight file. */
#ifndef TENON_CHECKPOINT_TENSOR_H
#define TENON_CHECKPOINT_TENSOR_H

#include "base/error.h"

enum {
    TENSOR_MAX_RANK = 8,
};

/* In place of a type's name: F32, F16 or BF16. */
#define ANY_FLOAT NULL

typedef struct tensor_type {
    const char *name;
    uint32_t bytes;
    tenon_dtype dtype;
} tensor_type;

/* Borrows everything from its file. */
typedef struct tensor {
    const char *name;
    const char *type_name; /* as safetensors writes it: "BF16", "I32" */
    tenon_dtype dtype;     /* TENON_DTYPE_NONE unless it is F32, F16 or BF16 */
    uint32_t rank;
    uint64_t shape[TENSOR_MAX_RANK];
    const uint8_t *data; /* of any alignment */
    uint64_t bytes;
    bool is_copy; /* the data is on the heap, not in the file's pages */
} tensor;

/* Static, or NULL. */
const tensor_type *tensor_type_find(const char *name);
/* Sets the type, and the size that follows from it and the shape. */
tenon_status tensor_take_type(tensor *self, const tensor_type *type, tenon_error *error);

bool tensor_has_type(const tensor *self, const char *type); /* false for a zeroed tensor */
uint64_t tensor_element_count(const tensor *self);

/* Their errors lay the blame on config.json. */
tenon_status tensor_expect_matrix(const tensor *self, uint64_t rows, uint64_t columns,
                                  tenon_error *error);
tenon_status tensor_expect_vector(const tensor *self, uint64_t length, tenon_error *error);

/* Hints for the pages of a set's tensor. Evicted data stays valid, and is read again if touched. */
void tensor_prefetch(const tensor *self);
void tensor_evict(const tensor *self);

#endif
