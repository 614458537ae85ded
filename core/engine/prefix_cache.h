/* Finds the full block that holds given tokens after a given prefix.
 *
 * Each entry gets a number that is never used again, and names its prefix by the number of the
 * entry before it. A hit compares that number and every token, so a hash collision cannot serve
 * another prompt's keys and values. */
#ifndef TENON_ENGINE_PREFIX_CACHE_H
#define TENON_ENGINE_PREFIX_CACHE_H

#include "base/error.h"

typedef uint64_t prefix_id;
#define EMPTY_PREFIX ((prefix_id)0)

typedef struct prefix_entry {
    prefix_id id; /* EMPTY_PREFIX: the block is not in the cache */
    prefix_id parent;
    struct prefix_entry *next; /* in its bucket */
} prefix_entry;

typedef struct prefix_cache {
    uint32_t block_size, bucket_count;
    uint64_t salt; /* keeps prompts from being made to share one bucket */
    prefix_id last_id;
    prefix_entry *entries;  /* [block_count] */
    int32_t *tokens;        /* [block_count][block_size] */
    prefix_entry **buckets; /* [bucket_count] */
} prefix_cache;

tenon_status prefix_cache_init(prefix_cache *cache, uint32_t block_count, uint32_t block_size,
                               tenon_error *error);
void prefix_cache_destroy(prefix_cache *cache);

/* Writes the blocks that hold the start of `tokens`, at most `limit`, and returns their count. */
uint32_t prefix_cache_match(const prefix_cache *cache, const int32_t *tokens, uint32_t limit,
                            uint32_t *blocks);
/* Returns the id of `parent` extended by tokens[block_size]. An earlier twin of `block` stays. */
prefix_id prefix_cache_insert(prefix_cache *cache, prefix_id parent, const int32_t *tokens,
                              uint32_t block);
/* For a block that is about to be overwritten. It need not be in the cache. */
void prefix_cache_forget(prefix_cache *cache, uint32_t block);

static inline bool prefix_cache_holds(const prefix_cache *cache, uint32_t block)
{
    return cache->entries[block].id != EMPTY_PREFIX;
}

#endif
