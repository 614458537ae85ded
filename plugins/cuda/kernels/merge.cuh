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

/* Grid: splits x query heads. Block: HEAD_SIZE / 4 x slices, which share out the partials. */
extern "C" __global__ void merge_partials(const __grid_constant__ layer_params layer)
{
    const attention_params &p = layer.attention;
    __shared__ weighted_mean slices[MERGE_MAX_SLICES][HEAD_SIZE / 4];

    let_next_kernel_start();
    const decode_split split = p.splits[blockIdx.x];
    const result_writer results(layer);
    await_earlier_kernels();
    if (split.partial_count == 0)
        return;

    weighted_mean mean = {{}, -1e30f, 0};
#pragma unroll 4
    for (uint32_t i = threadIdx.y; i < split.partial_count; i += blockDim.y) {
        const uint32_t index = (split.first_partial + i) * p.query_heads + blockIdx.y;
        const float4 *partial = reinterpret_cast<const float4 *>(p.partials + index * HEAD_SIZE);
        mean.merge({partial[threadIdx.x], p.partial_sums[index], 1});
    }
    slices[threadIdx.y][threadIdx.x] = mean;
    __syncthreads();
    if (threadIdx.y != 0)
        return;
    for (uint32_t slice = 1; slice < blockDim.y; slice++)
        mean.merge(slices[slice][threadIdx.x]);

    const float factor = 1 / mean.total;
    const uint64_t place = results.start(split.row, blockIdx.y) + 4 * threadIdx.x;
    results.specialize([&](auto store_pair) {
        store_pair(place, mean.sum.x * factor, mean.sum.y * factor);
        store_pair(place + 2, mean.sum.z * factor, mean.sum.w * factor);
    });
}
