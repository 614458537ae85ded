#include "conform/sampler.h"

#include <math.h>
#include <stdlib.h>

/* What is left of a row after the mask, the biases and the penalties. */
typedef struct candidates {
    uint32_t count;
    double *logits; /* by token; -INFINITY for one that is ruled out */
    double *sorted; /* largest first */
    double temperature;
} candidates;

static int descending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a < b) - (a > b);
}

/* The relative error of a float32 sum over the vocabulary, with its exponentials. */
static double sum_error(uint32_t count)
{
    return 0x1p-18 + 0x1p-22 * sqrt(count);
}

static double *adjust(trial *t, const double *raw, const tenon_sampling *sampling,
                      const test_history *history)
{
    const uint32_t count = t->shape.vocab_size;
    double *logits = trial_alloc(t, count, sizeof *logits);
    for (uint32_t token = 0; token < count; token++) {
        const bool allowed = !sampling->allowed || sampling->allowed[token / 32] >> token % 32 & 1;
        logits[token] = allowed ? raw[token] : -INFINITY;
    }
    for (uint32_t i = 0; i < sampling->bias_count; i++)
        logits[sampling->bias_tokens[i]] += sampling->bias_values[i];
    for (uint32_t token = 0; token < count; token++) {
        const double penalty = history->seen[token] ? sampling->repetition_penalty : 1;
        logits[token] = logits[token] > 0 ? logits[token] / penalty : logits[token] * penalty;
        if (history->generated[token])
            logits[token] -= (double)sampling->frequency_penalty * history->generated[token] +
                             sampling->presence_penalty;
    }
    return logits;
}

/* Relative to the best token. */
static double likelihood(const candidates *c, double logit)
{
    return exp((logit - c->sorted[0]) / c->temperature);
}

/* The lowest logit that the filters keep. A positive `slack` makes each more lenient. */
static double cutoff(const candidates *c, const tenon_sampling *sampling, double slack)
{
    const bool limited = sampling->top_k && sampling->top_k < c->count;
    const double kth = c->sorted[limited ? sampling->top_k - 1 : c->count - 1];
    const double least = fmin(sampling->min_p * (1 - slack), 1);
    uint32_t left = 0;
    double total = 0;
    while (left < c->count && c->sorted[left] >= kth && c->sorted[left] > -INFINITY &&
           likelihood(c, c->sorted[left]) >= least)
        total += likelihood(c, c->sorted[left++]);

    uint32_t last = 0;
    double reached = 1;
    while (last + 1 < left && reached < (sampling->top_p + slack) * total)
        reached += likelihood(c, c->sorted[++last]);
    return c->sorted[last];
}

/* The total likelihood of the tokens from `first` up to `end` that reach `lowest`. */
static double mass(const candidates *c, uint32_t first, uint32_t end, double lowest)
{
    double sum = 0;
    for (uint32_t token = first; token < end; token++)
        sum += c->logits[token] >= lowest ? likelihood(c, c->logits[token]) : 0;
    return sum;
}

static uint32_t exact_pick(const candidates *c, const tenon_sampling *sampling)
{
    const double lowest = cutoff(c, sampling, 0);
    double remaining = sampling->random * mass(c, 0, c->count, lowest);
    uint32_t token = 0;
    while (token + 1 < c->count && (remaining -= mass(c, token, token + 1, lowest)) >= 0)
        token++;
    return token;
}

static void judge_draw(trial *t, const candidates *c, const tenon_sampling *sampling,
                       uint32_t token)
{
    const double slack = sum_error(c->count) + 0x1p-22 * fabs(c->sorted[0]) / c->temperature;
    const double surely = cutoff(c, sampling, -slack), maybe = cutoff(c, sampling, slack);
    if (c->logits[token] < maybe)
        trial_fail(t, "picked token %u, whose logit %g is below the cutoff %g; wanted %u", token,
                   c->logits[token], maybe, exact_pick(c, sampling));

    /* The widest span of the running share that this token can own. */
    const double before = mass(c, 0, token, surely), through = mass(c, 0, token + 1, maybe);
    const double start = before / (before + mass(c, token, c->count, maybe));
    const double end = through / (through + mass(c, token + 1, c->count, surely));
    if (sampling->random < start - slack || sampling->random > end + slack)
        trial_fail(t, "picked token %u, which owns the draws from %.7f to %.7f; wanted %u", token,
                   start, end, exact_pick(c, sampling));
}

