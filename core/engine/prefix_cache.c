#include "engine/prefix_cache.h"

#include "base/clock.h"
#include "base/random.h"

#include <stdlib.h>
#include <string.h>

tenon_status prefix_cache_init(prefix_cache *cache, uint32_t block_count, uint32_t block_size,
                               tenon_error *error)
{
    *cache = (prefix_cache){
        .block_size = block_size,
        .bucket_count = block_count,
        .salt = random_at((uintptr_t)cache, (uint64_t)(clock_seconds() * 1e9)),
        .entries = calloc(block_count, sizeof(prefix_entry)),
        .tokens = calloc((size_t)block_count * block_size, sizeof(int32_t)),
        .buckets = calloc(block_count, sizeof(prefix_entry *)),
    };
    if (cache->entries && cache->tokens && cache->buckets)
        return TENON_OK;
    prefix_cache_destroy(cache);
    return FAIL_NO_MEMORY(error, "the prefix cache");
}

void prefix_cache_destroy(prefix_cache *cache)
{
    free(cache->entries);
    free(cache->tokens);
    free(cache->buckets);
    *cache = (prefix_cache){0};
}

static uint32_t block_of(const prefix_cache *cache, const prefix_entry *entry)
{
    return (uint32_t)(entry - cache->entries);
}

static int32_t *tokens_of(const prefix_cache *cache, uint32_t block)
{
    return cache->tokens + (size_t)block * cache->block_size;
}

static prefix_entry **bucket_of(const prefix_cache *cache, prefix_id parent, const int32_t *tokens)
{
    uint64_t hash = random_at(cache->salt, parent);
    for (uint32_t i = 0; i < cache->block_size; i++)
        hash = random_at(hash, (uint32_t)tokens[i]);
    return &cache->buckets[hash % cache->bucket_count];
}

static const prefix_entry *find(const prefix_cache *cache, prefix_id parent, const int32_t *tokens)
{
    const size_t bytes = cache->block_size * sizeof *tokens;
    for (const prefix_entry *entry = *bucket_of(cache, parent, tokens); entry; entry = entry->next)
        if (entry->parent == parent &&
            memcmp(tokens_of(cache, block_of(cache, entry)), tokens, bytes) == 0)
            return entry;
    return NULL;
}

uint32_t prefix_cache_match(const prefix_cache *cache, const int32_t *tokens, uint32_t limit,
                            uint32_t *blocks)
{
    prefix_id parent = EMPTY_PREFIX;
    for (uint32_t count = 0; count < limit; count++) {
        const prefix_entry *entry = find(cache, parent, tokens + (size_t)count * cache->block_size);
        if (!entry)
            return count;
        blocks[count] = block_of(cache, entry);
        parent = entry->id;
    }
    return limit;
}

prefix_id prefix_cache_insert(prefix_cache *cache, prefix_id parent, const int32_t *tokens,
                              uint32_t block)
{
    const prefix_entry *twin = find(cache, parent, tokens);
    if (twin)
        return twin->id;

    prefix_cache_forget(cache, block); /* a shared block may be filed under an evicted parent */
    prefix_entry **bucket = bucket_of(cache, parent, tokens);
    cache->entries[block] = (prefix_entry){++cache->last_id, parent, *bucket};
    *bucket = &cache->entries[block];
    memcpy(tokens_of(cache, block), tokens, cache->block_size * sizeof *tokens);
    return cache->last_id;
}

void prefix_cache_forget(prefix_cache *cache, uint32_t block)
{
    if (!prefix_cache_holds(cache, block))
        return;

    prefix_entry *entry = &cache->entries[block];
    prefix_entry **link = bucket_of(cache, entry->parent, tokens_of(cache, block));
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    entry->id = EMPTY_PREFIX;
}
