/* The header of a safetensors file that is being written. The tensors' data follows it in the
 * order in which they were added, so a file of any size needs only one tensor in memory. */
#ifndef TENON_CHECKPOINT_SAFETENSORS_HEADER_H
#define TENON_CHECKPOINT_SAFETENSORS_HEADER_H

#include "base/json.h"
#include "checkpoint/tensor.h"

typedef struct safetensors_header {
    json_object *entries;
    uint64_t data_bytes;
} safetensors_header;

tenon_status safetensors_header_create(safetensors_header *self, tenon_error *error);
void safetensors_header_destroy(safetensors_header *self); /* accepts a zeroed one */

/* Copies the tensor's name, type name, shape and size. */
tenon_status safetensors_header_add(safetensors_header *self, const tensor *added,
                                    tenon_error *error);
/* The caller checks the stream. */
tenon_status safetensors_header_write(const safetensors_header *self, FILE *stream,
                                      tenon_error *error);

#endif
