/* tenon_sampling, field by field. A block takes one row at a time. */
#pragma once

#include "search.h"

/* The log of the sum of exponentials, relative to the peak; NaN if any logit is not finite. */
DEVICE float log_total(const logit_row &row, float peak)
{
    float total = 0;
    row.each([&](uint32_t, float logit) {
        total += power_of_two((logit - peak) * LOG2_E) + (logit - logit);
    });
    return binary_log(block_sum<SAMPLE_THREADS / WAVE_LANES>(total)) / LOG2_E;
}

DEVICE void adjust(const logit_row &raw, const tenon_sampling &s, const uint16_t *history,
                   float *adjusted)
{
    raw.each([&](uint32_t token, float logit) {
        const bool is_barred = s.allowed && !(s.allowed[token / 32] & 1U << token % 32);
        adjusted[token] = is_barred ? -INFINITE : logit;
    });
    block_barrier();
    for (uint32_t i = thread_index(); i < s.bias_count; i += SAMPLE_THREADS)
        adjusted[s.bias_tokens[i]] += s.bias_values[i];
    block_barrier();
    if (!history)
        return;
    logit_row{adjusted, raw.count}.each([&](uint32_t token, float logit) {
        if (history[token] == 0)
            return;
        const uint32_t generated = history[token] & (HISTORY_IN_PROMPT - 1);
        logit = logit > 0 ? logit / s.repetition_penalty : logit * s.repetition_penalty;
        adjusted[token] =
            generated ? logit - (generated * s.frequency_penalty + s.presence_penalty) : logit;
    });
}

DEVICE uint32_t draw(const logit_row &row, const tenon_sampling &s, float peak)
{
    LDS(histogram, bins);
    const auto by_logit = [](uint32_t, float logit) { return descending(logit); };
    const auto likelihood = [&](float logit) {
        return logit == peak ? 1 : power_of_two((logit - peak) / s.temperature * LOG2_E);
    };
    uint32_t last_kept = descending(-__FLT_MAX__);
    const auto is_kept = [&](float logit) {
        return descending(logit) <= last_kept && likelihood(logit) >= s.min_p;
    };
    const auto mass = [&](float logit) -> uint64_t {
        return is_kept(logit) ? likelihood(logit) * 0x1p40F : 0;
    };

    if (s.top_k != 0 && s.top_k < row.count)
        last_kept =
            find_crossing(bins, row, 32, by_logit, is_kept, [&](uint64_t) { return s.top_k - 1; });
    if (s.top_p < 1)
        last_kept = find_crossing(bins, row, 32, by_logit, mass, [&](uint64_t total) {
            return greater(__builtin_ceil(double{s.top_p} * total), 1.0) - 1;
        });
    return find_crossing(
        bins, row, 32 - __builtin_clz(row.count), [](uint32_t token, float) { return token; }, mass,
        [&](uint64_t total) { return double{s.random} * total; });
}

DEVICE int32_t pick(const sample_params &p, const tenon_sampling &s, logit_row row, uint32_t best,
                    const uint16_t *history)
{
    if (s.allowed || s.bias_count || history) {
        float *adjusted = p.adjusted + uint64_t{block_x()} * p.stride;
        adjust(row, s, history, adjusted);
        row.logits = adjusted;
        best = find_best(row);
    }
    if (row.logits[best] == -INFINITE)
        return TENON_NO_TOKEN;
    return s.temperature == 0 ? best : draw(row, s, row.logits[best]);
}

DEVICE void sample_row(const sample_params &p, const tenon_sampling &s, const logit_row &row,
                       tenon_sample &result)
{
    const uint64_t best = find_best(row);
    const float peak = row.logits[static_cast<uint32_t>(best)], offset = log_total(row, peak);
    const bool is_finite = offset == offset;
    const auto logprob = [&](int32_t token) {
        return token == TENON_NO_TOKEN ? -INFINITE : row.logits[token] - peak - offset;
    };

    uint64_t next = is_finite ? best : UINT64_MAX; /* whose low half is TENON_NO_TOKEN */
    for (uint32_t i = 0; i < s.top_logprob_count; i++) {
        if (i > 0 && next != UINT64_MAX)
            next = find_best(row, next + 1);
        if (thread_index() == 0) {
            result.top_tokens[i] = next;
            result.top_logprobs[i] = logprob(next);
        }
    }

    const bool is_scored = s.scored_token != TENON_NO_TOKEN;
    const bool is_neutral =
        s.repetition_penalty == 1 && s.frequency_penalty == 0 && s.presence_penalty == 0;
    uint16_t *history =
        is_scored || is_neutral ? nullptr : p.histories + uint64_t{s.slot} * p.vocab_size;
    const int32_t token = !is_finite  ? TENON_NO_TOKEN
                          : is_scored ? s.scored_token
                                      : pick(p, s, row, best, history);
    if (thread_index() != 0)
        return;
    result.token = token;
    result.logprob = logprob(token);
    if (!is_scored)
        p.last_tokens[s.slot] = token == TENON_NO_TOKEN ? 0 : token;
    if (history && token != TENON_NO_TOKEN)
        history[token] += (history[token] & (HISTORY_IN_PROMPT - 1)) < HISTORY_IN_PROMPT - 1;
}

KERNEL(sample, SAMPLE_THREADS, sample_params)
{
    const uint32_t blocks = __builtin_amdgcn_grid_size_x() / SAMPLE_THREADS;
    for (uint32_t i = block_x(); i < p.count; i += blocks)
        sample_row(p, p.rows[i], {p.logits + uint64_t{i} * p.stride, p.vocab_size}, p.samples[i]);
}
