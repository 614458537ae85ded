/* Host memory for the blocks of preempted sequences. It is taken when first needed. */
#ifndef TENON_ENGINE_SWAP_SPACE_H
#define TENON_ENGINE_SWAP_SPACE_H

#include "engine/block_pool.h"
#include "engine/sequence.h"

typedef struct swap_args {
    const tenon_backend *backend;
    tenon_device *device;
    tenon_cache *cache;
    uint64_t block_bytes; /* in the portable layout */
    uint32_t block_count; /* 0: no swapping */
} swap_args;

typedef struct swap_space {
    swap_args args;
    block_pool pool;
    uint8_t *memory; /* [block_count][block_bytes], transfer */
} swap_space;

tenon_status swap_space_init(swap_space *space, const swap_args *args, tenon_error *error);
void swap_space_destroy(swap_space *space);

/* Queues a copy of the sequence's first `count` blocks. Without room, swap_count stays 0. */
tenon_status swap_space_store(swap_space *space, sequence *owner, uint32_t count,
                              tenon_error *error);
/* Queues the copy back, from the sequence's block `first` on. */
tenon_status swap_space_load(swap_space *space, const sequence *owner, uint32_t first,
                             tenon_error *error);
void swap_space_drop(swap_space *space, sequence *owner);

#endif
