/* Sampling as backend.h defines it. A block takes one row at a time; a plain greedy row is read
 * once. */
#pragma once

#include "select.cuh"

struct row_summary {
    uint64 best, own_best; /* ranks: the row's, and among this thread's tokens */
    float log_total;       /* of the exponentials, relative to the best; NaN unless all is finite */

    DEVICE float logprob(float logit) const
    {
        return logit - ranked_logit(best) - log_total;
    }
};

DEVICE row_summary summarize(const logit_row &row)
{
    float peak = -INFINITY, total = 0, poison = 0;
    uint32_t peak_token = 0;
    row.for_each([&](uint32_t token, float logit) {
        poison = fmaf(logit, 0, poison);
        const float smaller = fast_exp2(-fabsf(logit - peak) * LOG2_E);
        total = logit > peak ? fmaf(total, smaller, 1) : total + smaller;
        peak_token = logit > peak ? token : peak_token;
        peak = fmaxf(peak, logit);
    });
    row_summary summary;
    summary.own_best = total > 0 ? rank_of(peak, peak_token) : 0;
    summary.best = reduce_block(summary.own_best, larger{});
    const float share = total * expf(peak - ranked_logit(summary.best));
    summary.log_total = logf(reduce_block(share + poison, add{}));
    return summary;
}

DEVICE void report_top(const logit_row &row, const row_summary &summary, uint32_t count,
                       tenon_sample &sample)
{
    uint64 own = summary.own_best;
    for (uint32_t place = 0; place < count; place++) {
        const uint64 rank = isnan(summary.log_total) ? 0 : reduce_block(own, larger{});
        if (threadIdx.x == 0) {
            sample.top_tokens[place] =
                rank ? static_cast<int32_t>(ranked_token(rank)) : TENON_NO_TOKEN;
            sample.top_logprobs[place] = rank ? summary.logprob(ranked_logit(rank)) : -INFINITY;
        }
        if (rank) {
            const uint64 next = row.next_beside(ranked_token(rank), rank);
            own = own == rank ? next : own;
        }
    }
}

DEVICE bool has_penalties(const tenon_sampling &s)
{
    return s.repetition_penalty != 1 || s.frequency_penalty != 0 || s.presence_penalty != 0;
}

/* Applies the mask, the biases and the penalties, and returns the best rank that results. */
DEVICE uint64 adjust(const logit_row &raw, const tenon_sampling &s, const uint16_t *history,
                     float *adjusted)
{
    raw.for_each([&](uint32_t token, float logit) {
        adjusted[token] = !s.allowed || s.allowed[token / 32] >> token % 32 & 1 ? logit : -INFINITY;
    });
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < s.bias_count; i += SAMPLE_THREADS)
        adjusted[s.bias_tokens[i]] += s.bias_values[i];
    __syncthreads();

    uint64 best = 0;
    logit_row{adjusted, raw.count}.for_each([&](uint32_t token, float logit) {
        const uint32_t seen = history ? history[token] : 0, times = seen % HISTORY_IN_PROMPT;
        if (seen) {
            logit = logit > 0 ? logit / s.repetition_penalty : logit * s.repetition_penalty;
            if (times)
                logit -= s.frequency_penalty * times + s.presence_penalty;
            adjusted[token] = logit;
        }
        best = max(best, rank_of(logit, token));
    });
    return reduce_block(best, larger{});
}

DEVICE uint32_t draw(const logit_row &row, const tenon_sampling &s, float best)
{
    float floor = s.min_p > 0 ? best + s.temperature * logf(s.min_p) : -INFINITY;
    const float sharpness = LOG2_E / s.temperature;
    const auto mass = [&](float logit) -> uint64 {
        const float exponent = logit == best ? 0 : (logit - best) * sharpness;
        return logit >= floor ? __float2ull_rn(fast_exp2(exponent) * 0x1p40f) : 0;
    };

    if (s.top_k > 0 && s.top_k < row.count)
        floor = fmaxf(floor, find_threshold(
                                 row, [&](float logit) -> uint64 { return logit >= floor; },
                                 [&](uint64) { return s.top_k - 1ULL; }));
    if (s.top_p < 1)
        floor =
            fmaxf(floor, find_threshold(row, mass, [&](uint64 total) {
                      return max(__double2ull_ru(static_cast<double>(s.top_p) * total), 1ULL) - 1;
                  }));
    return find_by_share(row, mass, s.random);
}

DEVICE void sample_row(const sample_params &p, uint32_t index)
{
    const tenon_sampling s = p.rows[index];
    const logit_row raw = {p.logits + uint64_t{index} * p.stride, p.vocab_size};
    const row_summary summary = summarize(raw);
    tenon_sample &sample = p.samples[index];
    report_top(raw, summary, s.top_logprob_count, sample);

    const bool picks = s.scored_token == TENON_NO_TOKEN;
    uint16_t *history =
        picks && has_penalties(s) ? p.histories + uint64_t{s.slot} * p.vocab_size : nullptr;
    int32_t token = isnan(summary.log_total) ? TENON_NO_TOKEN : s.scored_token;
    if (picks && !isnan(summary.log_total)) {
        logit_row row = raw;
        uint64 best = summary.best;
        if (s.allowed || s.bias_count || history) {
            float *adjusted = p.adjusted + uint64_t{blockIdx.x} * p.stride;
            best = adjust(raw, s, history, adjusted);
            row.values = adjusted;
        }
        if (ranked_logit(best) > -INFINITY)
            token = s.temperature == 0 ? ranked_token(best) : draw(row, s, ranked_logit(best));
    }

    if (threadIdx.x != 0)
        return;
    sample.token = token;
    sample.logprob = token == TENON_NO_TOKEN ? -INFINITY : summary.logprob(raw.values[token]);
    if (picks)
        p.last_tokens[s.slot] = max(token, 0);
    if (history && token != TENON_NO_TOKEN && (history[token] + 1) % HISTORY_IN_PROMPT != 0)
        history[token]++;
}

extern "C" __global__ void __launch_bounds__(SAMPLE_THREADS) sample(const sample_params p)
{
    await_earlier_kernels();
    for (uint32_t index = blockIdx.x; index < p.count; index += gridDim.x)
        sample_row(p, index);
}
