/* Moves whole cache blocks, bit for bit. Grid: blocks x layers. */
#pragma once

#include "ptx.cuh"

DEVICE uint8_t *block_in_layer(const block_move_params &p, uint32_t block)
{
    return p.pool + blockIdx.y * p.layer_bytes + block * p.block_bytes;
}

extern "C" __global__ void copy_blocks(const block_move_params p)
{
    await_earlier_kernels();
    const uint4 *source = reinterpret_cast<uint4 *>(block_in_layer(p, p.blocks[blockIdx.x]));
    uint4 *target = reinterpret_cast<uint4 *>(block_in_layer(p, p.targets[blockIdx.x]));
    for (uint32_t i = threadIdx.x; i < p.block_bytes / sizeof(uint4); i += blockDim.x)
        target[i] = source[i];
}

/* Threads follow the portable layout, since that side crosses the bus. */
extern "C" __global__ void transfer_blocks(const block_move_params p)
{
    await_earlier_kernels();
    uint8_t *block = block_in_layer(p, p.blocks[blockIdx.x]);
    uint4 *portable = reinterpret_cast<uint4 *>(
        p.portable + (uint64_t{blockIdx.x} * gridDim.y + blockIdx.y) * p.block_bytes);
    const uint32_t row_pieces = p.row_bytes / sizeof(uint4);
    for (uint32_t i = threadIdx.x; i < p.block_bytes / sizeof(uint4); i += blockDim.x) {
        const uint32_t piece = i % row_pieces, token = i / row_pieces % p.block_size;
        const uint32_t plane = i / row_pieces / p.block_size; /* in [K, V][kv_heads] */
        const uint32_t tile =
            (token / PAGE_TOKENS * p.kv_heads + plane % p.kv_heads) * 2 + plane / p.kv_heads;
        const uint32_t octet = tile * 2 + token % PAGE_TOKENS / 8;
        uint4 &stored =
            reinterpret_cast<uint4 *>(block)[(octet * row_pieces + piece) * 8 + token % 8];
        if (p.is_import)
            stored = portable[i];
        else
            portable[i] = stored;
    }
}
