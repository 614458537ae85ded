/* From tokens to rows, and from logits back to tokens. */
#include "example.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static tenon_status embed(tenon_device *device, const tenon_embed_args *args, tenon_error *error)
{
    (void)error;
    const size_t width = args->output->width;
    for (size_t row = 0; row < device->row_count; row++)
        memcpy(args->output->values + row * width,
               weight_row(args->table, (size_t)device->work.rows[row].token),
               width * sizeof(float));
    return TENON_OK;
}

/* ---- Histories ---- */

static token_history *history_of(const tenon_device *device, uint32_t slot)
{
    return device->work.histories + slot * device->vocab_size;
}

static void remember(token_history *history, int32_t token, bool is_generated)
{
    history[token].is_seen = true;
    history[token].generated_count += is_generated;
}

static tenon_status set_history(tenon_device *device, const tenon_history *given,
                                tenon_error *error)
{
    (void)error;
    token_history *history = history_of(device, given->slot);
    memset(history, 0, device->vocab_size * sizeof *history);
    for (uint32_t i = 0; i < given->prompt_count + given->generated_count; i++)
        remember(history, given->tokens[i], i >= given->prompt_count);
    return TENON_OK;
}

static bool has_penalties(const tenon_sampling *rule)
{
    return rule->repetition_penalty != 1 || rule->frequency_penalty != 0 ||
           rule->presence_penalty != 0;
}

/* ---- Picking ---- */

/* The likeliest token after `previous`, in the order of likelihood and then of number. */
static int32_t next_best(const float *logits, size_t count, int32_t previous)
{
    const float ceiling = previous == TENON_NO_TOKEN ? INFINITY : logits[previous];
    int32_t best = TENON_NO_TOKEN;
    for (int32_t t = 0; t < (int32_t)count; t++) {
        const bool is_later = logits[t] < ceiling || (logits[t] == ceiling && t > previous);
        if (is_later && logits[t] > (best == TENON_NO_TOKEN ? -INFINITY : logits[best]))
            best = t;
    }
    return best;
}

static void adjust(const tenon_device *device, const tenon_sampling *rule, const float *raw)
{
    float *logits = device->work.adjusted;
    for (size_t t = 0; t < device->vocab_size; t++)
        logits[t] = !rule->allowed || rule->allowed[t / 32] >> t % 32 & 1 ? raw[t] : -INFINITY;
    for (size_t i = 0; i < rule->bias_count; i++)
        logits[rule->bias_tokens[i]] += rule->bias_values[i];

    const token_history *history = history_of(device, rule->slot);
    for (size_t t = 0; has_penalties(rule) && t < device->vocab_size; t++) {
        const float penalty = history[t].is_seen ? rule->repetition_penalty : 1;
        logits[t] = logits[t] > 0 ? logits[t] / penalty : logits[t] * penalty;
        if (history[t].generated_count)
            logits[t] -= rule->frequency_penalty * (float)history[t].generated_count +
                         rule->presence_penalty;
    }
}

static int descending(const void *left, const void *right)
{
    const float a = *(const float *)left, b = *(const float *)right;
    return (a < b) - (a > b);
}

static double likelihood(const tenon_sampling *rule, float logit, float best)
{
    return exp(((double)logit - best) / rule->temperature);
}

/* The lowest logit that min_p, top_k and top_p keep. */
static float find_cutoff(const tenon_device *device, const tenon_sampling *rule)
{
    const size_t count = device->vocab_size;
    float *sorted = memcpy(device->work.sorted, device->work.adjusted, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, descending);
    const float kth = sorted[rule->top_k && rule->top_k < count ? rule->top_k - 1 : count - 1];

    size_t kept = 0;
    double total = 0;
    while (kept < count && sorted[kept] >= kth &&
           likelihood(rule, sorted[kept], sorted[0]) >= rule->min_p)
        total += likelihood(rule, sorted[kept++], sorted[0]);

    size_t last = 0;
    for (double reached = 1; last + 1 < kept && reached < rule->top_p * total;)
        reached += likelihood(rule, sorted[++last], sorted[0]);
    return sorted[last];
}

static int32_t pick(const tenon_device *device, const tenon_sampling *rule, const float *raw)
{
    adjust(device, rule, raw);
    const float *logits = device->work.adjusted;
    const int32_t best = next_best(logits, device->vocab_size, TENON_NO_TOKEN);
    if (best == TENON_NO_TOKEN || rule->temperature == 0)
        return best;

    const float cutoff = find_cutoff(device, rule);
    double total = 0, reached = 0;
    for (size_t t = 0; t < device->vocab_size; t++)
        total += logits[t] >= cutoff ? likelihood(rule, logits[t], logits[best]) : 0;
    for (size_t t = 0; t < device->vocab_size; t++) {
        reached += logits[t] >= cutoff ? likelihood(rule, logits[t], logits[best]) : 0;
        if (reached > rule->random * total)
            return (int32_t)t;
    }
    return best;
}

/* ---- Sampling ---- */

/* log(sum(exp(raw))), or NaN if a logit is not finite. */
static double log_total_of(const float *raw, size_t count)
{
    double best = -INFINITY, total = 0;
    for (size_t t = 0; t < count; t++) {
        if (!isfinite(raw[t]))
            return NAN;
        best = fmax(best, raw[t]);
    }
    for (size_t t = 0; t < count; t++)
        total += exp(raw[t] - best);
    return best + log(total);
}

static float logprob_of(const float *raw, double log_total, int32_t token)
{
    return token == TENON_NO_TOKEN ? -INFINITY : (float)(raw[token] - log_total);
}

static void sample_row(const tenon_device *device, const tenon_sampling *rule, const float *raw,
                       tenon_sample *sample)
{
    const double log_total = log_total_of(raw, device->vocab_size);
    const bool picks = rule->scored_token == TENON_NO_TOKEN;
    int32_t token = TENON_NO_TOKEN;
    if (!isnan(log_total))
        token = picks ? pick(device, rule, raw) : rule->scored_token;
    sample->token = token;
    sample->logprob = logprob_of(raw, log_total, token);

    int32_t top = TENON_NO_TOKEN;
    for (size_t i = 0; i < rule->top_logprob_count; i++) {
        top = i < device->vocab_size ? next_best(raw, device->vocab_size, top) : TENON_NO_TOKEN;
        sample->top_tokens[i] = top;
        sample->top_logprobs[i] = logprob_of(raw, log_total, top);
    }

    if (picks)
        device->work.last_tokens[rule->slot] = token == TENON_NO_TOKEN ? 0 : token;
    if (picks && token != TENON_NO_TOKEN && has_penalties(rule))
        remember(history_of(device, rule->slot), token, true);
}

static tenon_status sample(tenon_device *device, const tenon_sample_args *args, tenon_error *error)
{
    (void)error;
    const tenon_activation *logits = args->logits;
    for (size_t i = 0; i < args->count; i++)
        sample_row(device, args->rows[i], logits->values + i * logits->width, &args->samples[i]);
    return TENON_OK;
}

const tenon_token_ops example_token_ops = {
    .size = sizeof example_token_ops,
    .embed = embed,
    .set_history = set_history,
    .sample = sample,
};
