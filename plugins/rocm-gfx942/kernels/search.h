/* Searches through a row of logits, by a block of SAMPLE_THREADS. Weights are integers, so that
 * the order in which LDS atomics land changes no result. */
#pragma once

#include "numbers.h"

struct logit_row {
    const float *logits; /* padded to a multiple of four */
    uint32_t count;

    template <class Visit>
    DEVICE void each(Visit visit) const
    {
        for (uint32_t first = 4 * thread_index(); first < count; first += 4 * SAMPLE_THREADS) {
            const floats4 four = *reinterpret_cast<const floats4 *>(logits + first);
            UNROLLED
            for (uint32_t i = 0; i < 4; i++)
                if (first + i < count)
                    visit(first + i, four[i]);
        }
    }
};

/* The larger the logit, the smaller this is. Both zeros give the same. */
DEVICE uint32_t descending(float logit)
{
    const uint32_t bits = bits_as<uint32_t>(logit + 0.0F);
    return bits >> 31 ? bits : bits ^ 0x7FFFFFFF;
}

/* Tokens in the order of the ABI: likeliest first, and the lowest among equals. */
DEVICE uint64_t standing(uint32_t token, float logit)
{
    return uint64_t{descending(logit)} << 32 | token;
}

/* The first standing from `least` on, whose low half is its token; UINT64_MAX if there is none. */
DEVICE uint64_t find_best(const logit_row &row, uint64_t least = 0)
{
    LDS(uint64_t, best);
    uint64_t own = UINT64_MAX;
    row.each([&](uint32_t token, float logit) {
        const uint64_t candidate = standing(token, logit);
        own = candidate >= least ? lesser(own, candidate) : own;
    });
    block_barrier();
    if (thread_index() == 0)
        best = UINT64_MAX;
    block_barrier();
    __atomic_fetch_min(&best, own, __ATOMIC_RELAXED);
    block_barrier();
    return best;
}

struct histogram {
    static constexpr uint32_t BITS = 11, BINS = 1 << BITS, FINE = BINS / WAVE_LANES;

    uint64_t bins[BINS], coarse[WAVE_LANES];
    uint64_t rest; /* what the running sum must still exceed */
    uint32_t found;

    /* By one thread. */
    DEVICE uint32_t walk(const uint64_t *weights, uint32_t count)
    {
        uint32_t i = 0;
        for (; i + 1 < count && weights[i] <= rest; i++)
            rest -= weights[i];
        return i;
    }
};

/* The least key(token, logit), of `key_bits` bits, at which the running sum of weigh(logit) exceeds
 * goal(total), or else reaches the total. It is found a digit at a time. */
template <class Key, class Weigh, class Goal>
DEVICE uint32_t find_crossing(histogram &h, const logit_row &row, uint32_t key_bits, Key key,
                              Weigh weigh, Goal goal)
{
    uint32_t prefix = 0;
    for (uint32_t left = key_bits; left > 0;) {
        const bool is_first = left == key_bits;
        const uint32_t bits = lesser(left, +histogram::BITS);
        left -= bits;
        for (uint32_t i = thread_index(); i < histogram::BINS; i += SAMPLE_THREADS)
            h.bins[i] = 0;
        block_barrier();
        row.each([&](uint32_t token, float logit) {
            const uint32_t bin = (key(token, logit) >> left) - (prefix << bits);
            const uint64_t weight = bin >> bits ? 0 : weigh(logit);
            if (weight)
                __atomic_fetch_add(&h.bins[bin], weight, __ATOMIC_RELAXED);
        });
        block_barrier();
        if (thread_index() < WAVE_LANES) {
            uint64_t sum = 0;
            for (uint32_t i = 0; i < histogram::FINE; i++)
                sum += h.bins[thread_index() * histogram::FINE + i];
            h.coarse[thread_index()] = sum;
        }
        block_barrier();
        if (thread_index() == 0) {
            if (is_first) {
                uint64_t total = 0;
                for (uint64_t sum : h.coarse)
                    total += sum;
                h.rest = lesser<uint64_t>(goal(total), total - 1);
            }
            const uint32_t first = h.walk(h.coarse, WAVE_LANES) * histogram::FINE;
            h.found = first + h.walk(h.bins + first, histogram::FINE);
        }
        block_barrier();
        prefix = prefix << bits | h.found;
    }
    return prefix;
}
