#include "simulation.h"

#include "base/random.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static uint64_t extend_digest(uint64_t digest, int32_t token)
{
    return random_at(digest, (uint64_t)token);
}

static int32_t token_after(uint64_t digest)
{
    return (int32_t)(digest % SIM_VOCAB);
}

/* ---- The part of a plugin that swapping needs ---- */

static uint32_t block_size_of(const simulation *sim)
{
    return sim->scheduler.args.blocks.block_size;
}

static uint64_t *block_at(const simulation *sim, uint32_t block)
{
    assert_true(block < sim->scheduler.args.blocks.block_count);
    return sim->cache + (size_t)block * block_size_of(sim);
}

static tenon_status transfer_alloc(tenon_device *device, uint64_t bytes, void **memory,
                                   tenon_error *error)
{
    (void)error;
    ((simulation *)device)->swap_allocations++;
    *memory = malloc(bytes);
    return TENON_OK;
}

static void transfer_free(tenon_device *device, void *memory)
{
    (void)device;
    free(memory);
}

static tenon_status export_blocks(tenon_device *device, const tenon_cache *cache,
                                  const uint32_t *blocks, uint32_t count, void *transfer,
                                  tenon_error *error)
{
    (void)cache;
    (void)error;
    const simulation *sim = (simulation *)device;
    const size_t bytes = block_size_of(sim) * sizeof(uint64_t);
    assert_int_equal(sim->in_flight.count, 0);
    for (uint32_t i = 0; i < count; i++)
        memcpy((char *)transfer + i * bytes, block_at(sim, blocks[i]), bytes);
    return TENON_OK;
}

static tenon_status import_blocks(tenon_device *device, tenon_cache *cache, const uint32_t *blocks,
                                  uint32_t count, const void *transfer, tenon_error *error)
{
    (void)cache;
    (void)error;
    const simulation *sim = (simulation *)device;
    const size_t bytes = block_size_of(sim) * sizeof(uint64_t);
    for (uint32_t i = 0; i < count; i++)
        memcpy(block_at(sim, blocks[i]), (const char *)transfer + i * bytes, bytes);
    return TENON_OK;
}

static const tenon_backend backend = {
    .device =
        &(const tenon_device_ops){.transfer_alloc = transfer_alloc, .transfer_free = transfer_free},
    .cache =
        &(const tenon_cache_ops){.export_blocks = export_blocks, .import_blocks = import_blocks},
};

/* ---- Setting up ---- */

simulation *sim_create(scheduler_args args, bool overlaps)
{
    simulation *sim = calloc(1, sizeof *sim);
    assert_non_null(sim);
    sim->overlaps = overlaps;
    sim->cache = calloc((size_t)args.blocks.block_count * args.blocks.block_size, sizeof(uint64_t));
    sim->in_flight.chunks = calloc(args.max_sequences, sizeof(chunk));
    sim->next.chunks = calloc(args.max_sequences, sizeof(chunk));
    args.blocks.swap.backend = &backend;
    args.blocks.swap.device = (tenon_device *)sim;
    args.blocks.swap.block_bytes = args.blocks.block_size * sizeof(uint64_t);

    tenon_error error;
    assert_int_equal(scheduler_init(&sim->scheduler, &args, &error), TENON_OK);
    return sim;
}

sim_sequence *sim_add(simulation *sim, sequence_args args, sim_sequence *sibling)
{
    assert_true(sim->sequence_count < SIM_MAX_SEQUENCES);
    sim_sequence *added = &sim->sequences[sim->sequence_count++];
    args.family = sibling ? sibling->sequence.family : &added->family;
    args.block_size = block_size_of(sim);
    added->next_report = args.scores_prompt ? 1 : args.prompt_length;

    tenon_error error;
    assert_int_equal(sequence_init(&added->sequence, &args, &error), TENON_OK);
    scheduler_add(&sim->scheduler, &added->sequence);
    return added;
}

void sim_abort(simulation *sim, sim_sequence *member)
{
    if (member->sequence.has_ended)
        return;
    member->was_aborted = true;
    scheduler_end(&sim->scheduler, &member->sequence);
}

/* ---- Running a step ---- */

static uint64_t *slot_at(const simulation *sim, const sequence *owner, uint32_t position)
{
    assert_true(position / block_size_of(sim) < owner->block_count);
    return block_at(sim, owner->blocks[position / block_size_of(sim)]) +
           position % block_size_of(sim);
}

static uint64_t check_context(const simulation *sim, const chunk *part)
{
    uint64_t digest = 0;
    for (uint32_t position = 0; position < part->start; position++) {
        digest = extend_digest(digest, part->owner->tokens[position]);
        assert_int_equal(*slot_at(sim, part->owner, position), digest);
    }
    return digest;
}

/* No other sequence of the step may see a block that `writer` writes, or use its slot. */
static void check_exclusive(const simulation *sim, const chunk *writer, const schedule *step)
{
    const uint32_t first = writer->start / block_size_of(sim);
    const uint32_t end = blocks_for(writer->start + writer->row_count, block_size_of(sim));
    for (uint32_t i = 0; i < step->count; i++) {
        const sequence *other = step->chunks[i].owner;
        if (other == writer->owner)
            continue;
        assert_int_equal(other->place, SEQUENCE_RUNNING);
        assert_int_not_equal(other->slot, writer->owner->slot);
        for (uint32_t theirs = 0; theirs < other->block_count; theirs++)
            for (uint32_t own = first; own < end; own++)
                assert_int_not_equal(other->blocks[theirs], writer->owner->blocks[own]);
    }
}

