/* A GPU's place among the ranks. Collectives run in its one queue, so graphs capture them. */
#ifndef TENON_GPU_RANKS_H
#define TENON_GPU_RANKS_H

#include "gpu.h"
#include "nccl_library.h"

typedef struct gpu_ranks {
    uint32_t device_index;
    nccl_communicator *communicator; /* NULL, like the rest, until ranks.join */
    uint32_t rank, count;
    float *shards; /* [count][the step's outputs][shard_stride] */
    uint32_t shard_stride;
} gpu_ranks;

/* Both do nothing on a device that has not joined. */
tenon_status ranks_reserve(gpu_ranks *ranks, const gpu_context *gpu, const tenon_shape *shape,
                           tenon_error *error);
void ranks_leave(gpu_ranks *ranks, const gpu_context *gpu);

#endif
