/* The module of matrix products, dense or grouped by expert, in two shapes for each format. */
#include "factors.h"

/* For few tokens, where the time goes into reading weights. A block has a single tile of weight
 * rows, so that even a small matrix occupies the GPU, and its waves take the steps in turn. */
template <weight_format FORMAT, tenon_dtype TYPE>
DEVICE void multiply_thin(const product_params &p)
{
    using F = factors<FORMAT, TYPE>;
    constexpr uint32_t TILES = THIN_TOKENS / TILE, AHEAD = FORMAT == FORMAT_HALF ? 2 : 3;
    using wave_sums = floats4[BLOCK_WAVES][TILES][WAVE_LANES];
    LDS(wave_sums, partial);

    const token_tile tokens = block_tokens(p, THIN_TOKENS);
    if (tokens.count == 0)
        return;
    const uint32_t tile = tokens.expert * p.matrix.tiles + block_y(), steps = p.matrix.steps;
    floats4 sums[TILES] = {};
    for (uint32_t first = wave_index(); first < steps; first += AHEAD * BLOCK_WAVES) {
        typename F::stored_run stored[AHEAD];
        UNROLLED
        for (uint32_t i = 0; i < AHEAD; i++)
            stored[i] = F::load(p.matrix, tile, lesser(first + i * BLOCK_WAVES, steps - 1));
        UNROLLED
        for (uint32_t i = 0; i < AHEAD; i++) {
            const uint32_t step = first + i * BLOCK_WAVES;
            const auto weights = F::widen(stored[i]);
            UNROLLED
            for (uint32_t t = 0; t < TILES; t++) {
                if (step >= steps || t * TILE >= tokens.count)
                    continue;
                const uint64_t row = F::token_row(tokens, t * TILE + lane_line());
                const uint32_t run = (4 * step + lane_quarter()) * F::INPUT_PIECES;
                typename F::run input;
                UNROLLED
                for (uint32_t j = 0; j < F::INPUT_PIECES; j++)
                    input.pieces[j] = F::input_piece(p, row, (run + j) * PIECE_BYTES);
                F::add_step(weights, input, stored[i].sum_scales * F::step_scale(p, row, step),
                            sums[t]);
            }
        }
    }

    UNROLLED
    for (uint32_t t = 0; t < TILES; t++)
        partial[wave_index()][t][lane_index()] = sums[t];
    block_barrier();
    if (wave_index() >= TILES)
        return;
    floats4 total = 0;
    for (uint32_t wave = 0; wave < BLOCK_WAVES; wave++)
        total += partial[wave][wave_index()][lane_index()];
    F::store(p, tokens, wave_index() * TILE + lane_line(), block_y(), total);
}

/* For many tokens. Each step of the input passes through LDS, and each wave widens its own weight
 * rows once for all tokens. The next step of both waits in registers meanwhile. */
template <weight_format FORMAT, tenon_dtype TYPE>
DEVICE void multiply_wide(const product_params &p)
{
    using F = factors<FORMAT, TYPE>;
    constexpr uint32_t TILES = WIDE_TOKENS / TILE, OWN = WIDE_TILES / BLOCK_WAVES;
    constexpr uint32_t ROW_PIECES = F::STEP_BYTES / PIECE_BYTES;
    constexpr uint32_t LOADS = WIDE_TOKENS * ROW_PIECES / BLOCK_THREADS;
    using input_step = piece[WIDE_TOKENS][ROW_PIECES];
    LDS(input_step, shared);
    /* Staggered over the banks without padding, which would leave no LDS for a second block. */
    const auto held = [&](uint32_t token, uint32_t index) -> piece & {
        return shared[token][index ^ token % ROW_PIECES];
    };

    const token_tile tokens = block_tokens(p, WIDE_TOKENS);
    if (tokens.count == 0)
        return;
    const uint32_t first_tile = block_y() * WIDE_TILES + wave_index() * OWN;
    const uint32_t own_piece = thread_index() % ROW_PIECES;
    const auto own_token = [](uint32_t i) {
        return (i * BLOCK_THREADS + thread_index()) / ROW_PIECES;
    };
    piece coming[LOADS];
    typename F::stored_run stored[OWN];
    const auto fetch = [&](uint32_t step) {
        UNROLLED
        for (uint32_t i = 0; i < LOADS; i++)
            coming[i] = F::input_piece(p, F::token_row(tokens, own_token(i)),
                                       step * F::STEP_BYTES + own_piece * PIECE_BYTES);
        UNROLLED
        for (uint32_t w = 0; w < OWN; w++) {
            const uint32_t tile = lesser(first_tile + w, p.matrix.tiles - 1);
            stored[w] = F::load(p.matrix, tokens.expert * p.matrix.tiles + tile, step);
        }
    };

    floats4 sums[TILES][OWN] = {};
    fetch(0);
    for (uint32_t step = 0; step < p.matrix.steps; step++) {
        block_barrier();
        UNROLLED
        for (uint32_t i = 0; i < LOADS; i++)
            held(own_token(i), own_piece) = coming[i];
        typename F::run weights[OWN];
        floats4 scales[OWN];
        UNROLLED
        for (uint32_t w = 0; w < OWN; w++) {
            weights[w] = F::widen(stored[w]);
            scales[w] = stored[w].sum_scales;
        }
        block_barrier();
        if (step + 1 < p.matrix.steps)
            fetch(step + 1);

        UNROLLED
        for (uint32_t t = 0; t < TILES; t++) {
            if (t * TILE >= tokens.count || first_tile >= p.matrix.tiles)
                continue;
            const uint32_t token = t * TILE + lane_line();
            const float scale = F::step_scale(p, F::token_row(tokens, token), step);
            typename F::run input;
            UNROLLED
            for (uint32_t j = 0; j < F::INPUT_PIECES; j++)
                input.pieces[j] = held(token, lane_quarter() * F::INPUT_PIECES + j);
            UNROLLED
            for (uint32_t w = 0; w < OWN; w++)
                F::add_step(weights[w], input, scales[w] * scale, sums[t][w]);
        }
    }

    UNROLLED
    for (uint32_t i = 0; i < TILES * OWN; i++)
        F::store(p, tokens, i / OWN * TILE + lane_line(), first_tile + i % OWN,
                 sums[i / OWN][i % OWN]);
}

#define PRODUCTS(name, format, type)                                                               \
    KERNEL(thin_##name, BLOCK_THREADS, product_params, WAVES_PER_SIMD(2))                          \
    {                                                                                              \
        multiply_thin<format, type>(p);                                                            \
    }                                                                                              \
    KERNEL(wide_##name, BLOCK_THREADS, product_params, WAVES_PER_SIMD(2))                          \
    {                                                                                              \
        multiply_wide<format, type>(p);                                                            \
    }

#define HALF_PRODUCTS(name, format)                                                                \
    PRODUCTS(name##_float16, format, FLOAT16)                                                      \
    PRODUCTS(name##_bfloat16, format, BFLOAT16)

HALF_PRODUCTS(half, FORMAT_HALF)
HALF_PRODUCTS(fp8, FORMAT_FP8_WIDE)
HALF_PRODUCTS(int4, FORMAT_INT4)
HALF_PRODUCTS(int8, FORMAT_INT8)
PRODUCTS(fp8_e4m3, FORMAT_FP8, E4M3)
PRODUCTS(fp8_block_e4m3, FORMAT_FP8_BLOCK, E4M3)
