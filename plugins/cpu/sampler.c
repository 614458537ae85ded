/* One task for each row of logits. Nothing is sorted: top-k and top-p each find the lowest logit
 * that they keep, a few of its bits at a time. */
#include "sampler.h"

#include "activation.h"
#include "number.h"

/* A history has a word for each token: how often it was generated, and this bit. */
#define IN_PROMPT (UINT32_C(1) << 31)

enum {
    DIGIT_BITS = 11,
    DIGIT_COUNT = 1 << DIGIT_BITS,
};

typedef struct candidate {
    uint32_t token;
    uint32_t rank; /* ordered as the logits are */
    float weight;
} candidate;

typedef struct thread_scratch {
    float *logits, *weights; /* [vocab_size] */
    candidate *candidates;   /* [vocab_size], in vocabulary order */
} thread_scratch;

struct sampler_workspace {
    int32_t *last_tokens; /* [slot_count] */
    uint32_t *histories;  /* [slot_count][vocab_size] */
    thread_scratch scratch[];
};

typedef struct sample_job {
    const tenon_device *device;
    const tenon_sample_args *args;
} sample_job;

sampler_workspace *sampler_reserve(tenon_device *device)
{
    const size_t vocab = device->shape.vocab_size, slots = device->shape.slot_count;
    sampler_workspace *work =
        device_take(device, 1, sizeof *work + device->thread_count * sizeof(thread_scratch));
    if (!work)
        return NULL;
    work->last_tokens = device_take(device, slots, sizeof *work->last_tokens);
    work->histories = device_take(device, slots, vocab * sizeof *work->histories);
    for (uint32_t thread = 0; thread < device->thread_count; thread++)
        work->scratch[thread] = (thread_scratch){
            .logits = device_take(device, vocab, sizeof(float)),
            .weights = device_take(device, vocab, sizeof(float)),
            .candidates = device_take(device, vocab, sizeof(candidate)),
        };
    return work;
}

static tenon_status check_slot(const tenon_device *device, uint32_t slot, tenon_error *error)
{
    if (slot >= device->shape.slot_count)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "slot %u is outside the %u reserved", slot,
                          device->shape.slot_count);
    return TENON_OK;
}

static tenon_status check_tokens(const tenon_device *device, const int32_t *tokens, size_t count,
                                 tenon_error *error)
{
    for (size_t i = 0; i < count; i++)
        if ((uint32_t)tokens[i] >= device->shape.vocab_size)
            return TENON_FAIL(error, TENON_ERROR_INVALID, "token %d is outside a vocabulary of %u",
                              tokens[i], device->shape.vocab_size);
    return TENON_OK;
}

static uint32_t *history_of(const tenon_device *device, size_t slot)
{
    return device->sampler->histories + slot * device->shape.vocab_size;
}

tenon_status sampler_last_token(const tenon_device *device, uint32_t slot, int32_t *token,
                                tenon_error *error)
{
    TENON_TRY(check_slot(device, slot, error));
    *token = device->sampler->last_tokens[slot];
    return TENON_OK;
}

void sampler_copy_last_tokens(const tenon_device *target, const tenon_device *source)
{
    memcpy(target->sampler->last_tokens, source->sampler->last_tokens,
           MIN(target->shape.slot_count, source->shape.slot_count) * sizeof(int32_t));
}

tenon_status sampler_set_history(tenon_device *device, const tenon_history *history,
                                 tenon_error *error)
{
    const size_t count = (size_t)history->prompt_count + history->generated_count;
    TENON_TRY(device_check_reserved(device, error));
    TENON_TRY(check_slot(device, history->slot, error));
    TENON_TRY(check_tokens(device, history->tokens, count, error));
    uint32_t *seen = history_of(device, history->slot);
    memset(seen, 0, device->shape.vocab_size * sizeof *seen);
    for (size_t i = 0; i < history->prompt_count; i++)
        seen[history->tokens[i]] = IN_PROMPT;
    for (size_t i = history->prompt_count; i < count; i++)
        seen[history->tokens[i]]++;
    return TENON_OK;
}

static bool all_finite(const float *values, size_t count)
{
    bool finite = true;
    for (size_t i = 0; i < count; i++)
        finite &= fabsf(values[i]) <= FLT_MAX;
    return finite;
}

