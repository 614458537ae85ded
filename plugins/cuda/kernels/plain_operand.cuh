/* The usual cases of operand.cuh, in registers and with one barrier: a row of whole vectors, with a
 * residual sum and an RMS norm or without. Memory idles while this runs, twice a layer or more. */
#pragma once

#include "operand.cuh"

struct row_measures {
    float squares, largest;
};

DEVICE row_measures measure_warp(row_measures own)
{
    /* The bits of magnitudes order as they do. */
    return {reduce_lanes(own.squares, add{}),
            __uint_as_float(__reduce_max_sync(ALL_LANES, __float_as_uint(own.largest)))};
}

DEVICE row_measures measure_block(row_measures own)
{
    __shared__ row_measures of_warp[WARP_SIZE];
    own = measure_warp(own);
    if (lane_index() == 0)
        of_warp[threadIdx.x / WARP_SIZE] = own;
    __syncthreads();
    return measure_warp(lane_index() < blockDim.x / WARP_SIZE ? of_warp[lane_index()]
                                                              : row_measures{});
}

template <tenon_dtype DTYPE>
DEVICE void prepare_plain_row(const operand_params &p)
{
    const auto column = [](uint32_t j) { return (threadIdx.x + j * blockDim.x) * VECTOR_HALVES; };
    const auto read = [&](const uint16_t *row, uint32_t j) {
        return row && column(j) < p.width ? *reinterpret_cast<const uint4 *>(row + column(j))
                                          : uint4{};
    };
    uint4 gains[PLAIN_VECTORS], sums[PLAIN_VECTORS], addends[PLAIN_VECTORS];

    for (uint32_t j = 0; j < PLAIN_VECTORS; j++)
        gains[j] = read(p.gains, j);
    const row_task task = await_row(p);
    if (task.source == NO_INDEX)
        return;

    const uint64_t start = uint64_t{task.source} * p.input_stride;
    for (uint32_t j = 0; j < PLAIN_VECTORS; j++) {
        sums[j] = read(p.input + start, j);
        addends[j] = read(p.addend ? p.addend + start : nullptr, j);
    }
    vector values[PLAIN_VECTORS];
    row_measures own = {};
    for (uint32_t j = 0; j < PLAIN_VECTORS; j++) {
        sums[j] = add_halves<DTYPE>(sums[j], addends[j]);
        store_if(p.addend && column(j) < p.width, p.input + start + column(j), sums[j]);
        values[j] = vector::unpack(DTYPE, sums[j]);
        own.squares += values[j].sum_of_squares();
        if (p.gains)
            values[j] = values[j] * vector::unpack(DTYPE, gains[j]);
        own.largest = fmaxf(own.largest, values[j].largest_magnitude());
    }
    const row_measures row = measure_block(own);
    const float factor = p.gains ? rsqrtf(row.squares / p.width + p.epsilon) : 1;

    const uint64_t target = uint64_t{task.target} * p.output_stride;
    if (p.scaling == TENON_INPUT_WIDE) {
        for (uint32_t j = 0; j < PLAIN_VECTORS; j++)
            store_if(column(j) < p.width, static_cast<uint16_t *>(p.output) + target + column(j),
                     (values[j] * factor).pack(DTYPE));
        return;
    }
    const divisor scale(p.static_scales ? task.static_scale
                                        : input_scale_for(row.largest * factor));
    if (threadIdx.x == 0)
        p.scales[task.target] = scale.value;
    for (uint32_t j = 0; j < PLAIN_VECTORS; j++) {
        /* Only values that are given exactly can lie on a tie, which takes true division. */
        const vector scaled = p.gains ? values[j] * (factor * scale.inverse) : values[j] / scale;
        store_if(column(j) < p.output_stride, static_cast<uint8_t *>(p.output) + target + column(j),
                 narrow<TENON_DTYPE_FP8_E4M3FN>(scaled));
    }
}

extern "C" __global__ void __maxnreg__(48)
    prepare_plain_operand(const __grid_constant__ operand_params p)
{
    if (p.dtype == TENON_DTYPE_BFLOAT16)
        prepare_plain_row<TENON_DTYPE_BFLOAT16>(p);
    else
        prepare_plain_row<TENON_DTYPE_FLOAT16>(p);
}
