/* Stores a step's keys and values in the cache, and fills the table of rotations beforehand. */
#pragma once

#include "head.cuh"

/* A warp takes one KV head of neighbouring rows, since those lie side by side in a tile. */
template <tenon_dtype CACHE>
DEVICE void write_rows(const layer_params &layer)
{
    const write_params &w = layer.write;
    const uint32_t worker = blockIdx.x * (blockDim.x / WARP_SIZE) + warp_index();
    const uint32_t kv_head = worker % w.cache.kv_heads;
    const uint32_t index = worker / w.cache.kv_heads * WARP_HEADS + lane_index() / HEAD_LANES;

    let_next_kernel_start();
    const step_row row = index < layer.row_count ? w.rows[index] : step_row{0, 0, NO_INDEX};
    await_earlier_kernels();
    const bool is_real = row.page != NO_INDEX;
    new_entry<CACHE> key(layer, index, kv_head, false, is_real);
    new_entry<CACHE> value(layer, index, kv_head, true, is_real);
    const float key_scale = cache_scale(w.cache, kv_head, false);
    const float value_scale = cache_scale(w.cache, kv_head, true);
    const rotation turn = rotation::at(layer, row.position);

    uint8_t *pair = tile<CACHE>::keys(w.cache, row.page, kv_head);
    key.prepare(turn, divisor(key_scale), true);
    key.store(pair, row.position);
    value.prepare(turn, divisor(value_scale), true);
    value.store(pair, row.position);
}

/* One block a position, and one thread a frequency. The angle is reduced in double: in float it
 * would be off by 0.01 at position 100,000. */
extern "C" __global__ void fill_rotations(const rotation_params p)
{
    await_earlier_kernels();
    const double turns =
        blockIdx.x * static_cast<double>(p.frequencies[threadIdx.x]) * 0.15915494309189535;
    float sine, cosine;
    sincospif(2 * static_cast<float>(turns - rint(turns)), &sine, &cosine);
    reinterpret_cast<float2 *>(p.rotations)[uint64_t{blockIdx.x} * HALF_HEAD + threadIdx.x] = {
        cosine * p.scale, sine * p.scale};
}
