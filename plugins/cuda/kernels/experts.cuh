/* Routing for a mixture of experts: choose, sort by expert, and afterwards add up. Counts never
 * leave the GPU, and every order is fixed, so a replay gives the same bits. */
#pragma once

#include "nonlinear.cuh"
#include "product_params.h"
#include "select.cuh"

/* One warp a row. A row of NaN still gets distinct experts, and stays NaN through its shares. */
extern "C" __global__ void choose_experts(const route_params p)
{
    let_next_kernel_start();
    const uint32_t row = blockIdx.x * (blockDim.x / WARP_SIZE) + warp_index(), lane = lane_index();
    const bool is_padding = row >= p.row_count || p.rows[row].page == NO_INDEX;
    await_earlier_kernels();
    if (row >= p.row_count)
        return;
    const float *logits = p.logits + uint64_t{row} * p.logit_stride;

    uint64 limit = ~0ULL;
    float best = 0, total = 0;
    for (uint32_t place = 0; place < p.fan_out; place++) {
        uint64 rank = 0;
        for (uint32_t expert = lane; expert < p.expert_count; expert += WARP_SIZE) {
            const uint64 candidate = rank_of(logits[expert], expert);
            rank = place == 0 || candidate < limit ? max(rank, candidate) : rank;
        }
        const uint32_t high = __reduce_max_sync(ALL_LANES, static_cast<uint32_t>(rank >> 32));
        const uint32_t low = rank >> 32 == high ? static_cast<uint32_t>(rank) : 0;
        limit = uint64{high} << 32 | __reduce_max_sync(ALL_LANES, low);
        best = place == 0 ? ranked_logit(limit) : best;
        const float share = expf(ranked_logit(limit) - best);
        total += share;
        if (lane == place % WARP_SIZE) {
            p.choices[row * p.fan_out + place] = is_padding ? NO_INDEX : ranked_token(limit);
            p.shares[row * p.fan_out + place] = share;
        }
    }
    if (!p.renormalize) {
        total = 0;
        for (uint32_t expert = lane; expert < p.expert_count; expert += WARP_SIZE)
            total += expf(logits[expert] - best);
        total = reduce_lanes(total, add{});
    }
    for (uint32_t place = lane; place < p.fan_out; place += WARP_SIZE)
        p.shares[row * p.fan_out + place] /= total;
}

/* One block an expert, with a count for every expert in shared memory. */
extern "C" __global__ void __launch_bounds__(1024) sort_choices(const route_params p)
{
    extern __shared__ uint32_t counts[];
    const uint32_t expert = blockIdx.x, choice_count = p.row_count * p.fan_out;
    const auto tiles_for = [&](uint32_t rows) {
        return (rows + p.tile_tokens - 1) / p.tile_tokens;
    };

    let_next_kernel_start();
    for (uint32_t i = threadIdx.x; i < p.expert_count; i += blockDim.x)
        counts[i] = 0;
    __syncthreads();
    await_earlier_kernels();
    uint32_t own = 0;
    for (uint32_t i = threadIdx.x; i < choice_count; i += blockDim.x) {
        const uint32_t choice = p.choices[i];
        if (choice <= expert)
            atomicAdd(&counts[choice], 1);
        own += choice == expert;
    }
    __syncthreads();

    uint32_t first_row = 0, first_tile = 0;
    for (uint32_t i = lane_index(); i < expert; i += WARP_SIZE) {
        first_row += (counts[i] + EXPERT_ROW_UNIT - 1) / EXPERT_ROW_UNIT * EXPERT_ROW_UNIT;
        first_tile += tiles_for(counts[i]);
    }
    first_row = reduce_lanes(first_row, add{});
    first_tile = reduce_lanes(first_tile, add{});
    const uint32_t rows = counts[expert];
    for (uint32_t i = threadIdx.x; i < tiles_for(rows); i += blockDim.x)
        p.tiles[first_tile + i] = {expert, first_row + i * p.tile_tokens,
                                   min(p.tile_tokens, rows - i * p.tile_tokens)};
    if (expert + 1 == p.expert_count && threadIdx.x == 0)
        *p.tile_count = first_tile + tiles_for(rows);

    uint32_t position = first_row + scan_block(own).through - own;
    for (uint32_t i = threadIdx.x; i < choice_count; i += blockDim.x)
        if (p.choices[i] == expert)
            p.positions[i] = position++;
}

/* One block a row. */
extern "C" __global__ void combine_experts(const route_params p)
{
    const uint32_t first = blockIdx.x * p.fan_out;

    let_next_kernel_start();
    /* The routing is complete by now: see await_row. */
    const bool is_padding = __ldcg(p.choices + first) == NO_INDEX;
    await_earlier_kernels();
    if (is_padding)
        return;
    const float gate = p.shared_gates ? sigmoid(p.shared_gates[blockIdx.x * VECTOR_HALVES]) : 0;
    for (uint32_t column = threadIdx.x * VECTOR_HALVES; column < p.stride;
         column += blockDim.x * VECTOR_HALVES) {
        uint16_t *output = p.output + uint64_t{blockIdx.x} * p.stride + column;
        vector sum = p.shared_gates ? vector::load(p.dtype, output) : vector{};
        for (float &x : sum.at)
            x *= gate;
#pragma unroll 4
        for (uint32_t i = first; i < first + p.fan_out; i++) {
            const vector result =
                vector::load(p.dtype, p.results + uint64_t{p.positions[i]} * p.stride + column);
            for (uint32_t j = 0; j < VECTOR_HALVES; j++)
                sum.at[j] += column + j < p.width ? p.shares[i] * result.at[j] : 0;
        }
        sum.store(p.dtype, output);
    }
}
