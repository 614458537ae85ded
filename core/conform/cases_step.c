/* Whole forward passes, in which a plugin may defer and fuse, run eagerly and from graphs. */
#include "conform/cases.h"

#include "conform/model.h"

#include <string.h>

enum {
    MOST_SEQUENCES = 9,
    MOST_ROWS_STEP = 2, /* comes first where errors are pooled */
};

typedef enum output_choice {
    LAST_ROWS,
    ALL_ROWS,
    NO_ROWS,
} output_choice;

typedef struct step_spec {
    test_sequence sequences[MOST_SEQUENCES + 1]; /* ends with an empty one */
    output_choice outputs;
} step_spec;

/* Small, the largest, and small again with other lengths. Three decodes may share a graph with
 * four, so that its padding runs where a real row was captured, and the reverse. */
static const step_spec steps[] = {
    {{{1, 5}, {1, 33}, {1, 16}}, LAST_ROWS},
    {{{1, 70}, {1, 1}, {1, 18}, {1, 49}}, LAST_ROWS},
    {{{1, 40}, {21, 21}, {1, 2}, {9, 75}, {1, 17}}, ALL_ROWS},
    {{{1, 9}, {1, 2}, {1, 65}, {1, 3}, {1, 30}, {1, 1}, {1, 12}, {1, 48}, {1, 7}}, LAST_ROWS},
    {{{1, 600}, {1, 2}, {1, 130}}, LAST_ROWS},
    {{{1, 290}}, LAST_ROWS},
    {{{6, 20}, {1, 34}}, LAST_ROWS},
    {{{5, 5}}, NO_ROWS},
};

static uint32_t sequence_count(const step_spec *step)
{
    uint32_t count = 0;
    while (step->sequences[count].rows)
        count++;
    return count;
}

static test_model *create_model(trial *t)
{
    const bool awkward = trial_one_in(t, 3);
    trial_scene scene = {
        .hidden_size = awkward ? 75 : 128,
        .ffn_size = awkward ? 101 : 192,
        .vocab_size = awkward ? 515 : 512,
        .query_heads = trial_one_in(t, 2) ? 4 : 6,
        .kv_heads = 2,
        .rope_scale = 1.14F,
        .unrotated = trial_has_feature(t, TENON_FEATURE_LEARNED_POSITIONS),
        .window = trial_has_feature(t, TENON_FEATURE_SLIDING_WINDOW) ? 19 : 0,
    };
    if (t->rank_count) {
        scene.query_heads = t->rank_count * trial_between(t, 1, 3);
        scene.kv_heads = t->rank_count / (t->rank_count % 2 ? 1 : trial_between(t, 1, 2));
        scene.ffn_size += 16 * t->rank_count;
    }
    if (trial_has_feature(t, TENON_FEATURE_ROUTED_FFN)) {
        /* Every row takes every expert, since a chain could not be kept clear of near-ties. */
        scene.expert_count = scene.experts_per_row = 3;
        scene.expert_ffn_size = scene.ffn_size / 2;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++)
        test_sequences_fit(&scene, steps[i].sequences, sequence_count(&steps[i]));
    test_scene_leave_room(t, &scene);
    trial_reserve(t, scene);

    uint32_t blocks = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++)
        blocks =
            larger(blocks, test_sequences_blocks(t, steps[i].sequences, sequence_count(&steps[i])));
    return test_model_create(t, blocks);
}

/* Each call gives new tokens, blocks and history. */
static test_batch *prepare(trial *t, const test_model *model, const step_spec *step)
{
    test_batch *batch = test_batch_create(t, step->sequences, sequence_count(step));
    if (step->outputs != LAST_ROWS)
        batch->output_count = step->outputs == ALL_ROWS ? batch->rows : 0;
    for (uint32_t row = 0; step->outputs == ALL_ROWS && row < batch->rows; row++)
        batch->output_rows[row] = row;
    test_model_prepare(t, model, batch);
    return batch;
}

static void run_eagerly(trial *t, const test_model *model, const step_spec *step)
{
    const test_batch *batch = prepare(t, model, step);
    test_model_queue(t, model);
    test_model_check(t, model, batch);
}

static void chain(trial *t)
{
    const test_model *model = create_model(t);
    if (model->logit_error_pool)
        run_eagerly(t, model, &steps[MOST_ROWS_STEP]);
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++)
        run_eagerly(t, model, &steps[i]);
}

typedef struct graph_set {
    size_t count;
    uint64_t keys[ARRAY_LENGTH(steps)];
    tenon_graph *graphs[ARRAY_LENGTH(steps)];
} graph_set;

static tenon_graph *find_graph(const graph_set *set, uint64_t key)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->keys[i] == key)
            return set->graphs[i];
    return NULL;
}

