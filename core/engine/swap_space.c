#include "engine/swap_space.h"

#include "base/log.h"

tenon_status swap_space_init(swap_space *space, const swap_args *args, tenon_error *error)
{
    *space = (swap_space){.args = *args};
    return block_pool_init(&space->pool, args->block_count, error);
}

void swap_space_destroy(swap_space *space)
{
    if (space->memory)
        space->args.backend->device->transfer_free(space->args.device, space->memory);
    block_pool_destroy(&space->pool);
    space->memory = NULL;
}

/* Recomputing gives the same tokens, so a host that is short of memory is no reason to stop. */
static tenon_status take_memory(swap_space *space, tenon_error *error)
{
    const swap_args *args = &space->args;
    void *memory = NULL;
    const tenon_status status = args->backend->device->transfer_alloc(
        args->device, args->block_count * args->block_bytes, &memory, error);
    space->memory = memory;
    if (status != TENON_ERROR_NO_MEMORY)
        return status;

    log_write(TENON_LOG_WARNING, "%s; preempted sequences will be recomputed (lower swap_space)",
              error->message);
    block_pool_destroy(&space->pool);
    return TENON_OK;
}

/* How many of the sequence's swap blocks lie side by side from `first`, and so make one copy. */
static uint32_t run_length(const sequence *owner, uint32_t first)
{
    uint32_t length = 1;
    while (first + length < owner->swap_count &&
           owner->swap_blocks[first + length] == owner->swap_blocks[first] + length)
        length++;
    return length;
}

static void *address_of(const swap_space *space, uint32_t block)
{
    return space->memory + block * space->args.block_bytes;
}

tenon_status swap_space_store(swap_space *space, sequence *owner, uint32_t count,
                              tenon_error *error)
{
    if (count == 0 || count > space->pool.free_count)
        return TENON_OK;
    if (!space->memory)
        TENON_TRY(take_memory(space, error));
    if (!space->memory)
        return TENON_OK;

    while (owner->swap_count < count)
        owner->swap_blocks[owner->swap_count++] = block_pool_take(&space->pool);

    const swap_args *args = &space->args;
    for (uint32_t first = 0; first < count;) {
        const uint32_t length = run_length(owner, first);
        void *target = address_of(space, owner->swap_blocks[first]);
        TENON_TRY(args->backend->cache->export_blocks(
            args->device, args->cache, owner->blocks + first, length, target, error));
        first += length;
    }
    return TENON_OK;
}

tenon_status swap_space_load(swap_space *space, const sequence *owner, uint32_t first,
                             tenon_error *error)
{
    const swap_args *args = &space->args;
    while (first < owner->swap_count) {
        const uint32_t length = run_length(owner, first);
        const void *source = address_of(space, owner->swap_blocks[first]);
        TENON_TRY(args->backend->cache->import_blocks(
            args->device, args->cache, owner->blocks + first, length, source, error));
        first += length;
    }
    return TENON_OK;
}

void swap_space_drop(swap_space *space, sequence *owner)
{
    while (owner->swap_count > 0)
        block_pool_release(&space->pool, owner->swap_blocks[--owner->swap_count], false);
}
