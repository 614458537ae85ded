/* Included before a module's source, so that it compiles for the host unchanged. */
#pragma once

#include "instructions.h"

#define DEVICE inline
#define UNROLLED
#define CONSTANT
#define WAVES_PER_SIMD(count)

/* LDS starts each block as NaN. */
#define LDS(type, name)                                                                            \
    static type name;                                                                              \
    static uint64_t name##_block;                                                                  \
    if (name##_block != running.blocks_begun)                                                      \
        __builtin_memset(&name, 0xFF, sizeof name);                                                \
    name##_block = running.blocks_begun

#define KERNEL(name, most_threads, params, ...)                                                    \
    static void name(const params &p);                                                             \
    extern "C" const host_kernel stand_in_##name = {                                               \
        [](const void *given) { name(*static_cast<const params *>(given)); }, sizeof(params)};     \
    static void name(const params &p)

#define __builtin_amdgcn_workitem_id_x() running.thread
#define __builtin_amdgcn_workgroup_id_x() running.block_x
#define __builtin_amdgcn_workgroup_id_y() running.block_y
#define __builtin_amdgcn_workgroup_size_x() running.grid.threads
#define __builtin_amdgcn_grid_size_x() (running.grid.blocks_x * running.grid.threads)
#define __builtin_amdgcn_readfirstlane(value) (value) /* only ever of what the lanes share */
#define __builtin_amdgcn_fence(order, scope)
#define __builtin_amdgcn_s_barrier block_meet
#define __builtin_amdgcn_ds_bpermute lane_permute

#define __builtin_amdgcn_exp2f(x) stand_in::flushed(__builtin_exp2f(x))
#define __builtin_amdgcn_logf(x) __builtin_log2f(stand_in::flushed(x))
#define __builtin_amdgcn_rsqf(x) (1 / __builtin_sqrtf(stand_in::flushed(x)))
#define __builtin_amdgcn_sinf(turns) __builtin_sin((turns)*6.283185307179586)
#define __builtin_amdgcn_cosf(turns) __builtin_cos((turns)*6.283185307179586)

#define __builtin_amdgcn_cvt_pkrtz stand_in::halves_toward_zero
#define __builtin_amdgcn_cvt_pk_f32_fp8 stand_in::decode_pair<false>
#define __builtin_amdgcn_cvt_pk_f32_bf8 stand_in::decode_pair<true>
#define __builtin_amdgcn_cvt_pk_fp8_f32 stand_in::encode_pair<false>
#define __builtin_amdgcn_cvt_pk_bf8_f32 stand_in::encode_pair<true>
#define __builtin_amdgcn_mfma_f32_16x16x16f16 stand_in::mfma
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k stand_in::mfma
#define __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8 stand_in::mfma

namespace stand_in
{
template <class T, int COUNT>
using array = T __attribute__((ext_vector_type(COUNT)));

/* The transcendental instructions know no subnormal numbers. */
inline float flushed(float x)
{
    return __builtin_fabsf(x) < __FLT_MIN__ ? 0 : x;
}

inline uint32_t halves_toward_zero(float low, float high)
{
    const auto half = [](float x) -> uint32_t {
        const _Float16 nearest = x;
        return __builtin_bit_cast(uint16_t, nearest) -
               (__builtin_fabsf(nearest) > __builtin_fabsf(x));
    };
    return half(low) | half(high) << 16;
}

template <bool IS_E5M2>
array<float, 2> decode_pair(uint32_t word, bool high)
{
    word >>= 16 * high;
    return {fnuz_values[IS_E5M2][word & 0xFF], fnuz_values[IS_E5M2][word >> 8 & 0xFF]};
}

template <bool IS_E5M2>
uint32_t encode_pair(float first, float second, uint32_t word, bool high)
{
    const uint32_t pair = fnuz_encode(first, IS_E5M2) | fnuz_encode(second, IS_E5M2) << 8;
    return high ? (word & 0xFFFF) | pair << 16 : (word & 0xFFFF0000) | pair;
}

inline array<float, 4> elements(array<_Float16, 4> operand)
{
    return __builtin_convertvector(operand, array<float, 4>);
}

inline array<float, 4> elements(array<short, 4> bfloat16)
{
    return __builtin_bit_cast(array<float, 4>, __builtin_convertvector(bfloat16, array<uint32_t, 4>)
                                                   << 16);
}

inline array<float, 8> elements(long e4m3)
{
    array<float, 8> values;
    for (int i = 0; i < 8; i++)
        values[i] = fnuz_values[0][e4m3 >> 8 * i & 0xFF];
    return values;
}

/* The last three arguments broadcast parts of the operands; the kernels pass zeros. */
template <class Operand>
array<float, 4> mfma(Operand a, Operand b, array<float, 4> sums, int, int, int)
{
    const auto left = elements(a), right = elements(b);
    lane_mfma(reinterpret_cast<const float *>(&left), reinterpret_cast<const float *>(&right),
              sizeof left / sizeof(float), reinterpret_cast<float *>(&sums));
    return sums;
}
} // namespace stand_in
