#include "engine/block_pool.h"

#include <stdlib.h>

tenon_status block_pool_init(block_pool *pool, uint32_t block_count, tenon_error *error)
{
    pool_block *blocks = calloc((size_t)block_count + 1, sizeof *blocks);
    if (!blocks)
        return FAIL_NO_MEMORY(error, "the block pool");

    for (uint32_t block = 0; block < block_count; block++) {
        blocks[block].next = block + 1;
        blocks[block + 1].previous = block;
    }
    blocks[0].previous = block_count;
    *pool = (block_pool){.block_count = block_count, .free_count = block_count, .blocks = blocks};
    return TENON_OK;
}

void block_pool_destroy(block_pool *pool)
{
    free(pool->blocks);
    *pool = (block_pool){0};
}

uint32_t block_pool_take(block_pool *pool)
{
    const uint32_t block = pool->blocks[pool->block_count].next;
    block_pool_retain(pool, block);
    return block;
}

void block_pool_retain(block_pool *pool, uint32_t block)
{
    pool_block *entry = &pool->blocks[block];
    if (entry->references++ > 0)
        return;

    pool->blocks[entry->previous].next = entry->next;
    pool->blocks[entry->next].previous = entry->previous;
    pool->free_count--;
}

void block_pool_release(block_pool *pool, uint32_t block, bool worth_keeping)
{
    pool_block *entry = &pool->blocks[block];
    if (--entry->references > 0)
        return;

    const uint32_t anchor = pool->block_count;
    entry->previous = worth_keeping ? pool->blocks[anchor].previous : anchor;
    entry->next = pool->blocks[entry->previous].next;
    pool->blocks[entry->previous].next = block;
    pool->blocks[entry->next].previous = block;
    pool->free_count++;
}