/* Keeps the best in order, by insertion, which most tokens never reach. */
static void find_top_tokens(const float *logits, uint32_t vocab, uint32_t count, int32_t *top)
{
    for (uint32_t token = 0, filled = 0; count > 0 && token < vocab; token++) {
        if (filled == count && logits[token] <= logits[top[count - 1]])
            continue;
        uint32_t at = filled < count ? filled++ : count - 1;
        for (; at > 0 && logits[token] > logits[top[at - 1]]; at--)
            top[at] = top[at - 1];
        top[at] = (int32_t)token;
    }
}

static bool has_penalties(const tenon_sampling *rule)
{
    return rule->repetition_penalty != 1 || rule->frequency_penalty != 0 ||
           rule->presence_penalty != 0;
}

static void apply_penalties(const tenon_sampling *rule, const uint32_t *seen, float *logits,
                            size_t vocab)
{
    for (size_t token = 0; token < vocab; token++) {
        if (seen[token] == 0 || logits[token] == -INFINITY)
            continue;
        const uint32_t generated = seen[token] & ~IN_PROMPT;
        double logit = logits[token];
        logit = logit > 0 ? logit / rule->repetition_penalty : logit * rule->repetition_penalty;
        if (generated)
            logit -= (double)rule->frequency_penalty * generated + rule->presence_penalty;
        logits[token] = (float)fmax(fmin(logit, FLT_MAX), -FLT_MAX);
    }
}

static void adjust_logits(const tenon_device *device, const tenon_sampling *rule, float *logits)
{
    const size_t vocab = device->shape.vocab_size;
    for (size_t token = 0; rule->allowed && token < vocab; token++)
        if (!(rule->allowed[token / 32] >> (token % 32) & 1))
            logits[token] = -INFINITY;
    for (size_t i = 0; i < rule->bias_count; i++) {
        float *logit = &logits[rule->bias_tokens[i]];
        *logit = fminf(*logit + rule->bias_values[i], FLT_MAX);
    }
    if (has_penalties(rule))
        apply_penalties(rule, history_of(device, rule->slot), logits, vocab);
}

static uint32_t rank_of(float logit)
{
    const uint32_t bits = float_to_bits(logit + 0.0F); /* the two zeros are a tie */
    return bits >> 31 ? ~bits : bits | UINT32_C(1) << 31;
}

/* The highest rank at which the candidates from there up reach `goal`, in weight or in number. */
static uint32_t find_cutoff(const candidate *candidates, size_t count, bool by_weight, double goal)
{
    uint32_t cutoff = 0, known = 0;
    for (int shift = 2 * DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        double amounts[DIGIT_COUNT] = {0};
        for (size_t i = 0; i < count; i++)
            if ((candidates[i].rank & known) == cutoff)
                amounts[candidates[i].rank >> shift & (DIGIT_COUNT - 1)] +=
                    by_weight ? candidates[i].weight : 1;
        /* Stopping at the lowest digit in use guards against a goal missed by rounding. */
        uint32_t lowest = 0, digit = DIGIT_COUNT - 1;
        while (lowest < digit && amounts[lowest] == 0)
            lowest++;
        for (; digit > lowest && (amounts[digit] == 0 || amounts[digit] < goal); digit--)
            goal -= amounts[digit];
        cutoff |= digit << shift;
        known = UINT32_MAX << shift;
    }
    return cutoff;
}

static size_t keep_likeliest(candidate *candidates, size_t count, bool by_weight, double goal)
{
    const uint32_t cutoff = find_cutoff(candidates, count, by_weight, goal);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (candidates[i].rank >= cutoff)
            candidates[kept++] = candidates[i];
    return kept;
}

static double total_weight(const candidate *candidates, size_t count)
{
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += candidates[i].weight;
    return total;
}

static int32_t draw(const tenon_device *device, const tenon_sampling *rule,
                    const thread_scratch *scratch, float best)
{
    const uint32_t vocab = device->shape.vocab_size;
    const float sharpness = fminf(fmaxf(1 / rule->temperature, FLT_MIN), FLT_MAX);
    device->kernels->exponentiate(scratch->weights, scratch->logits, best, sharpness, vocab);

    candidate *candidates = scratch->candidates;
    size_t count = 0;
    for (uint32_t token = 0; token < vocab; token++) {
        const float weight = scratch->weights[token];
        if (weight > 0 && weight >= rule->min_p)
            candidates[count++] = (candidate){token, rank_of(scratch->logits[token]), weight};
    }
    if (count == 0)
        return TENON_NO_TOKEN;
    if (rule->top_k > 0 && rule->top_k < count)
        count = keep_likeliest(candidates, count, false, rule->top_k);
    if (rule->top_p < 1)
        count =
            keep_likeliest(candidates, count, true, rule->top_p * total_weight(candidates, count));

    const double goal = rule->random * total_weight(candidates, count);
    size_t picked = 0;
    for (double running = candidates[0].weight; running <= goal && picked + 1 < count;)
        running += candidates[++picked].weight;
    return (int32_t)candidates[picked].token;
}

