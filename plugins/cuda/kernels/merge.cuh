/* Joins the partial results of decodes that spanned lanes. */
#pragma once

#include "result.cuh"

/* Four elements of a softmax-weighted mean, over some of a sequence's tokens. */
struct weighted_mean {
    float4 sum;
    float peak, total; /* the weights add up to total * 2^peak */

    DEVICE void merge(const weighted_mean &other)
    {
        const float best = fmaxf(peak, other.peak);
        const float mine = fast_exp2(peak - best), theirs = fast_exp2(other.peak - best);
        sum = {sum.x * mine + other.sum.x * theirs, sum.y * mine + other.sum.y * theirs,
               sum.z * mine + other.sum.z * theirs, sum.w * mine + other.sum.w * theirs};
        total = total * mine + other.total * theirs;
        peak = best;
    }
};

/* Grid: splits x groups of query heads. Block: HEAD_SIZE / 4 x MERGE_SLICES, of which
 * layer.merge_sharers share out one head's partials. */
extern "C" __global__ void merge_partials(const __grid_constant__ layer_params layer)
{
    const attention_params &p = layer.attention;
    __shared__ weighted_mean slices[MERGE_SLICES][HEAD_SIZE / 4];

    let_next_kernel_start();
    const decode_split split = p.splits[blockIdx.x];
    const result_writer results(layer);
    const uint32_t sharers = layer.merge_sharers, place_in_head = threadIdx.y % sharers;
    const uint32_t head = (blockIdx.y * MERGE_SLICES + threadIdx.y) / sharers;
    const uint32_t count = head < p.query_heads ? split.partial_count : 0;
    await_earlier_kernels();

    weighted_mean mean = {{}, -1e30f, 0};
#pragma unroll 4
    for (uint32_t i = place_in_head; i < count; i += sharers) {
        const uint32_t index = (split.first_partial + i) * p.query_heads + head;
        const float4 *partial = reinterpret_cast<const float4 *>(p.partials + index * HEAD_SIZE);
        mean.merge({partial[threadIdx.x], p.partial_sums[index], 1});
    }
    slices[threadIdx.y][threadIdx.x] = mean;
    __syncthreads();
    if (place_in_head != 0 || count == 0)
        return;
    for (uint32_t slice = 1; slice < sharers; slice++)
        mean.merge(slices[threadIdx.y + slice][threadIdx.x]);

    const float factor = 1 / mean.total;
    const uint64_t place = results.start(split.row, head) + 4 * threadIdx.x;
    results.specialize([&](auto store_pair) {
        store_pair(place, mean.sum.x * factor, mean.sum.y * factor);
        store_pair(place + 2, mean.sum.z * factor, mean.sum.w * factor);
    });
}