/* The likeliest token that comes after `previous` in the order of likelihood and then number. */
static int32_t next_best(const double *logits, uint32_t count, int32_t previous)
{
    const double ceiling = previous == TENON_NO_TOKEN ? INFINITY : logits[previous];
    int32_t best = TENON_NO_TOKEN;
    for (int32_t token = 0; token < (int32_t)count; token++) {
        const double logit = logits[token];
        const bool later = logit < ceiling || (logit == ceiling && token > previous);
        if (later && logit > (best == TENON_NO_TOKEN ? -INFINITY : logits[best]))
            best = token;
    }
    return best;
}

static void want_token(trial *t, int32_t got, int32_t wanted)
{
    if (got != wanted)
        trial_fail(t, "picked token %d, wanted %d", got, wanted);
}

static void judge_pick(trial *t, const double *raw, const tenon_sampling *sampling,
                       const test_history *history, int32_t token)
{
    candidates c = {.count = t->shape.vocab_size, .temperature = sampling->temperature};
    c.logits = adjust(t, raw, sampling, history);
    const int32_t best = next_best(c.logits, c.count, TENON_NO_TOKEN);
    if (best == TENON_NO_TOKEN || c.temperature == 0) {
        want_token(t, token, best);
        return;
    }
    c.sorted = trial_lend(t, c.logits, c.count, sizeof *c.sorted);
    qsort(c.sorted, c.count, sizeof *c.sorted, descending);
    if (token < 0 || (uint32_t)token >= c.count)
        want_token(t, token, (int32_t)exact_pick(&c, sampling));
    judge_draw(t, &c, sampling, (uint32_t)token);
}

static void judge_logprob(trial *t, const double *raw, double log_total, int32_t token, float got)
{
    const double wanted = raw[token] - log_total;
    const double allowed =
        sum_error(t->shape.vocab_size) + 0x1p-22 * (fabs(raw[token]) + fabs(log_total));
    if (!(fabs(got - wanted) <= allowed))
        trial_fail(t, "log-probability of token %d: got %.7g wanted %.7g +-%.2g", token, got,
                   wanted, allowed);
}

static void judge_logprobs(trial *t, const double *raw, uint32_t top_count,
                           const tenon_sample *sample)
{
    const uint32_t count = t->shape.vocab_size;
    const double largest = raw[next_best(raw, count, TENON_NO_TOKEN)];
    double total = 0;
    for (uint32_t token = 0; token < count; token++)
        total += exp(raw[token] - largest);
    const double log_total = largest + log(total);
    judge_logprob(t, raw, log_total, sample->token, sample->logprob);

    int32_t wanted = TENON_NO_TOKEN;
    for (uint32_t i = 0; i < top_count; i++) {
        wanted = i < count ? next_best(raw, count, wanted) : TENON_NO_TOKEN;
        if (sample->top_tokens[i] != wanted)
            trial_fail(t, "top token %u is %d, wanted %d", i, sample->top_tokens[i], wanted);
        if (wanted != TENON_NO_TOKEN)
            judge_logprob(t, raw, log_total, wanted, sample->top_logprobs[i]);
        else if (sample->top_logprobs[i] != -INFINITY)
            trial_fail(t, "top log-probability %u is %g, wanted -inf", i, sample->top_logprobs[i]);
    }
}

void sampler_judge(trial *t, const double *logits, const tenon_sampling *sampling,
                   const test_history *history, const tenon_sample *sample)
{
    bool finite = true;
    for (uint32_t token = 0; token < t->shape.vocab_size; token++)
        finite &= isfinite(logits[token]) != 0;

    if (!finite)
        want_token(t, sample->token, TENON_NO_TOKEN);
    else if (sampling->scored_token != TENON_NO_TOKEN)
        want_token(t, sample->token, sampling->scored_token);
    else
        judge_pick(t, logits, sampling, history, sample->token);
    if (sample->token != TENON_NO_TOKEN)
        judge_logprobs(t, logits, sampling->top_logprob_count, sample);
    else if (sample->logprob != -INFINITY)
        trial_fail(t, "log-probability beside TENON_NO_TOKEN: got %g wanted -inf", sample->logprob);
}
