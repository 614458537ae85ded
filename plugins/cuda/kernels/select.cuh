/* Searches through one row of logits by a whole block of SAMPLE_THREADS, without sorting.
 * Probabilities are summed as integers, so that no result depends on the order of additions. */
#pragma once

#include "numbers.cuh"
#include "reduce.cuh"

using uint64 = unsigned long long;

/* Orders as the float does. */
DEVICE uint32_t ordered(float x)
{
    const uint32_t bits = __float_as_uint(x + 0.0f); /* -0 ties with 0 */
    return bits >> 31 ? ~bits : bits | 0x80000000;
}

DEVICE float from_ordered(uint32_t key)
{
    return __uint_as_float(key >> 31 ? key & 0x7FFFFFFF : ~key);
}

/* A logit and its token in one number: the larger logit ranks higher, then the lower token. */
DEVICE uint64 rank_of(float logit, uint32_t token)
{
    return uint64{ordered(logit)} << 32 | ~token;
}

DEVICE uint32_t ranked_token(uint64 rank)
{
    return ~static_cast<uint32_t>(rank);
}

DEVICE float ranked_logit(uint64 rank)
{
    return from_ordered(rank >> 32);
}

struct logit_row {
    const float *values; /* padded to a multiple of four */
    uint32_t count;

    /* Thread t visits groups t, t + SAMPLE_THREADS, ... of four tokens. */
    template <class Visit>
    DEVICE void for_each(Visit visit) const
    {
        constexpr uint32_t AHEAD = 4, STEP = 4 * SAMPLE_THREADS;
        for (uint32_t first = 4 * threadIdx.x; first < count; first += AHEAD * STEP) {
            float4 groups[AHEAD];
#pragma unroll
            for (uint32_t i = 0; i < AHEAD; i++)
                if (first + i * STEP < count)
                    groups[i] = *reinterpret_cast<const float4 *>(values + first + i * STEP);
#pragma unroll
            for (uint32_t i = 0; i < 4 * AHEAD; i++) {
                const uint32_t token = first + i / 4 * STEP + i % 4;
                if (token < count)
                    visit(token, reinterpret_cast<const float *>(groups)[i]);
            }
        }
    }

    /* The best rank below `limit` among the tokens that the thread which visits `token` visits. */
    DEVICE uint64 next_beside(uint32_t token, uint64 limit) const
    {
        uint64 best = 0;
        for (uint32_t i = threadIdx.x;; i += SAMPLE_THREADS) {
            const uint32_t other =
                (i / 4 * SAMPLE_THREADS + token / 4 % SAMPLE_THREADS) * 4 + i % 4;
            if (other >= count)
                break;
            const uint64 rank = rank_of(values[other], other);
            best = rank < limit ? max(best, rank) : best;
        }
        return reduce_block(best, larger{});
    }
};

/* Given each thread's weight, finds the first thread at which the running sum exceeds
 * target(total). Returns it, or NO_INDEX, and leaves in `rest` the target less the sum before. */
template <class Target>
DEVICE uint32_t find_crossing(uint64 weight, Target target, uint64 &rest)
{
    __shared__ uint64 found_rest;
    __shared__ uint32_t found;

    const auto [through, total] = scan_block(weight);
    const uint64 wanted = target(total);
    if (threadIdx.x == 0)
        found = NO_INDEX;
    __syncthreads();
    if (through - weight <= wanted && wanted < through) {
        found = threadIdx.x;
        found_rest = wanted - (through - weight);
    }
    __syncthreads();
    rest = found == NO_INDEX ? 0 : found_rest;
    return found;
}

/* Going down from the best logit, the one at which the sum of weigh(logit) exceeds target(total);
 * or -INFINITY. It finds the logit's bits ten at a time, from histograms. */
template <class Weigh, class Target>
DEVICE float find_threshold(const logit_row &row, Weigh weigh, Target target)
{
    /* Two words a bin, since shared memory has no 64-bit addition. */
    __shared__ uint32_t low[SAMPLE_THREADS], high[SAMPLE_THREADS];

    uint32_t prefix = 0; /* of the inverted key, so that bins run from the best down */
    uint64 rest = 0;
    for (int known = 0; known < 32;) {
        const int bits = min(10, 32 - known), shift = 32 - known - bits;
        low[threadIdx.x] = high[threadIdx.x] = 0;
        __syncthreads();
        row.for_each([&](uint32_t, float logit) {
            const uint32_t key = ~ordered(logit) >> shift;
            const uint64 weight = key >> bits == prefix ? weigh(logit) : 0;
            if (weight == 0)
                return;
            const uint32_t bin = key & ((1 << bits) - 1), part = weight;
            const uint32_t upper = (weight >> 32) + (atomicAdd(&low[bin], part) + part < part);
            if (upper)
                atomicAdd(&high[bin], upper);
        });
        __syncthreads();
        const uint32_t bin = find_crossing(
            uint64{high[threadIdx.x]} << 32 | low[threadIdx.x],
            [&](uint64 total) { return known == 0 ? target(total) : rest; }, rest);
        if (bin == NO_INDEX)
            return -INFINITY;
        prefix = prefix << bits | bin;
        known += bits;
    }
    return from_ordered(~prefix);
}

/* The first token at which the running sum of weigh(logit) exceeds `share` of the total. Each
 * round gives every warp a slice of the range, and keeps the slice in which that happens. */
template <class Weigh>
DEVICE uint32_t find_by_share(const logit_row &row, Weigh weigh, float share)
{
    uint32_t begin = 0, end = row.count;
    uint64 rest = 0;
    for (bool first = true; end - begin > 1; first = false) {
        const uint32_t width = (end - begin + WARP_SIZE - 1) / WARP_SIZE;
        const uint32_t mine = begin + warp_index() * width;
        uint64 sum = 0;
#pragma unroll 8
        for (uint32_t token = mine + lane_index(); token < min(mine + width, end);
             token += WARP_SIZE)
            sum += weigh(row.values[token]);
        sum = reduce_lanes(sum, add{});
        const uint32_t thread = find_crossing(
            lane_index() == 0 ? sum : 0,
            [&](uint64 total) {
                return first ? static_cast<uint64>(static_cast<double>(share) * total) : rest;
            },
            rest);
        begin += thread / WARP_SIZE * width;
        end = min(begin + width, end);
    }
    return begin;
}
