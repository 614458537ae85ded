/* NCCL, or RCCL, which has the same calls. The few that are used are declared here, so that
 * building the plugins needs neither. */
#ifndef TENON_GPU_NCCL_LIBRARY_H
#define TENON_GPU_NCCL_LIBRARY_H

#include <tenon/backend.h>

typedef struct nccl_communicator nccl_communicator;

typedef enum nccl_type {
    NCCL_INT32 = 2,
    NCCL_FLOAT16 = 6,
    NCCL_FLOAT32 = 7,
    NCCL_BFLOAT16 = 9,
} nccl_type;

typedef enum nccl_reduction {
    NCCL_SUM = 0,
} nccl_reduction;

/* Counts are of elements, and a result of 0 is success. */
extern struct nccl_table {
    const char *(*error_name)(int result);
    const char *(*last_error)(nccl_communicator *communicator);
    int (*create_all)(nccl_communicator **communicators, int count, const int *device_indices);
    int (*destroy)(nccl_communicator *communicator);
    int (*all_reduce)(const void *source, void *target, size_t count, nccl_type type,
                      nccl_reduction reduction, nccl_communicator *communicator, void *stream);
    int (*all_gather)(const void *source, void *target, size_t count_each, nccl_type type,
                      nccl_communicator *communicator, void *stream);
    int (*broadcast)(const void *source, void *target, size_t count, nccl_type type, int root,
                     nccl_communicator *communicator, void *stream);
} nccl;

tenon_status nccl_open(tenon_error *error);

/* `action` completes "could not ...". */
tenon_status nccl_check(int result, const char *action, tenon_error *error);

#endif
