/* Reference-counted block numbers. A free block keeps its contents until it is taken again. */
#ifndef TENON_ENGINE_BLOCK_POOL_H
#define TENON_ENGINE_BLOCK_POOL_H

#include "base/error.h"

typedef struct pool_block {
    uint32_t references;
    uint32_t previous, next; /* in the ring of free blocks */
} pool_block;

typedef struct block_pool {
    uint32_t block_count, free_count;
    pool_block *blocks; /* [block_count + 1]; the last one anchors the ring */
} block_pool;

tenon_status block_pool_init(block_pool *pool, uint32_t block_count, tenon_error *error);
void block_pool_destroy(block_pool *pool);

/* The free block that is least worth keeping. Needs free_count > 0. */
uint32_t block_pool_take(block_pool *pool);
/* Adds a reference, to a free block too. */
void block_pool_retain(block_pool *pool, uint32_t block);
/* Blocks worth keeping are taken after all others, least recently used first. */
void block_pool_release(block_pool *pool, uint32_t block, bool worth_keeping);

static inline bool block_pool_is_free(const block_pool *pool, uint32_t block)
{
    return pool->blocks[block].references == 0;
}

static inline uint32_t blocks_for(uint32_t token_count, uint32_t block_size)
{
    return (token_count + block_size - 1) / block_size;
}

#endif