static int32_t pick(const tenon_device *device, const tenon_sampling *rule,
                    const thread_scratch *scratch, const float *raw)
{
    const size_t vocab = device->shape.vocab_size;
    memcpy(scratch->logits, raw, vocab * sizeof(float));
    adjust_logits(device, rule, scratch->logits);
    const float best = device->kernels->maximum(scratch->logits, vocab);
    if (!isfinite(best))
        return TENON_NO_TOKEN;
    if (rule->temperature > 0)
        return draw(device, rule, scratch, best);
    int32_t token = 0;
    while (scratch->logits[token] != best)
        token++;
    return token;
}

static void sample_finite(const tenon_device *device, const tenon_sampling *rule,
                          const thread_scratch *scratch, const float *raw, tenon_sample *sample)
{
    const uint32_t vocab = device->shape.vocab_size;
    const float best = device->kernels->maximum(raw, vocab);
    const double log_total =
        log(device->kernels->exponentiate(scratch->weights, raw, best, 1, vocab));

    const uint32_t top_count = MIN(rule->top_logprob_count, vocab);
    find_top_tokens(raw, vocab, top_count, sample->top_tokens);
    for (size_t i = 0; i < top_count; i++)
        sample->top_logprobs[i] = (float)((double)raw[sample->top_tokens[i]] - best - log_total);

    sample->token = rule->scored_token == TENON_NO_TOKEN ? pick(device, rule, scratch, raw)
                                                         : rule->scored_token;
    if (sample->token != TENON_NO_TOKEN)
        sample->logprob = (float)((double)raw[sample->token] - best - log_total);
}

static void sample_task(const void *argument, uint32_t row, uint32_t thread)
{
    const sample_job *job = argument;
    const tenon_device *device = job->device;
    const tenon_sampling *rule = job->args->rows[row];
    const float *raw = activation_row(job->args->logits, row);
    tenon_sample *sample = &job->args->samples[row];

    sample->token = TENON_NO_TOKEN;
    sample->logprob = -INFINITY;
    for (size_t i = 0; i < TENON_MAX_TOP_LOGPROBS; i++) {
        sample->top_tokens[i] = TENON_NO_TOKEN;
        sample->top_logprobs[i] = -INFINITY;
    }
    if (all_finite(raw, device->shape.vocab_size))
        sample_finite(device, rule, &device->sampler->scratch[thread], raw, sample);

    if (rule->scored_token != TENON_NO_TOKEN)
        return;
    device->sampler->last_tokens[rule->slot] = MAX(sample->token, 0);
    if (sample->token != TENON_NO_TOKEN && has_penalties(rule))
        history_of(device, rule->slot)[sample->token]++;
}

static tenon_status check_rule(const tenon_device *device, const tenon_sampling *rule,
                               tenon_error *error)
{
    if (rule->top_logprob_count > TENON_MAX_TOP_LOGPROBS)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "%u top log-probabilities exceed the %d allowed", rule->top_logprob_count,
                          TENON_MAX_TOP_LOGPROBS);
    if (rule->scored_token != TENON_NO_TOKEN)
        return check_tokens(device, &rule->scored_token, 1, error);
    TENON_TRY(check_slot(device, rule->slot, error));
    return check_tokens(device, rule->bias_tokens, rule->bias_count, error);
}

tenon_status sampler_sample(tenon_device *device, const tenon_sample_args *args, tenon_error *error)
{
    TENON_TRY(device_check_reserved(device, error));
    TENON_TRY(
        activation_check(args->logits, "the logits", args->count, device->shape.vocab_size, error));
    for (size_t row = 0; row < args->count; row++)
        TENON_TRY(check_rule(device, args->rows[row], error));
    pool_run(device->pool, sample_task, &(sample_job){device, args}, args->count);
    return TENON_OK;
}