static void capture_if_new(trial *t, const test_model *model, const step_spec *step, graph_set *set)
{
    const uint64_t key = prepare(t, model, step)->plan.graph_key;
    if (!key || find_graph(set, key)) {
        trial_end_step(t);
        return;
    }
    trial_capture_begin(t);
    test_model_queue(t, model);
    set->keys[set->count] = key;
    set->graphs[set->count++] = trial_capture_end(t);

    /* Capturing runs nothing. */
    test_activation_fetch(t, model->residual, 0);
    test_cache_fetch(t, model->cache);
    test_cache_check_rest(t, model->cache);
}

/* Captures everything before anything has run. Then eager steps of other shapes scribble over the
 * workspace between replays, and both are held to the same reference. */
static void replay(trial *t)
{
    if (!t->backend->graph)
        trial_skip(t, "the plugin has no graphs");
    const test_model *model = create_model(t);
    graph_set set = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++)
        capture_if_new(t, model, &steps[i], &set);

    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++) {
        if (i % 4 == 0)
            run_eagerly(t, model, &steps[i + MOST_ROWS_STEP]);
        const test_batch *batch = prepare(t, model, &steps[i]);
        tenon_graph *graph = find_graph(&set, batch->plan.graph_key);
        if (!graph && batch->rows == batch->sequence_count)
            trial_fail(t, "the plugin has graphs, but gives a decode step no key, or a new one");
        if (!graph) {
            trial_end_step(t);
            continue;
        }
        trial_replay(t, graph);
        const size_t used = strlen(t->step);
        (void)snprintf(t->step + used, sizeof t->step - used, ", replayed");
        test_model_check(t, model, batch);
    }
}

#define LAYER_FEATURES (TENON_FEATURE_SLIDING_WINDOW | TENON_FEATURE_HEAD_NORM)
#define QWEN2_MOE_FEATURES (TENON_FEATURE_ROUTED_FFN | TENON_FEATURE_SHARED_EXPERT)
#define GPT2_FEATURES                                                                              \
    (TENON_FEATURE_LAYER_NORM | TENON_FEATURE_LEARNED_POSITIONS | TENON_FEATURE_UNGATED_FFN)

const conform_case step_cases[] = {
    CONFORM_CASE("chain.plain", chain, SPREAD_PAIRS, SPREAD_EACH),
    CONFORM_CASE("chain.window_and_head_norm", chain, SPREAD_EACH, SPREAD_DTYPES,
                 .features = LAYER_FEATURES),
    CONFORM_CASE("chain.fp8_weights", chain, SPREAD_EACH, SPREAD_ONCE,
                 .features = TENON_FEATURE_FP8_WEIGHTS),
    CONFORM_CASE("chain.integer_weights", chain, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = TENON_FEATURE_INTEGER_WEIGHTS),
    CONFORM_CASE("chain.routed", chain, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = TENON_FEATURE_ROUTED_FFN),
    CONFORM_CASE("chain.shared_expert", chain, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = QWEN2_MOE_FEATURES),
    CONFORM_CASE("chain.gpt2", chain, SPREAD_DTYPES, SPREAD_ONCE, .features = GPT2_FEATURES),
    CONFORM_CASE("chain.key_offsets", chain, SPREAD_EACH, SPREAD_ONCE,
                 .features = TENON_FEATURE_KEY_OFFSETS),
    CONFORM_CASE("graph.plain", replay, SPREAD_PAIRS, SPREAD_ONCE),
    CONFORM_CASE("graph.window_and_head_norm", replay, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = LAYER_FEATURES),
    CONFORM_CASE("graph.fp8_weights", replay, SPREAD_EACH, SPREAD_ONCE,
                 .features = TENON_FEATURE_FP8_WEIGHTS),
    CONFORM_CASE("graph.integer_weights", replay, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = TENON_FEATURE_INTEGER_WEIGHTS),
    CONFORM_CASE("graph.routed", replay, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = TENON_FEATURE_ROUTED_FFN),
    CONFORM_CASE("graph.shared_expert", replay, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = QWEN2_MOE_FEATURES),
    CONFORM_CASE("graph.gpt2", replay, SPREAD_DTYPES, SPREAD_ONCE, .features = GPT2_FEATURES),
    CONFORM_CASE("graph.key_offsets", replay, SPREAD_EACH, SPREAD_ONCE,
                 .features = TENON_FEATURE_KEY_OFFSETS),
    CONFORM_CASE("ranks.chain", chain, SPREAD_DTYPES, SPREAD_DTYPES,
                 .features = TENON_FEATURE_RANKS),
    CONFORM_CASE("ranks.graph", replay, SPREAD_DTYPES, SPREAD_ONCE,
                 .features = TENON_FEATURE_RANKS),
    CONFORM_CASE("ranks.integer_experts", chain, SPREAD_ONCE, SPREAD_ONCE,
                 .features =
                     TENON_FEATURE_RANKS | TENON_FEATURE_INTEGER_WEIGHTS | QWEN2_MOE_FEATURES),
    CONFORM_CASE("ranks.gpt2", chain, SPREAD_ONCE, SPREAD_ONCE,
                 .features = TENON_FEATURE_RANKS | TENON_FEATURE_KEY_OFFSETS | GPT2_FEATURES),
    {0},
};
