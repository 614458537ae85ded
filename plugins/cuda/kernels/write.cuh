/* Norm, rotation, scaling and the store into the cache, in one pass. One block takes one row. */
#pragma once

#include "reduce.cuh"
#include "tile.cuh"

constexpr int HALF_HEAD = HEAD_SIZE / 2;
/* A thread holds one vector from each half of a head. Heads get a power of two of lanes. */
constexpr int HEAD_LANES = HEAD_CHUNKS <= 4 ? 4 : HEAD_CHUNKS <= 8 ? 8 : 16;

/* The angle is reduced in double: in float it would be off by 0.01 at position 100,000. */
DEVICE float2 rotation(uint32_t position, float frequency, float scale)
{
    const double turns = position * static_cast<double>(frequency) * 0.15915494309189535;
    float sine, cosine;
    sincospif(2 * static_cast<float>(turns - rint(turns)), &sine, &cosine);
    return {cosine * scale, sine * scale};
}

template <tenon_dtype CACHE>
DEVICE void store_in_tile(uint8_t *target, const vector &v)
{
    if constexpr (is_fp8(CACHE))
        *reinterpret_cast<uint2 *>(target) = narrow<CACHE>(v);
    else
        *reinterpret_cast<uint4 *>(target) = v.pack(CACHE);
}

/* Brings `v` into the range of TYPE, and returns how many values were beyond it. */
template <tenon_dtype TYPE>
DEVICE uint32_t fit_range(vector &v, float scale)
{
    if constexpr (is_fp8(TYPE))
        v = v / divisor(scale);
    uint32_t beyond = 0;
    for (float &x : v.at) {
        beyond += fabsf(x) > largest_finite(TYPE);
        if constexpr (TYPE == TENON_DTYPE_FLOAT16)
            x = saturate(x, largest_finite(TYPE));
    }
    return beyond;
}

DEVICE void normalize_head(const write_params &p, vector (&halves)[2], const uint16_t *weight)
{
    const float squares =
        reduce_lanes<HEAD_LANES>(halves[0].sum_of_squares() + halves[1].sum_of_squares(), add{});
    if (!weight)
        return;
    const float factor = rsqrtf(squares / HEAD_SIZE + p.norm_epsilon);
    for (int half = 0; half < 2; half++) {
        const vector gain = vector::load(p.dtype, weight + half * HALF_HEAD);
        for (int i = 0; i < VECTOR_HALVES; i++)
            halves[half].at[i] *= factor * gain.at[i];
    }
}

DEVICE void rotate_head(vector (&halves)[2], const float2 *rotations)
{
    for (int i = 0; i < VECTOR_HALVES; i++) {
        const float2 turn = rotations[i];
        const float a = halves[0].at[i], b = halves[1].at[i];
        halves[0].at[i] = a * turn.x - b * turn.y;
        halves[1].at[i] = b * turn.x + a * turn.y;
    }
}

DEVICE void subtract(vector (&halves)[2], const float *offsets)
{
    for (int half = 0; half < 2; half++)
        for (int i = 0; i < VECTOR_HALVES; i++)
            halves[half].at[i] -= __ldg(offsets + half * HALF_HEAD + i);
}

template <tenon_dtype CACHE>
DEVICE void write_row(const write_params &p)
{
    using T = tile<CACHE>;
    __shared__ float2 rotations[HALF_HEAD];

    let_next_kernel_start();
    const step_row row = p.rows[blockIdx.x];
    if (p.frequencies)
        for (uint32_t i = threadIdx.x; i < HALF_HEAD; i += blockDim.x)
            rotations[i] = rotation(row.position, p.frequencies[i], p.rope_scale);
    __syncthreads();
    await_earlier_kernels();
    if (row.page == NO_INDEX)
        return;

    const uint32_t kv_heads = p.cache.kv_heads, heads = p.query_heads + 2 * kv_heads;
    const uint32_t element = threadIdx.x % HEAD_LANES * VECTOR_HALVES;
    for (uint32_t first = 0; first < heads; first += blockDim.x / HEAD_LANES) {
        const uint32_t head = first + threadIdx.x / HEAD_LANES;
        const bool active = head < heads && element < HALF_HEAD;
        const bool is_query = head < p.query_heads, is_value = head >= p.query_heads + kv_heads;
        const uint32_t stored = head - p.query_heads; /* in [K, V][kv_heads] */

        vector halves[2] = {};
        float scale = 1;
        uint32_t known_maximum = 0;
        if (active) {
            const uint16_t *source = p.qkv + (uint64_t{blockIdx.x} * heads + head) * HEAD_SIZE;
            halves[0] = vector::load(p.dtype, source + element);
            halves[1] = vector::load(p.dtype, source + HALF_HEAD + element);
            if (!is_query) {
                scale = p.cache.scales[stored];
                known_maximum = __ldcg(p.maxima + stored);
            }
        }
        if (p.query_norm || p.key_norm) {
            const uint16_t *weight = is_query ? p.query_norm : p.key_norm;
            normalize_head(p, halves, active && weight && !is_value ? weight + element : nullptr);
        }
        if (active && p.frequencies && !is_value)
            rotate_head(halves, rotations + element);
        if (active && p.key_offsets && !is_query && !is_value)
            subtract(halves, p.key_offsets + stored * HEAD_SIZE + element);
        const uint32_t maximum = __float_as_uint(reduce_lanes<HEAD_LANES>(
            fmaxf(halves[0].largest_magnitude(), halves[1].largest_magnitude()), larger{}));
        if (!active)
            continue;

        if (is_query) {
            uint16_t *query = p.queries + (uint64_t{blockIdx.x} * p.query_heads + head) * HEAD_SIZE;
            for (int half = 0; half < 2; half++) {
                fit_range<T::COMPUTE>(halves[half], 1);
                halves[half].store(T::COMPUTE, query + half * HALF_HEAD + element);
            }
            continue;
        }
        uint8_t *target = is_value ? T::keys(p.cache, row.page, stored - kv_heads) + T::BYTES
                                   : T::keys(p.cache, row.page, stored);
        uint32_t beyond = 0;
        for (int half = 0; half < 2; half++) {
            beyond += fit_range<CACHE>(halves[half], scale);
            store_in_tile<CACHE>(
                target + T::offset(row.position % PAGE_TOKENS, half * HALF_HEAD + element),
                halves[half]);
        }
        /* Both are rare once a model is warm, so rows do not queue on one address. */
        if (element == 0 && maximum > known_maximum)
            atomicMax(p.maxima + stored, maximum);
        if (beyond)
            atomicAdd(p.saturations + stored, beyond);
    }
}
