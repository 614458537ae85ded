/* token.embed and token.sample, and the slots that join them. */
#include "conform/cases.h"

#include "conform/operations.h"
#include "conform/sampled_row.h"

#include <math.h>
#include <string.h>

typedef struct sampler_scene {
    uint32_t count;
    sampled_row *rows;
    expected raw;
    test_activation *logits;
    test_embedding embedding;
    tenon_sample *samples;
} sampler_scene;

static test_embedding create_embedding(trial *t, const char *name)
{
    test_embedding embedding = {.table = test_embedding_create(t)};
    if (trial_has_feature(t, TENON_FEATURE_LEARNED_POSITIONS))
        embedding.positions = test_positions_create(t);
    embedding.output = test_activation_create(t, name, t->shape.hidden_size);
    return embedding;
}

static void run_embedding(trial *t, const test_embedding *embedding, test_batch *batch)
{
    test_batch_plan(t, batch);
    queue_embed(t, embedding);
    trial_end_step(t);
}

static void check_embedding(trial *t, const test_embedding *embedding, const test_batch *batch)
{
    const expected wanted = expect_embed(t, embedding, batch);
    test_activation_check(t, embedding->output, &wanted, batch->rows, batch->plan.padded_rows);
    test_activation_poison(t, embedding->output);
}

static void embed(trial *t)
{
    static const uint32_t widths[] = {33, 100, 576, 4104};
    static const test_sequence sequences[] = {{1, 90}, {2, 2}, {67, 80}};
    for (size_t i = 0; i < ARRAY_LENGTH(widths); i++) {
        trial_reserve(
            t, (trial_scene){widths[i], .vocab_size = 131, .max_rows = 75, .max_length = 90});
        trial_describe(t, "table 131 x %u", widths[i]);
        const test_embedding embedding = create_embedding(t, "embedding");
        for (uint32_t count = 1; count <= ARRAY_LENGTH(sequences); count++) {
            test_batch *batch = test_batch_create(t, sequences, count);
            batch->tokens[0] = 0;
            batch->tokens[batch->rows - 1] = 130;
            run_embedding(t, &embedding, batch);
            check_embedding(t, &embedding, batch);
        }
    }
}

/* ---- Sampling ---- */

/* Every row starts greedy, with a slot of its own. */
static sampler_scene create_scene(trial *t, uint32_t vocab_size, uint32_t count)
{
    trial_reserve(t, (trial_scene){8, .vocab_size = vocab_size, .max_rows = count + 3,
                                   .max_length = SAMPLED_ROW_MAX_HISTORY, .slot_count = count + 2});
    trial_describe(t, "%u rows of %u logits", count, vocab_size);
    sampler_scene scene = {.count = count, .raw = expected_zeros(t, count, vocab_size)};
    scene.rows = trial_alloc(t, count, sizeof *scene.rows);
    scene.logits = test_logits_create(t);
    scene.embedding = create_embedding(t, "embedding of the slots' tokens");
    scene.samples = trial_transfer(t, count * sizeof *scene.samples);
    const uint32_t *slots = trial_permutation(t, t->shape.slot_count);
    for (uint32_t i = 0; i < count; i++) {
        sampled_row *row = &scene.rows[i];
        row->sampling = (tenon_sampling){.size = sizeof(tenon_sampling),
                                         .scored_token = TENON_NO_TOKEN,
                                         .slot = slots[i],
                                         .repetition_penalty = 1,
                                         .top_p = 1};
        row->history.seen = trial_alloc(t, vocab_size, sizeof(bool));
        row->history.generated = trial_alloc(t, vocab_size, sizeof(uint32_t));
        sampled_row_draw_logits(t, row, expected_row(&scene.raw, TRACK_EXACT, i));
    }
    return scene;
}

static const tenon_sampling *lend_sampling(trial *t, tenon_sampling sampling)
{
    const uint32_t words = divide_up(t->shape.vocab_size, 32), biases = sampling.bias_count;
    sampling.allowed = trial_lend(t, sampling.allowed, words, sizeof(uint32_t));
    sampling.bias_tokens = trial_lend(t, sampling.bias_tokens, biases, sizeof(int32_t));
    sampling.bias_values = trial_lend(t, sampling.bias_values, biases, sizeof(float));
    return trial_lend(t, &sampling, 1, sizeof sampling);
}

static void describe_row(trial *t, uint32_t index, const tenon_sampling *s)
{
    (void)snprintf(t->step, sizeof t->step,
                   "row %u: scored %d, %s, %u biases, repetition %g, frequency %g, presence %g, "
                   "temperature %g, min_p %g, top_k %u, top_p %g, random %.8f, %u top logprobs",
                   index, s->scored_token, s->allowed ? "masked" : "no mask", s->bias_count,
                   s->repetition_penalty, s->frequency_penalty, s->presence_penalty, s->temperature,
                   s->min_p, s->top_k, s->top_p, s->random, s->top_logprob_count);
}

