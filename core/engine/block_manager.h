/* Gives sequences their blocks: shared, fresh or back from swap. The scheduler decides when. */
#ifndef TENON_ENGINE_BLOCK_MANAGER_H
#define TENON_ENGINE_BLOCK_MANAGER_H

#include "engine/swap_space.h"

typedef struct block_manager_args {
    uint32_t block_count, block_size;
    bool caches_prefixes;
    uint32_t swap_threshold; /* an evicted sequence with fewer tokens is recomputed */
    swap_args swap;
} block_manager_args;

typedef struct block_manager {
    block_manager_args args;
    block_pool pool;
    prefix_cache prefixes;
    swap_space swap;
} block_manager;

/* What attaching a waiting sequence would come to. It lapses when any block changes hands. */
typedef struct block_quote {
    uint32_t reused_count; /* leading blocks that already hold its tokens */
    uint32_t taken_count;  /* blocks that would no longer be free */
    uint32_t total_count;
    uint32_t computed; /* positions that would not need to run */
} block_quote;

tenon_status block_manager_init(block_manager *manager, const block_manager_args *args,
                                tenon_error *error);
void block_manager_destroy(block_manager *manager);

/* Whether a sibling is still computing prompt blocks that this sequence could share. */
bool block_manager_awaits_donor(const block_manager *manager, const sequence *owner);
block_quote block_manager_quote(const block_manager *manager, sequence *owner);
/* Blocks for every token that it has, so that a prefill can never run out halfway. */
tenon_status block_manager_attach(block_manager *manager, sequence *owner, block_quote quote,
                                  tenon_error *error);
/* One more block. Needs a free one. */
void block_manager_grow(block_manager *manager, sequence *owner);
/* Offers the prefix cache the blocks that are full below `position`. */
void block_manager_publish(block_manager *manager, sequence *owner, uint32_t position);

/* Both need a sequence with no step in flight. One that was evicted can be attached again. */
tenon_status block_manager_evict(block_manager *manager, sequence *owner, tenon_error *error);
void block_manager_release(block_manager *manager, sequence *owner);

#endif
