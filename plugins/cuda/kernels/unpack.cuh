/* Widens a packed tile into tensor-core fragments, with bit operations and 16-bit arithmetic. */
#pragma once

#include "packed.cuh"

/* ONE_SET: a set serves the whole tile, as with groups of 128 columns. */
template <weight_format FORMAT, tenon_dtype DTYPE, bool ONE_SET>
struct unpacker {
    static constexpr bool IS_BFLOAT = DTYPE == TENON_DTYPE_BFLOAT16;
    /* 128 or 1,024: halves whose last bit weighs one, so that an integer can be OR-ed in. */
    static constexpr uint32_t BASE = IS_BFLOAT ? 0x43004300 : 0x64006400;
    static constexpr uint32_t ONE = IS_BFLOAT ? 0x3F803F80 : 0x3C003C00;
    static constexpr uint32_t SIXTEEN = IS_BFLOAT ? 0x41804180 : 0x4C004C00;
    static constexpr uint32_t SIGNS = 0x80008000, NIBBLES = 0x000F000F;

    /* One row's share of a set, in both halves of each word. */
    struct scaling {
        uint32_t scale, minus_zero, minus_high_zero;
    };

    const uint8_t *tile;
    uint32_t row; /* the lane's upper one */
    uint32_t set_shift;

    DEVICE static uint32_t fma_pair(uint32_t a, uint32_t b, uint32_t c)
    {
        uint32_t d;
        if constexpr (IS_BFLOAT)
            asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(d) : "r"(a), "r"(b), "r"(c));
        else
            asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(d) : "r"(a), "r"(b), "r"(c));
        return d;
    }

    /* (bits & NIBBLES) | base, which the compiler would make two instructions of. */
    DEVICE static uint32_t onto(uint32_t bits, uint32_t base)
    {
        uint32_t d;
        asm("lop3.b32 %0, %1, %2, %3, 0xEA;" : "=r"(d) : "r"(bits), "n"(NIBBLES), "r"(base));
        return d;
    }

    DEVICE uint32_t scale_pair(uint32_t set) const
    {
        return *reinterpret_cast<const uint32_t *>(tile + scales_offset(FORMAT) +
                                                   2 * set_index(set, row));
    }

    DEVICE void load_set(scaling (&rows)[2], uint32_t set) const
    {
        const uint32_t index = set_index(set, row);
        const uint32_t scales = scale_pair(set);
        uint32_t zeros = 0;
        if constexpr (FORMAT != FORMAT_FP8_WIDE)
            zeros =
                *reinterpret_cast<const uint16_t *>(tile + zeros_offset(FORMAT, set_shift) + index);
        for (int i = 0; i < 2; i++) {
            const uint32_t zero = __byte_perm(zeros, BASE | SIGNS, i ? 0x5151 : 0x5050);
            rows[i].scale = __byte_perm(scales, 0, i ? 0x3232 : 0x1010);
            rows[i].minus_zero = FORMAT == FORMAT_INT4 ? zero : onto(zero, BASE | SIGNS);
            rows[i].minus_high_zero = onto(zero >> 4, BASE | SIGNS);
        }
    }

    /* Pair i, as source_row::pack_lane numbers them, before scaling. It is exact. */
    DEVICE static uint32_t widen_pair(const uint32_t (&words)[4], int i, const scaling &s)
    {
        uint32_t value;
        if constexpr (FORMAT == FORMAT_FP8_WIDE) {
            const uint32_t codes = i % 2 ? words[i / 2] : words[i / 2] << 8;
            value = (codes & SIGNS) | (codes & 0x7F007F00) >> (IS_BFLOAT ? 4 : 1);
        } else {
            value = fma_pair(onto(words[i / 4] >> i % 4 * 4, BASE), ONE, s.minus_zero);
            if constexpr (FORMAT == FORMAT_INT8)
                value = fma_pair(
                    fma_pair(onto(words[2 + i / 4] >> i % 4 * 4, BASE), ONE, s.minus_high_zero),
                    SIXTEEN, value);
        }
        return value;
    }

    /* The four steps of one half of the tile. */
    template <bool SCALED = true>
    DEVICE void widen_half(uint32_t (&a)[4][4], int half) const
    {
        uint32_t words[2][4] = {};
        for (int i = 0; i < 2; i++) {
            const uint8_t *codes = tile + codes_offset(FORMAT, half, row + 8 * i, lane_index() % 4);
            if constexpr (lane_words(FORMAT) == 2) {
                const uint2 two = *reinterpret_cast<const uint2 *>(codes);
                words[i][0] = two.x, words[i][1] = two.y;
            } else {
                const uint4 four = *reinterpret_cast<const uint4 *>(codes);
                words[i][0] = four.x, words[i][1] = four.y, words[i][2] = four.z,
                words[i][3] = four.w;
            }
        }
        scaling rows[2];
#pragma unroll
        for (int step = 0; step < 4; step++) {
            if (!ONE_SET || step == 0)
                load_set(rows, (4 * half + step) >> set_shift);
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const uint32_t pair = widen_pair(words[i % 2], 2 * step + i / 2, rows[i % 2]);
                a[step][i] = SCALED ? fma_pair(pair, rows[i % 2].scale, SIGNS) : pair;
            }
        }
    }
};
