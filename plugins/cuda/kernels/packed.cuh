/* Where things are in a packed tile, for the kernel that writes one and those that read it. */
#pragma once

#include "numbers.cuh"
#include "product_params.h"

/* A lane holds sixteen columns of a row in each half of a tile: four of each of four steps. */
__host__ __device__ constexpr uint32_t lane_words(weight_format format)
{
    return format == FORMAT_INT4 ? 2 : 4;
}

DEVICE uint32_t codes_offset(weight_format format, uint32_t half, uint32_t row, uint32_t lane)
{
    return ((half * TILE_ROWS + row) * 4 + lane) * lane_words(format) * 4;
}

DEVICE uint32_t set_index(uint32_t set, uint32_t row)
{
    return set * TILE_ROWS + row / 16 * 16 + row % 8 * 2 + row / 8 % 2;
}

DEVICE uint32_t scales_offset(weight_format format)
{
    return codes_offset(format, 2, 0, 0);
}

DEVICE uint32_t zeros_offset(weight_format format, uint32_t set_shift)
{
    return scales_offset(format) + (PACKED_COLUMNS / 16 >> set_shift) * TILE_ROWS * 2;
}

/* E4M3's bits are moved into a half unchanged, which leaves the value too small by this. */
DEVICE float wide_fp8_factor(tenon_dtype dtype)
{
    return dtype == TENON_DTYPE_BFLOAT16 ? 0x1p120f : 0x1p8f;
}