static void check_slots(trial *t, const sampler_scene *scene)
{
    test_sequence *decodes = trial_alloc(t, scene->count, sizeof *decodes);
    for (uint32_t i = 0; i < scene->count; i++)
        decodes[i] = (test_sequence){1, 2};
    test_batch *batch = test_batch_create(t, decodes, scene->count);
    for (uint32_t i = 0; i < scene->count; i++)
        batch->tokens[i] = TENON_TOKEN_FROM_SLOT(scene->rows[i].sampling.slot);
    run_embedding(t, &scene->embedding, batch);
    for (uint32_t i = 0; i < scene->count; i++)
        batch->tokens[i] = scene->rows[i].last_token;
    check_embedding(t, &scene->embedding, batch);
}

static void check_round(trial *t, const sampler_scene *scene)
{
    const tenon_sampling **rows = trial_alloc(t, scene->count, sizeof(const tenon_sampling *));
    for (uint32_t i = 0; i < scene->count; i++) {
        const float edge = trial_one_in(t, 2) ? 0 : 1 - 0x1p-24F;
        scene->rows[i].sampling.random = trial_one_in(t, 8) ? edge : random_unit(&t->random);
        rows[i] = lend_sampling(t, scene->rows[i].sampling);
    }
    const size_t bytes = scene->count * sizeof *scene->samples;
    memset(scene->samples, 0x7F, bytes);
    test_activation_load(t, scene->logits, &scene->raw, scene->count);
    const tenon_sample_args args = {
        .size = sizeof args,
        .count = scene->count,
        .logits = scene->logits->handle,
        .rows = rows,
        .samples = scene->samples,
    };
    TRIAL_CALL(t, token, sample, &args);
    trial_reclaim(t);
    trial_wait(t);
    trial_check_guards(t, "token.sample", scene->samples, bytes);

    for (uint32_t i = 0; i < scene->count; i++) {
        sampled_row *row = &scene->rows[i];
        const int32_t token = scene->samples[i].token;
        describe_row(t, i, &row->sampling);
        sampler_judge(t, expected_row(&scene->raw, TRACK_EXACT, i), &row->sampling, &row->history,
                      &scene->samples[i]);
        if (row->sampling.scored_token != TENON_NO_TOKEN)
            continue;
        row->last_token = token == TENON_NO_TOKEN ? 0 : token;
        if (token != TENON_NO_TOKEN && sampled_row_has_penalties(row))
            sampled_row_remember(row, token, true);
    }
    check_slots(t, scene);
}

static void greedy(trial *t)
{
    static const uint32_t sizes[] = {5, 1003, 4096, 50257};
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++) {
        const sampler_scene scene = create_scene(t, sizes[i], sizes[i] < 2000 ? 40 : 3);
        check_round(t, &scene);
    }
}

static void check_every_field(trial *t, uint32_t vocab_size, uint32_t count, uint32_t rounds)
{
    static const uint32_t top_counts[] = {0, 0, 1, 5, TENON_MAX_TOP_LOGPROBS};
    const sampler_scene scene = create_scene(t, vocab_size, count);
    for (uint32_t i = 0; i < count; i++) {
        sampled_row *row = &scene.rows[i];
        if (trial_one_in(t, 4))
            sampled_row_draw_mask(t, row);
        if (trial_one_in(t, 3))
            sampled_row_draw_biases(t, row);
        if (trial_one_in(t, 2))
            sampled_row_draw_penalties(t, row);
        if (!trial_one_in(t, 4))
            sampled_row_draw_filters(t, row);
        row->sampling.top_logprob_count = TRIAL_PICK(t, top_counts);
    }
    for (uint32_t round = 0; round < rounds; round++) {
        for (uint32_t i = 0; i < count; i++) {
            sampled_row *row = &scene.rows[i];
            if (sampled_row_has_penalties(row) && (round == 0 || trial_one_in(t, 4)))
                sampled_row_draw_history(t, row);
            const bool scores = round > 0 && trial_one_in(t, 6);
            row->sampling.scored_token = scores ? sampled_row_token(t, row) : TENON_NO_TOKEN;
        }
        if (round > 0)
            check_slots(t, &scene); /* a new history leaves the last token alone */
        check_round(t, &scene);
    }
}

static void every_field(trial *t)
{
    check_every_field(t, 7, 24, 3);
    check_every_field(t, 259, t->quick ? 40 : 300, 4);
    check_every_field(t, 5003, t->quick ? 8 : 40, 3);
}

static void large_vocabulary(trial *t)
{
    check_every_field(t, t->quick ? 32003 : 151937, t->quick ? 3 : 8, 2);
}

