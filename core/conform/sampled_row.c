#include "conform/sampled_row.h"

#include <math.h>
#include <string.h>

static double on_grid(double value, double step)
{
    return rint(value / step) * step;
}

int32_t sampled_row_token(trial *t, const sampled_row *row)
{
    return trial_one_in(t, 4) ? (int32_t)random_below(&t->random, t->shape.vocab_size)
                              : TRIAL_PICK(t, row->favourites);
}

void sampled_row_draw_logits(trial *t, sampled_row *row, double *logits)
{
    static const double steps[] = {0x1p-14, 0x1p-14, 0.5}; /* the coarse one makes ties */
    static const double offsets[] = {0, 0, -20, -6, 95};
    const uint32_t count = t->shape.vocab_size;
    const double step = TRIAL_PICK(t, steps), offset = TRIAL_PICK(t, offsets);
    const double lead = trial_one_in(t, 4) ? 2 : log(count);
    for (uint32_t token = 0; token < count; token++)
        logits[token] = on_grid(offset + 1.5 * trial_normal(t), step);
    for (size_t i = 0; i < SAMPLED_ROW_FAVOURITES; i++) {
        const uint32_t token = i == 0 ? count - 1 : i == 1 ? 0 : random_below(&t->random, count);
        row->favourites[i] = (int32_t)token;
        logits[token] = on_grid(offset + lead + trial_normal(t), step);
    }
}

void sampled_row_draw_mask(trial *t, sampled_row *row)
{
    const uint32_t words = divide_up(t->shape.vocab_size, 32);
    uint32_t *allowed = trial_alloc(t, words, sizeof *allowed);
    for (uint32_t i = 0; i < words; i++)
        allowed[i] = (uint32_t)random_next(&t->random);
    row->sampling.allowed = allowed;
}

void sampled_row_draw_biases(trial *t, sampled_row *row)
{
    const uint32_t tries = trial_one_in(t, 4) ? 4 * TENON_MAX_LOGIT_BIASES : 6;
    bool *taken = trial_alloc(t, t->shape.vocab_size, sizeof *taken);
    int32_t *tokens = trial_alloc(t, TENON_MAX_LOGIT_BIASES, sizeof *tokens);
    float *values = trial_alloc(t, TENON_MAX_LOGIT_BIASES, sizeof *values);
    uint32_t count = 0;
    for (uint32_t i = 0; i < tries && count < TENON_MAX_LOGIT_BIASES; i++) {
        const int32_t token = sampled_row_token(t, row);
        if (taken[token])
            continue;
        taken[token] = true;
        tokens[count] = token;
        values[count++] =
            trial_one_in(t, 5) ? -INFINITY : (float)on_grid(2 * trial_normal(t), 0.25);
    }
    row->sampling.bias_count = count;
    row->sampling.bias_tokens = tokens;
    row->sampling.bias_values = values;
}

void sampled_row_draw_penalties(trial *t, sampled_row *row)
{
    static const float repetition[] = {1, 2, 0.5F}, frequency[] = {0, 0.015625F, 0.5F, -0.03125F};
    static const float presence[] = {0, 1.5F, -1};
    row->sampling.repetition_penalty = TRIAL_PICK(t, repetition);
    row->sampling.frequency_penalty = TRIAL_PICK(t, frequency);
    row->sampling.presence_penalty = TRIAL_PICK(t, presence);
}

void sampled_row_draw_filters(trial *t, sampled_row *row)
{
    static const float temperatures[] = {1, 1, 0.7F, 1.9F, 0.05F};
    static const float min_ps[] = {0.001F, 0.05F, 0.3F, 1}, top_ps[] = {1e-6F, 0.3F, 0.8F, 0.97F};
    static const uint32_t top_ks[] = {1, 2, 5, 9, 50, 900, 1000000};
    row->sampling.temperature = TRIAL_PICK(t, temperatures);
    row->sampling.min_p = trial_one_in(t, 3) ? TRIAL_PICK(t, min_ps) : 0;
    row->sampling.top_k = trial_one_in(t, 2) ? TRIAL_PICK(t, top_ks) : 0;
    row->sampling.top_p = trial_one_in(t, 2) ? TRIAL_PICK(t, top_ps) : 1;
}

bool sampled_row_has_penalties(const sampled_row *row)
{
    return row->sampling.repetition_penalty != 1 || row->sampling.frequency_penalty != 0 ||
           row->sampling.presence_penalty != 0;
}

void sampled_row_remember(sampled_row *row, int32_t token, bool generated)
{
    row->history.seen[token] = true;
    row->history.generated[token] += generated;
}

/* Sometimes with one token more often than a byte can count. */
void sampled_row_draw_history(trial *t, sampled_row *row)
{
    const uint32_t prompt_count = trial_between(t, 1, 8), varied = trial_between(t, 0, 8);
    const uint32_t generated_count = varied + (trial_one_in(t, 4) ? 258 : 0);
    int32_t tokens[SAMPLED_ROW_MAX_HISTORY];
    memset(row->history.seen, 0, t->shape.vocab_size * sizeof(bool));
    memset(row->history.generated, 0, t->shape.vocab_size * sizeof(uint32_t));
    for (uint32_t i = 0; i < prompt_count + generated_count; i++) {
        tokens[i] = i < prompt_count + varied ? sampled_row_token(t, row) : row->favourites[2];
        sampled_row_remember(row, tokens[i], i >= prompt_count);
    }
    const tenon_history history = {
        .size = sizeof history,
        .slot = row->sampling.slot,
        .tokens = trial_lend(t, tokens, prompt_count + generated_count, sizeof *tokens),
        .prompt_count = prompt_count,
        .generated_count = generated_count,
    };
    TRIAL_CALL(t, token, set_history, &history);
    trial_reclaim(t);
}
