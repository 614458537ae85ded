/* Routing: choosing each row's experts, grouping the choices by expert, and summing the results. */
#pragma once

#include "numbers.h"

/* A wave for each row. NaN counts as the least, so that even such a row gets real experts. */
KERNEL(choose_experts, WAVE_LANES, route_params)
{
    const uint32_t first = block_x() * p.fan_out;
    if (p.rows[block_x()].page == NO_INDEX) {
        for (uint32_t i = lane_index(); i < p.fan_out; i += WAVE_LANES)
            p.choices[first + i] = NO_INDEX;
        return;
    }
    const float *logits = p.logits + uint64_t{block_x()} * p.logit_stride;
    const auto ranked = [&](uint32_t expert) { return greater(logits[expert], -INFINITE); };
    float peak = -INFINITE;
    for (uint32_t expert = lane_index(); expert < p.expert_count; expert += WAVE_LANES)
        peak = greater(peak, ranked(expert));
    peak = wave_max(peak);

    /* An expert's rank is the count of those that beat it, which needs no exchange. */
    float total = 0;
    for (uint32_t expert = lane_index(); expert < p.expert_count; expert += WAVE_LANES) {
        const float own = ranked(expert), share = power_of_two((logits[expert] - peak) * LOG2_E);
        uint32_t rank = 0;
        for (uint32_t other = 0; other < p.expert_count; other++)
            rank += other < expert ? ranked(other) >= own : ranked(other) > own;
        total += rank < p.fan_out || !p.renormalize ? share : 0;
        if (rank < p.fan_out) {
            p.choices[first + rank] = expert;
            p.shares[first + rank] = share;
        }
    }
    total = wave_sum(total);
    block_barrier();
    for (uint32_t i = lane_index(); i < p.fan_out; i += WAVE_LANES)
        p.shares[first + i] /= total;
}

/* One block. The order within an expert is left to chance, since no result depends on it. */
KERNEL(group_choices, BLOCK_THREADS, route_params)
{
    using by_expert = uint32_t[MAX_EXPERTS];
    LDS(by_expert, counts);
    LDS(by_expert, starts);
    const uint32_t choices = p.row_count * p.fan_out;

    for (uint32_t expert = thread_index(); expert < p.expert_count; expert += BLOCK_THREADS)
        counts[expert] = 0;
    for (uint32_t i = thread_index(); i < p.tile_count; i += BLOCK_THREADS)
        p.token_tiles[i] = {};
    block_barrier();
    for (uint32_t i = thread_index(); i < choices; i += BLOCK_THREADS)
        p.places[i] = p.choices[i] == NO_INDEX
                          ? NO_INDEX
                          : __atomic_fetch_add(&counts[p.choices[i]], 1, __ATOMIC_RELAXED);
    block_barrier();

    for (uint32_t expert = thread_index(); expert < p.expert_count; expert += BLOCK_THREADS) {
        uint32_t start = 0, tile = 0;
        for (uint32_t before = 0; before < expert; before++) {
            start += counts[before];
            tile += (counts[before] + p.tile_tokens - 1) / p.tile_tokens;
        }
        starts[expert] = start;
        for (uint32_t done = 0; done < counts[expert]; done += p.tile_tokens)
            p.token_tiles[tile++] = {expert, start + done,
                                     lesser(counts[expert] - done, p.tile_tokens)};
    }
    block_barrier();
    for (uint32_t i = thread_index(); i < choices; i += BLOCK_THREADS)
        if (p.choices[i] != NO_INDEX)
            p.places[i] += starts[p.choices[i]];
}

/* A block for each row. */
KERNEL(combine_experts, BLOCK_THREADS, route_params)
{
    if (p.rows[block_x()].page == NO_INDEX)
        return;
    const uint32_t first = block_x() * p.fan_out;
    uint16_t *output = p.output + uint64_t{block_x()} * p.stride;
    for (uint32_t at = thread_index() * VECTOR_HALVES; at < p.width;
         at += BLOCK_THREADS * VECTOR_HALVES) {
        floats8 sum = 0;
        if (p.shared_gates)
            sum = load_halves(p.dtype, output + at) *
                  sigmoid(p.shared_gates[block_x() * VECTOR_HALVES]);
        for (uint32_t i = first; i < first + p.fan_out; i++)
            sum += p.shares[i] *
                   load_halves(p.dtype, p.results + uint64_t{p.places[i]} * p.stride + at);
        store_halves(p.dtype, output + at, without_padding(sum, at, p.width));
    }
}
