/* One file of torch.save that holds a dictionary of tensors, as a zip archive or in the legacy
 * form. Nothing in it is executed. */
#ifndef TENON_CHECKPOINT_TORCH_FILE_H
#define TENON_CHECKPOINT_TORCH_FILE_H

#include "base/file.h"
#include "checkpoint/pickle.h"
#include "checkpoint/tensor.h"

typedef struct torch_file {
    mapped_file mapping;
    pickle_reader pickles; /* owns the tensors' names */
    tensor *tensors;
    size_t tensor_count;
} torch_file;

/* Checks every type, shape and offset. Copies only tensors that are not stored row by row. */
tenon_status torch_file_open(const char *path, torch_file *file, tenon_error *error);
void torch_file_close(torch_file *file); /* accepts a zeroed one */

#endif
