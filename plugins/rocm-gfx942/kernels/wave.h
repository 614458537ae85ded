/* Threads, waves and blocks. The kernels use the compiler's builtins alone, and no HIP header, so
 * any clang that knows gfx942 builds them. The tests' stand-in runtime defines the same names. */
#pragma once

#include "params.h"

#ifdef __HIP__
#define DEVICE __attribute__((device, always_inline)) inline
#define UNROLLED _Pragma("unroll")
#define LDS(type, name) __attribute__((shared)) type name
/* Memory that no running kernel writes. A wave reads it with scalar loads, which do not queue
 * behind the vector loads that it has in flight. */
#define CONSTANT __attribute__((address_space(4)))
/* Holds a kernel to the registers that let so many waves share a SIMD. */
#define WAVES_PER_SIMD(count) __attribute__((amdgpu_waves_per_eu(count)))
#define KERNEL(name, most_threads, params, ...)                                                    \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, most_threads)))               \
    __VA_ARGS__ void                                                                               \
    name(const params p)
#endif

template <class T, int COUNT>
using vec = T __attribute__((ext_vector_type(COUNT)));

using piece = vec<uint32_t, 4>; /* PIECE_BYTES of anything */
using floats4 = vec<float, 4>;
using floats8 = vec<float, 8>;

template <class To, class From>
DEVICE To bits_as(From value)
{
    return __builtin_bit_cast(To, value);
}

template <class T>
DEVICE T lesser(T a, T b)
{
    return a < b ? a : b;
}

template <class T>
DEVICE T greater(T a, T b)
{
    return a > b ? a : b;
}

DEVICE uint32_t thread_index()
{
    return __builtin_amdgcn_workitem_id_x();
}

DEVICE uint32_t block_x()
{
    return __builtin_amdgcn_workgroup_id_x();
}

DEVICE uint32_t block_y()
{
    return __builtin_amdgcn_workgroup_id_y();
}

DEVICE uint32_t lane_index()
{
    return thread_index() % WAVE_LANES;
}

/* In a scalar register, so that branches and addresses that depend on it stay scalar. */
DEVICE uint32_t wave_index()
{
    return __builtin_amdgcn_readfirstlane(thread_index() / WAVE_LANES);
}

/* In an MFMA, a lane gives one line (a row of A, a column of B) a quarter of its terms, and gets
 * a quarter of that column of the result: rows 4 * quarter to 4 * quarter + 3. */
DEVICE uint32_t lane_line()
{
    return thread_index() % TILE;
}

DEVICE uint32_t lane_quarter()
{
    return lane_index() / TILE;
}

DEVICE void block_barrier()
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

/* ---- Reductions, in a fixed order. Every lane takes part, and gets the result. ---- */

template <class T>
DEVICE T of_other_lane(T value, uint32_t distance)
{
    return bits_as<T>(
        __builtin_amdgcn_ds_bpermute((lane_index() ^ distance) * 4, bits_as<int>(value)));
}

/* Over the lanes that differ by multiples of `least`, and by less than `end`. */
DEVICE float wave_sum(float value, uint32_t least = 1, uint32_t end = WAVE_LANES)
{
    UNROLLED
    for (uint32_t distance = least; distance < end; distance *= 2)
        value += of_other_lane(value, distance);
    return value;
}

template <class T>
DEVICE T wave_max(T value, uint32_t least = 1, uint32_t end = WAVE_LANES)
{
    UNROLLED
    for (uint32_t distance = least; distance < end; distance *= 2)
        value = greater(value, of_other_lane(value, distance));
    return value;
}

/* Combines one value from each wave. */
template <uint32_t WAVES, class Combine>
DEVICE float across_waves(float value, Combine combine)
{
    using wave_values = float[WAVES];
    LDS(wave_values, values);
    block_barrier();
    if (lane_index() == 0)
        values[wave_index()] = value;
    block_barrier();
    value = values[0];
    for (uint32_t wave = 1; wave < WAVES; wave++)
        value = combine(value, values[wave]);
    return value;
}

template <uint32_t WAVES = BLOCK_WAVES>
DEVICE float block_sum(float value)
{
    return across_waves<WAVES>(wave_sum(value), [](float a, float b) { return a + b; });
}

DEVICE float block_max(float value)
{
    return across_waves<BLOCK_WAVES>(wave_max(value),
                                     [](float a, float b) { return greater(a, b); });
}
