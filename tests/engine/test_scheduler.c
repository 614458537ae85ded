#include "simulation.h"

#include "base/random.h"

#include <setjmp.h>
#include <string.h>
#include <sys/param.h>

#include <cmocka.h>

enum {
    TRIALS = 400,
    REQUESTS = 40,
    LONGEST = 96
};

static uint32_t between(random_stream *draws, uint32_t lowest, uint32_t highest)
{
    return lowest + random_below(draws, highest - lowest + 1);
}

static scheduler_args random_limits(random_stream *draws)
{
    static const uint32_t block_sizes[] = {1, 3, 4, 16};
    const uint32_t block_size = block_sizes[random_below(draws, ARRAY_LENGTH(block_sizes))];
    const uint32_t one_sequence = blocks_for(LONGEST, block_size);
    scheduler_args args = {.max_sequences = between(draws, 1, 12)};
    args.splits_prompts = random_below(draws, 8) > 0;
    args.max_rows = args.splits_prompts ? args.max_sequences + random_below(draws, 24) : LONGEST;
    args.max_outputs = between(draws, args.max_sequences, args.max_rows);
    args.lookahead = random_below(draws, 3) == 0 ? between(draws, 1, 128) : 0;
    args.blocks.block_size = block_size;
    args.blocks.block_count = between(draws, one_sequence, 2 * one_sequence);
    args.blocks.caches_prefixes = random_below(draws, 3) > 0;
    args.blocks.swap_threshold = random_below(draws, 2) * LONGEST / 4;
    args.blocks.swap.block_count = random_below(draws, 3) * one_sequence / 2;
    return args;
}

/* Often starts like an earlier sequence, generated tokens included. */
static void add_random_request(simulation *sim, random_stream *draws)
{
    int32_t prompt[LONGEST];
    sequence_args args = {.prompt = prompt, .prompt_length = between(draws, 1, LONGEST - 1)};
    if (random_below(draws, 2))
        args.prompt_length = args.prompt_length / 4 + 1;
    args.max_tokens = between(draws, 1, LONGEST - args.prompt_length);
    args.scores_prompt = random_below(draws, 6) == 0;
    args.may_stop_early = random_below(draws, 2);
    for (uint32_t i = 0; i < args.prompt_length; i++)
        prompt[i] = (int32_t)random_below(draws, SIM_VOCAB);
    if (sim->sequence_count > 0 && random_below(draws, 2)) {
        const sequence *like = &sim->sequences[random_below(draws, sim->sequence_count)].sequence;
        memcpy(prompt, like->tokens, MIN(like->length, args.prompt_length) * sizeof *prompt);
    }

    sim_sequence *added = NULL;
    for (uint32_t n = random_below(draws, 5) == 0 ? between(draws, 2, 4) : 1; n > 0; n--) {
        added = sim_add(sim, args, added);
        added->stop_after = args.may_stop_early ? random_below(draws, args.max_tokens) : 0;
        args.scores_prompt = false;
    }
}

static void any_load_on_a_tiny_cache_ends_right_and_frees_every_block(void **state)
{
    (void)state;
    scheduler_counts seen = {0};
    for (uint32_t trial = 0; trial < TRIALS; trial++) {
        random_stream draws = {.seed = random_at(1, trial)};
        simulation *sim = sim_create(random_limits(&draws), trial % 4 != 0);
        for (uint32_t request = 0; request < REQUESTS; request++) {
            add_random_request(sim, &draws);
            for (uint32_t steps = random_below(&draws, 20); steps > 0; steps--)
                sim_step(sim);
            if (random_below(&draws, 3) == 0)
                sim_abort(sim, &sim->sequences[random_below(&draws, sim->sequence_count)]);
        }
        sim_run(sim);
        seen.preemptions += sim->scheduler.counts.preemptions;
        seen.swaps += sim->scheduler.counts.swaps;
        seen.reused_tokens += sim->scheduler.counts.reused_tokens;
        sim_finish(sim);
    }
    assert_true(seen.swaps > TRIALS);
    assert_true(seen.preemptions - seen.swaps > TRIALS);
    assert_true(seen.reused_tokens > TRIALS);
}

/* ---- Policies ---- */

static scheduler_args roomy_limits(void)
{
    return (scheduler_args){
        .max_sequences = 32,
        .max_rows = 64,
        .max_outputs = 32,
        .splits_prompts = true,
        .blocks = {.block_count = 512, .block_size = 8, .caches_prefixes = true},
    };
}

static sim_sequence *add_seeded(simulation *sim, uint64_t seed, uint32_t prompt_length,
                                uint32_t max_tokens, sim_sequence *sibling)
{
    int32_t prompt[SIM_MAX_LENGTH];
    for (uint32_t i = 0; i < prompt_length; i++)
        prompt[i] = (int32_t)(random_at(seed, i) >> 40);
    const sequence_args args = {
        .prompt = prompt, .prompt_length = prompt_length, .max_tokens = max_tokens};
    return sim_add(sim, args, sibling);
}

