/* One safetensors file: 8 bytes of header length, a JSON header, then the tensors back to back. */
#ifndef TENON_CHECKPOINT_SAFETENSORS_H
#define TENON_CHECKPOINT_SAFETENSORS_H

#include "base/file.h"
#include "base/json.h"
#include "checkpoint/tensor.h"

typedef struct safetensors_file {
    mapped_file mapping;
    json_object *header; /* owns the tensors' names */
    tensor *tensors;
    size_t tensor_count;
} safetensors_file;

/* Checks every type, shape and offset, and touches no tensor's data. */
tenon_status safetensors_open(const char *path, safetensors_file *file, tenon_error *error);
void safetensors_close(safetensors_file *file); /* accepts a zeroed one */

#endif
