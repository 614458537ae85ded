#include "engine/block_manager.h"

#include <string.h>
#include <sys/param.h>

tenon_status block_manager_init(block_manager *manager, const block_manager_args *args,
                                tenon_error *error)
{
    *manager = (block_manager){.args = *args};
    TENON_TRY(block_pool_init(&manager->pool, args->block_count, error));
    TENON_TRY(prefix_cache_init(&manager->prefixes, args->block_count, args->block_size, error));
    return swap_space_init(&manager->swap, &args->swap, error);
}

void block_manager_destroy(block_manager *manager)
{
    swap_space_destroy(&manager->swap);
    prefix_cache_destroy(&manager->prefixes);
    block_pool_destroy(&manager->pool);
}

/* Only full blocks are shared, and only below the first row whose logits are wanted. So nobody
 * ever writes to a shared block. */
static uint32_t shareable_prompt_blocks(const block_manager *manager, const sequence *owner)
{
    return MIN(owner->next_output, owner->prompt_length) / manager->args.block_size;
}

bool block_manager_awaits_donor(const block_manager *manager, const sequence *owner)
{
    const sequence *donor = owner->family->donor;
    return donor &&
           donor->computed / manager->args.block_size < shareable_prompt_blocks(manager, owner);
}

block_quote block_manager_quote(const block_manager *manager, sequence *owner)
{
    const uint32_t block_size = manager->args.block_size;
    block_quote quote = {
        .reused_count = prefix_cache_match(&manager->prefixes, owner->tokens,
                                           owner->next_output / block_size, owner->blocks),
        .total_count = blocks_for(owner->length, block_size),
    };

    const sequence *donor = owner->family->donor;
    const uint32_t donated =
        donor ? MIN(donor->computed / block_size, shareable_prompt_blocks(manager, owner)) : 0;
    if (donated > 0) {
        memcpy(owner->blocks, donor->blocks, donated * sizeof *owner->blocks);
        quote.reused_count = MAX(quote.reused_count, donated);
    }

    quote.taken_count = quote.total_count - quote.reused_count;
    for (uint32_t i = 0; i < quote.reused_count; i++)
        quote.taken_count += block_pool_is_free(&manager->pool, owner->blocks[i]);
    quote.computed = MAX(quote.reused_count * block_size, owner->computed);
    return quote;
}

tenon_status block_manager_attach(block_manager *manager, sequence *owner, block_quote quote,
                                  tenon_error *error)
{
    while (owner->block_count < quote.reused_count)
        block_pool_retain(&manager->pool, owner->blocks[owner->block_count++]);
    while (owner->block_count < quote.total_count)
        block_manager_grow(manager, owner);

    owner->shared_count = quote.total_count - quote.taken_count;
    owner->computed = quote.computed;
    if (!owner->family->donor)
        owner->family->donor = owner;

    const tenon_status status = swap_space_load(&manager->swap, owner, quote.reused_count, error);
    swap_space_drop(&manager->swap, owner);
    return status;
}

void block_manager_grow(block_manager *manager, sequence *owner)
{
    const uint32_t block = block_pool_take(&manager->pool);
    prefix_cache_forget(&manager->prefixes, block);
    owner->blocks[owner->block_count++] = block;
}

void block_manager_publish(block_manager *manager, sequence *owner, uint32_t position)
{
    if (!manager->args.caches_prefixes)
        return;

    const uint32_t block_size = manager->args.block_size;
    const uint32_t known = MIN(position, owner->length);
    while ((owner->published_count + 1) * block_size <= known) {
        const uint32_t index = owner->published_count++;
        owner->published =
            prefix_cache_insert(&manager->prefixes, owner->published,
                                owner->tokens + (size_t)index * block_size, owner->blocks[index]);
    }
}

/* Last block first, so that a prefix is evicted from its end. */
static void detach(block_manager *manager, sequence *owner)
{
    while (owner->block_count > 0) {
        const uint32_t block = owner->blocks[--owner->block_count];
        block_pool_release(&manager->pool, block, prefix_cache_holds(&manager->prefixes, block));
    }
    owner->published_count = 0;
    owner->published = EMPTY_PREFIX;
    if (owner->family->donor == owner)
        owner->family->donor = NULL;
}

tenon_status block_manager_evict(block_manager *manager, sequence *owner, tenon_error *error)
{
    if (owner->computed >= manager->args.swap_threshold) {
        const uint32_t count = blocks_for(owner->computed, manager->args.block_size);
        TENON_TRY(swap_space_store(&manager->swap, owner, count, error));
    }
    if (owner->swap_count == 0)
        owner->computed = 0;
    detach(manager, owner);
    return TENON_OK;
}

void block_manager_release(block_manager *manager, sequence *owner)
{
    swap_space_drop(&manager->swap, owner);
    detach(manager, owner);
}