static void a_short_prompt_starts_beside_long_ones(void **state)
{
    (void)state;
    simulation *sim = sim_create(roomy_limits(), false);
    const sim_sequence *first = add_seeded(sim, 1, 1000, 4, NULL);
    add_seeded(sim, 2, 1000, 4, NULL);
    sim_step(sim);
    assert_int_equal(first->sequence.computed, 64);

    const sim_sequence *small = add_seeded(sim, 3, 20, 4, NULL);
    sim_step(sim);
    assert_int_equal(small->sequence.length, 21);
    assert_int_equal(first->sequence.computed, 2 * 64 - 20);
    sim_step(sim);
    assert_int_equal(small->sequence.length, 22);
    assert_int_equal(sim->row_count, 3 * 64);
    sim_run(sim);
    sim_finish(sim);
}

static uint64_t preemptions_under_pressure(uint32_t lookahead, uint32_t *step_count)
{
    scheduler_args args = roomy_limits();
    args.lookahead = lookahead;
    args.blocks.block_count = 200; /* ten whole sequences */
    simulation *sim = sim_create(args, true);
    for (uint32_t i = 0; i < 60; i++)
        add_seeded(sim, i, 80, 80, NULL);
    sim_run(sim);
    const uint64_t preemptions = sim->scheduler.counts.preemptions;
    *step_count = sim->step_count;
    sim_finish(sim);
    return preemptions;
}

static void admission_fills_the_cache_without_thrashing(void **state)
{
    (void)state;
    uint32_t step_count = 0;
    assert_true(preemptions_under_pressure(0, &step_count) > 10);
    assert_int_equal(preemptions_under_pressure(4096, &step_count), 0);
    /* Six rounds of ten: 800 prompt rows at 54 or more a step, and then 80 decodes. */
    assert_true(step_count <= 6 * (15 + 80));
}

static void siblings_share_their_prompt_without_the_prefix_cache(void **state)
{
    (void)state;
    scheduler_args args = roomy_limits();
    args.blocks.caches_prefixes = false;
    simulation *sim = sim_create(args, true);
    sim_sequence *member = NULL;
    for (uint32_t i = 0; i < 4; i++)
        member = add_seeded(sim, 1, 203, 3, member);
    while (sim->scheduler.counts.waiting > 0)
        sim_step(sim);

    assert_int_equal(args.blocks.block_count - sim->scheduler.blocks.pool.free_count, 25 + 4);
    sim_run(sim);
    assert_int_equal(sim->row_count, 200 + 4 * (3 + 2));
    sim_finish(sim);
}

static uint32_t reuse_of(simulation *sim, uint64_t seed)
{
    const sim_sequence *member = add_seeded(sim, seed, 33, 1, NULL);
    sim_run(sim);
    return member->sequence.reused;
}

static void the_least_recently_used_prefix_goes_first_and_from_its_end(void **state)
{
    (void)state;
    scheduler_args args = roomy_limits();
    args.blocks.block_count = 11; /* each prompt keeps four blocks, and needs a fifth to run */
    simulation *sim = sim_create(args, true);
    assert_int_equal(reuse_of(sim, 1), 0);
    assert_int_equal(reuse_of(sim, 2), 0);
    assert_int_equal(reuse_of(sim, 1), 32);
    assert_int_equal(reuse_of(sim, 3), 0);
    assert_int_equal(reuse_of(sim, 1), 32);
    assert_int_equal(reuse_of(sim, 2), 16);
    sim_finish(sim);
}

static void equal_hashes_are_no_hit(void **state)
{
    (void)state;
    prefix_cache cache;
    tenon_error error;
    assert_int_equal(prefix_cache_init(&cache, 4, 2, &error), TENON_OK);
    cache.bucket_count = 1; /* now everything collides */

    const prefix_id first = prefix_cache_insert(&cache, EMPTY_PREFIX, (int32_t[]){1, 2}, 3);
    prefix_cache_insert(&cache, first, (int32_t[]){5, 6}, 0);
    uint32_t blocks[2];
    assert_int_equal(prefix_cache_match(&cache, (int32_t[]){1, 2, 5, 6}, 2, blocks), 2);
    assert_memory_equal(blocks, ((uint32_t[]){3, 0}), sizeof blocks);
    assert_int_equal(prefix_cache_match(&cache, (int32_t[]){1, 2, 5, 7}, 2, blocks), 1);
    assert_int_equal(prefix_cache_match(&cache, (int32_t[]){5, 6}, 1, blocks), 0);

    /* The block that followed the old contents does not follow the new. */
    prefix_cache_forget(&cache, 3);
    prefix_cache_insert(&cache, EMPTY_PREFIX, (int32_t[]){8, 9}, 3);
    assert_int_equal(prefix_cache_match(&cache, (int32_t[]){8, 9, 5, 6}, 2, blocks), 1);
    prefix_cache_destroy(&cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_load_on_a_tiny_cache_ends_right_and_frees_every_block),
        cmocka_unit_test(a_short_prompt_starts_beside_long_ones),
        cmocka_unit_test(admission_fills_the_cache_without_thrashing),
        cmocka_unit_test(siblings_share_their_prompt_without_the_prefix_cache),
        cmocka_unit_test(the_least_recently_used_prefix_goes_first_and_from_its_end),
        cmocka_unit_test(equal_hashes_are_no_hit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
