/* What the two product kernels share: a lane's part of one step, and of one tile of results.
 * Weights are the MFMA's A and tokens its B, so a lane ends with four neighbouring outputs. */
#pragma once

#include "numbers.h"

/* TYPE is what the MFMA takes: the model's dtype, or E4M3. */
template <weight_format FORMAT, tenon_dtype TYPE>
struct factors {
    static constexpr uint32_t INPUT_PIECES = TYPE == E4M3 ? 2 : 4;
    static constexpr uint32_t STEP_BYTES = 4 * INPUT_PIECES * PIECE_BYTES; /* of an input row */
    static constexpr bool IS_WIDENED = FORMAT != FORMAT_HALF && !TAKES_FP8(FORMAT);

    struct run {
        piece pieces[INPUT_PIECES];
    };

    struct stored_run {
        piece pieces[RUN_PIECES(FORMAT)];
        uint32_t scale;     /* IS_WIDENED: of the lane's weight row */
        floats4 sum_scales; /* FORMAT_FP8_BLOCK: of the lane's results */
    };

    /* Tiles count through all experts. */
    static DEVICE const uint32_t *scales(const packed_matrix &m, uint32_t tile, uint32_t set)
    {
        return m.scales + (uint64_t{tile} * m.sets + set) * TILE;
    }

    static DEVICE stored_run load(const packed_matrix &m, uint32_t tile, uint32_t step)
    {
        const piece *pieces = static_cast<const piece *>(m.pieces) +
                              (uint64_t{tile} * m.steps + step) * RUN_PIECES(FORMAT) * WAVE_LANES;
        stored_run stored = {};
        UNROLLED
        for (uint32_t i = 0; i < RUN_PIECES(FORMAT); i++)
            stored.pieces[i] = pieces[i * WAVE_LANES + lane_index()];
        if constexpr (IS_WIDENED)
            stored.scale = scales(m, tile, (4 * step + lane_quarter()) >> m.set_shift)[lane_line()];
        if constexpr (FORMAT == FORMAT_FP8_BLOCK)
            stored.sum_scales =
                reinterpret_cast<const floats4 *>(scales(m, tile, step))[lane_quarter()];
        return stored;
    }

    /* Four codes, a byte each. Both products with the scale are exact. */
    static DEVICE halves4 widen_word(uint32_t codes, uint32_t scale_bits)
    {
        if constexpr (FORMAT == FORMAT_FP8_WIDE)
            return to_operand<TYPE>(from_fp8<E4M3>(codes) * bits_as<float>(scale_bits));
        const float scale = bits_as<float>(scale_bits & ~0xFFU), zero = scale_bits & 0xFF;
        const floats4 x = __builtin_convertvector(bits_as<vec<uint8_t, 4>>(codes), floats4);
        return to_operand<TYPE>(x * scale - zero * scale);
    }

    static DEVICE run widen(const stored_run &stored)
    {
        run weights;
        UNROLLED
        for (uint32_t i = 0; i < INPUT_PIECES; i++) {
            if constexpr (FORMAT == FORMAT_INT4) {
                const uint32_t word = stored.pieces[0][i];
                weights.pieces[i].lo = widen_word(word & 0x0F0F0F0F, stored.scale);
                weights.pieces[i].hi = widen_word(word >> 4 & 0x0F0F0F0F, stored.scale);
            } else if constexpr (IS_WIDENED) {
                const piece words = stored.pieces[i / 2];
                weights.pieces[i].lo = widen_word(words[i % 2 * 2], stored.scale);
                weights.pieces[i].hi = widen_word(words[i % 2 * 2 + 1], stored.scale);
            } else {
                weights.pieces[i] = stored.pieces[i];
            }
        }
        return weights;
    }

    /* Tokens beyond a tile's last repeat it. */
    static DEVICE uint64_t token_row(const token_tile &tokens, uint32_t token)
    {
        return tokens.first + lesser(token, tokens.count - 1);
    }

    static DEVICE piece input_piece(const product_params &p, uint64_t row, uint32_t offset)
    {
        const uint8_t *at = p.input + row * p.input_stride + offset;
        return offset < p.input_bytes ? *reinterpret_cast<const piece *>(at) : 0;
    }

    static DEVICE float step_scale(const product_params &p, uint64_t row, uint32_t step)
    {
        return FORMAT == FORMAT_FP8_BLOCK ? p.input_scales[row * p.matrix.steps + step] : 1;
    }

    static DEVICE void add_step(const run &weights, const run &input, floats4 scales, floats4 &sums)
    {
        floats4 step = FORMAT == FORMAT_FP8_BLOCK ? 0 : sums;
        UNROLLED
        for (uint32_t i = 0; i < INPUT_PIECES; i++) {
            step = mfma<TYPE>(weights.pieces[i].lo, input.pieces[i].lo, step);
            step = mfma<TYPE>(weights.pieces[i].hi, input.pieces[i].hi, step);
        }
        sums = FORMAT == FORMAT_FP8_BLOCK ? sums + step * scales : step;
    }

    /* `tile` is within the expert. */
    static DEVICE void store(const product_params &p, const token_tile &tokens, uint32_t token,
                             uint32_t tile, floats4 sums)
    {
        const uint32_t column = tile * TILE + 4 * lane_quarter();
        if (token >= tokens.count || column >= p.columns)
            return;
        const uint64_t row = tokens.first + token;
        const uint64_t weight_row = uint64_t{tokens.expert} * p.matrix.tiles * TILE + column;
        if constexpr (FORMAT == FORMAT_FP8)
            sums *= *reinterpret_cast<const floats4 *>(p.matrix.scales + weight_row) *
                    p.input_scales[row];
        if (p.matrix.bias)
            sums += load_halves<4>(p.dtype, p.matrix.bias + weight_row);

        const uint64_t at = row * p.output_stride + p.first_column + column;
        const uint32_t count = lesser(p.columns - column, 4U);
        if (p.has_float_output)
            store_some<float>(static_cast<float *>(p.output) + at, sums, count);
        else
            store_some<uint16_t>(static_cast<uint16_t *>(p.output) + at,
                                 to_halves<4>(p.dtype, sums), count);
    }

    template <class T>
    static DEVICE void store_some(T *target, vec<T, 4> values, uint32_t count)
    {
        if (count == 4)
            return (void)__builtin_memcpy(target, &values, sizeof values);
        for (uint32_t i = 0; i < count; i++, values = values.yzwx)
            target[i] = values.x;
    }
};

/* The grid is tiles of tokens x groups of weight rows, so that neighbours share their weights. */
DEVICE token_tile block_tokens(const product_params &p, uint32_t most)
{
    if (p.token_tiles)
        return p.token_tiles[block_x()];
    return {0, block_x() * most, lesser(p.token_count - block_x() * most, most)};
}