/* Every other row cannot give a token, which must not disturb its neighbours. */
static void no_token(trial *t)
{
    static const double spoilers[] = {NAN, INFINITY, -INFINITY};
    const uint32_t vocab_size = 1003;
    const sampler_scene scene = create_scene(t, vocab_size, 32);
    check_round(t, &scene);
    for (uint32_t i = 0; i < scene.count; i++) {
        sampled_row *row = &scene.rows[i];
        if (trial_one_in(t, 2))
            sampled_row_draw_filters(t, row);
        row->sampling.top_logprob_count = trial_between(t, 0, 2);
        if (i % 8 == 1) {
            /* Nothing is allowed but tokens that do not exist, and perhaps one that is banned. */
            static const int32_t banned_token = 5;
            static const float ban = -INFINITY;
            uint32_t *allowed = trial_alloc(t, divide_up(vocab_size, 32), sizeof *allowed);
            allowed[vocab_size / 32] = UINT32_MAX << vocab_size % 32;
            allowed[0] = i % 16 == 1 ? 1U << banned_token : 0;
            row->sampling.allowed = allowed;
            row->sampling.bias_count = 1;
            row->sampling.bias_tokens = &banned_token;
            row->sampling.bias_values = &ban;
        } else if (i % 2) {
            expected_row(&scene.raw, TRACK_EXACT, i)[sampled_row_token(t, row)] =
                spoilers[i % ARRAY_LENGTH(spoilers)];
        }
    }
    check_round(t, &scene);
}

/* Steps are queued far ahead of the device, each embedding the token sampled in the one before. */
static void in_flight(trial *t)
{
    enum {
        STEPS = 24
    };
    const sampler_scene scene = create_scene(t, 1003, STEPS);
    test_activation *logits[STEPS];
    test_embedding embeddings[STEPS];
    test_batch *batches[STEPS];
    for (uint32_t i = 0; i < STEPS; i++) {
        const expected row = expected_rows(&scene.raw, i, 1);
        logits[i] = test_logits_create(t);
        test_activation_load(t, logits[i], &row, 1);
        embeddings[i] = scene.embedding;
        embeddings[i].output = test_activation_create(t, "embedding", t->shape.hidden_size);
        const test_sequence sequences[] = {{1, i + 1}, {i % 5 + 1, 9}};
        batches[i] = test_batch_create(t, sequences, ARRAY_LENGTH(sequences));
        scene.rows[i].sampling.slot = i % 2;
        sampled_row_draw_mask(t, &scene.rows[i]);
    }
    for (uint32_t i = 0; i < STEPS; i++) {
        const tenon_sampling *sampling = lend_sampling(t, scene.rows[i].sampling);
        const tenon_sample_args args = {
            .size = sizeof args,
            .count = 1,
            .logits = logits[i]->handle,
            .rows = &sampling,
            .samples = &scene.samples[i],
        };
        TRIAL_CALL(t, token, sample, &args);
        batches[i]->tokens[0] = TENON_TOKEN_FROM_SLOT(i % 2);
        run_embedding(t, &embeddings[i], batches[i]);
    }
    trial_wait(t);
    for (uint32_t i = 0; i < STEPS; i++) {
        (void)snprintf(t->step, sizeof t->step, "step %u of %d queued at once", i, STEPS);

        sampler_judge(t, expected_row(&scene.raw, TRACK_EXACT, i), &scene.rows[i].sampling,
                      &scene.rows[i].history, &scene.samples[i]);
        batches[i]->tokens[0] = scene.samples[i].token;
        check_embedding(t, &embeddings[i], batches[i]);
    }
}

const conform_case token_cases[] = {
    CONFORM_CASE("embed.rows", embed, SPREAD_DTYPES, SPREAD_DTYPES),
    CONFORM_CASE("embed.positions", embed, SPREAD_DTYPES, SPREAD_DTYPES,
                 .features = TENON_FEATURE_LEARNED_POSITIONS),
    CONFORM_CASE("sample.greedy", greedy, SPREAD_ONCE, SPREAD_ONCE),
    CONFORM_CASE("sample.every_field", every_field, SPREAD_DTYPES, SPREAD_ONCE),
    CONFORM_CASE("sample.large_vocabulary", large_vocabulary, SPREAD_ONCE, SPREAD_ONCE),
    CONFORM_CASE("sample.no_token", no_token, SPREAD_ONCE, SPREAD_ONCE),
    CONFORM_CASE("sample.in_flight", in_flight, SPREAD_ONCE, SPREAD_ONCE),
    CONFORM_CASE("ranks.in_flight", in_flight, SPREAD_ONCE, SPREAD_ONCE,
                 .features = TENON_FEATURE_RANKS),
    {0},
};