static void run_forward(simulation *sim, const schedule *step)
{
    uint64_t digests[SIM_MAX_SEQUENCES];
    uint32_t rows = 0;
    uint32_t outputs = 0;
    for (uint32_t i = 0; i < step->count; i++) {
        const chunk *part = &step->chunks[i];
        assert_true(part->row_count > 0);
        digests[i] = check_context(sim, part);
        check_exclusive(sim, part, step);
        check_exclusive(sim, part, &sim->in_flight);
        rows += part->row_count;
        outputs += part->output_count;
    }
    assert_true(step->count <= sim->scheduler.args.max_sequences);
    assert_true(rows <= sim->scheduler.args.max_rows);
    assert_true(outputs <= sim->scheduler.args.max_outputs);

    for (uint32_t i = 0; i < step->count; i++) {
        const chunk *part = &step->chunks[i];
        const sequence *owner = part->owner;
        for (uint32_t at = part->start; at < part->start + part->row_count; at++) {
            assert_true(at <= owner->length);
            const int32_t token = at < owner->length ? owner->tokens[at] : sim->slots[owner->slot];
            digests[i] = *slot_at(sim, owner, at) = extend_digest(digests[i], token);
        }
    }
    sim->step_count++;
    sim->row_count += rows;
}

static void run_sampling(simulation *sim, const schedule *step)
{
    for (uint32_t i = 0; i < step->count; i++) {
        const chunk *part = &step->chunks[i];
        const uint32_t last = part->start + part->row_count - 1;
        if (part->output_count > 0 && last + 1 >= part->owner->prompt_length)
            ((sim_sequence *)part->owner)->sampled = sim->slots[part->owner->slot] =
                token_after(*slot_at(sim, part->owner, last));
    }
}

static void accept_output(simulation *sim, sim_sequence *member, uint32_t position)
{
    sequence *own = &member->sequence;
    assert_int_equal(position, member->next_report++); /* each once, and in order */
    if (position < own->prompt_length)
        return;
    own->tokens[own->length++] = member->sampled;
    if (own->length == own->final_length || own->length == own->prompt_length + member->stop_after)
        scheduler_end(&sim->scheduler, own);
}

static void collect(simulation *sim)
{
    if (sim->in_flight.count == 0)
        return;
    for (uint32_t i = 0; i < sim->in_flight.count; i++) {
        const chunk *part = &sim->in_flight.chunks[i];
        const uint32_t end = part->start + part->row_count;
        for (uint32_t row = end - part->output_count; row < end && !part->owner->has_ended; row++)
            accept_output(sim, (sim_sequence *)part->owner, row + 1);
    }
    scheduler_complete(&sim->scheduler, &sim->in_flight);
}

void sim_step(simulation *sim)
{
    if (scheduler_must_drain(&sim->scheduler))
        collect(sim);
    const sequence *oldest = TAILQ_FIRST(&sim->scheduler.running);
    const bool must_advance = oldest && sequence_backlog(oldest) > 0;
    const uint32_t computed = oldest ? oldest->computed : 0;

    tenon_error error;
    assert_int_equal(scheduler_plan(&sim->scheduler, &sim->next, &error), TENON_OK);
    if (must_advance)
        assert_true(oldest->place == SEQUENCE_RUNNING && oldest->computed > computed);
    if (sim->next.count > 0)
        run_forward(sim, &sim->next);
    else if (sim->in_flight.count == 0)
        assert_int_equal(sim->scheduler.counts.running + sim->scheduler.counts.waiting, 0);

    collect(sim);
    run_sampling(sim, &sim->next);
    const schedule emptied = sim->in_flight;
    sim->in_flight = sim->next;
    sim->next = emptied;
    if (!sim->overlaps)
        collect(sim);
}

void sim_run(simulation *sim)
{
    while (sim->scheduler.counts.running + sim->scheduler.counts.waiting > 0) {
        assert_true(sim->step_count < SIM_MAX_SEQUENCES * SIM_MAX_LENGTH);
        sim_step(sim);
    }
}

static void check_tokens(const sim_sequence *member)
{
    const sequence *own = &member->sequence;
    assert_int_equal(own->place, SEQUENCE_RETIRED);
    if (!member->was_aborted)
        assert_int_equal(own->length, member->stop_after ? own->prompt_length + member->stop_after
                                                         : own->final_length);
    uint64_t digest = 0;
    for (uint32_t position = 0; position < own->length; position++) {
        if (position >= own->prompt_length)
            assert_int_equal(own->tokens[position], token_after(digest));
        digest = extend_digest(digest, own->tokens[position]);
    }
}

void sim_finish(simulation *sim)
{
    const scheduler *done = &sim->scheduler;
    assert_int_equal(done->blocks.pool.free_count, done->args.blocks.block_count);
    assert_int_equal(done->blocks.swap.pool.free_count, done->args.blocks.swap.block_count);
    assert_int_equal(done->slots.free_count, done->args.max_sequences);
    assert_int_equal(sim->swap_allocations, done->counts.swaps > 0);
    for (uint32_t i = 0; i < sim->sequence_count; i++) {
        check_tokens(&sim->sequences[i]);
        sequence_destroy(&sim->sequences[i].sequence);
    }
    scheduler_destroy(&sim->scheduler);
    free(sim->cache);
    free(sim->in_flight.chunks);
    free(sim->next.chunks);
    free(sim);
}
