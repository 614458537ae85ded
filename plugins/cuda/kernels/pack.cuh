/* Brings a quantized weight into its stored format, while a model loads. */
#pragma once

#include "packed.cuh"
#include "reduce.cuh"

struct source_row {
    const pack_params &p;
    const uint8_t *codes;
    uint64_t first_scale;

    /* `place` counts stored columns, in which every group is padded to whole steps. */
    DEVICE uint32_t code(uint32_t place) const
    {
        const uint32_t within = place % p.padded_group_columns;
        const uint32_t column = place / p.padded_group_columns * p.group_columns + within;
        if (within >= p.group_columns || column >= p.columns)
            return 0;
        return p.format == FORMAT_INT4 ? codes[column / 2] >> column % 2 * 4 & 15 : codes[column];
    }

    DEVICE float scale(uint32_t group) const
    {
        return group < p.group_count ? p.scales[first_scale + group] : 0;
    }

    DEVICE uint32_t zero(uint32_t group) const
    {
        if (p.zeros && group < p.group_count)
            return p.zeros[first_scale + group];
        return p.format == FORMAT_INT4 ? 8 : 128;
    }

    /* What the row's scales are divided by, so that they fit 16 bits: a lone scale itself, or else
     * a power of two, which costs no precision. */
    DEVICE float common_scale() const
    {
        float largest = 0;
        for (uint32_t group = threadIdx.x; group < p.group_count; group += blockDim.x)
            largest = fmaxf(largest, fabsf(scale(group)));
        largest = reduce_block(largest, larger{});
        if (largest == 0)
            return 1;
        return p.group_count == 1 ? largest : ldexpf(1, ilogbf(largest) + 1);
    }

    /* Pair i of a lane is step i / 2, columns 2 * lane + 8 * (i % 2) and the next. */
    DEVICE void pack_lane(uint32_t first_place, uint32_t lane, uint32_t *target) const
    {
        uint32_t words[4] = {};
#pragma unroll
        for (uint32_t i = 0; i < 8; i++) {
            const uint32_t place = first_place + i * 8 + lane * 2;
            const uint32_t pair = code(place) | code(place + 1) << 16;
            if (p.format == FORMAT_FP8_WIDE) {
                words[i / 2] |= pair << i % 2 * 8;
            } else {
                words[i / 4] |= (pair & 0x000F000F) << i % 4 * 4;
                words[2 + i / 4] |= (pair >> 4 & 0x000F000F) << i % 4 * 4;
            }
        }
#pragma unroll
        for (uint32_t i = 0; i < 4; i++)
            if (i < lane_words(p.format))
                target[i] = words[i];
    }

    DEVICE void pack(uint32_t row) const
    {
        const float common = common_scale();
        if (threadIdx.x == 0)
            p.row_scales[row] = common;
        uint8_t *tiles = p.weights + uint64_t{row / TILE_ROWS} * p.steps * p.tile_bytes;
        for (uint32_t i = threadIdx.x; i < p.steps * 8; i += blockDim.x) {
            uint8_t *tile = tiles + i / 8 * p.tile_bytes;
            pack_lane(i / 4 * (PACKED_COLUMNS / 2), i % 4,
                      reinterpret_cast<uint32_t *>(
                          tile + codes_offset(p.format, i / 4 % 2, row % TILE_ROWS, i % 4)));

            /* The same thread sees to the set that starts at step i, if one does. */
            if (i % (1 << p.set_shift) != 0)
                continue;
            const uint32_t group = i * 16 / p.padded_group_columns;
            const uint32_t index = set_index(i % 8 >> p.set_shift, row % TILE_ROWS);
            const float factor = p.format == FORMAT_FP8_WIDE ? wide_fp8_factor(p.dtype) : 1;
            reinterpret_cast<uint16_t *>(tile + scales_offset(p.format))[index] =
                pack_half(p.dtype, scale(group) / common * factor);
            if (p.format != FORMAT_FP8_WIDE)
                tile[zeros_offset(p.format, p.set_shift) + index] = zero(group);
        }
    }

    DEVICE void copy(uint32_t row) const
    {
        for (uint32_t column = threadIdx.x; column < p.columns; column += blockDim.x)
            p.weights[uint64_t{row} * p.weight_row_bytes + column] = codes[column];
        if (p.format == FORMAT_FP8 && threadIdx.x == 0)
            p.row_scales[row] = scale(0);
        if (p.format == FORMAT_FP8_BLOCK && row % SCALE_GROUP_ROWS == 0)
            for (uint32_t step = threadIdx.x; step < p.steps; step += blockDim.x)
                p.block_scales[(step * p.width + row) / SCALE_GROUP_ROWS] = scale(step);
    }
};

extern "C" __global__ void pack_rows(const __grid_constant__ pack_params p)
{
    await_earlier_kernels();
    const source_row source = {p, p.codes + uint64_t{blockIdx.x} * p.row_bytes,
                               uint64_t{(p.scale_phase + blockIdx.x) / p.scale_rows} *
                                   p.group_count};
    const uint32_t row = p.row_offset + spread(p.first_row + blockIdx.x, p.period);
    if (p.format == FORMAT_FP8 || p.format == FORMAT_FP8_BLOCK)
        source.copy(row);
    else
        source.pack(row);
}
