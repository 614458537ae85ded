/* The panel product. Stored numbers are widened in registers. Where that is costly and the rows
 * are many, they share one widened copy, which gives the same bits. Part of vector_kernels.h. */
#ifndef TENON_CPU_VECTOR_MULTIPLY_H
#define TENON_CPU_VECTOR_MULTIPLY_H

#include "vector_widen.h"

enum {
    BLOCK_ROWS = 6,
    PAIRED_ROWS = 2, /* so few rows take at least two panels, to hide the latency of an FMA */
    MAX_BLOCK_PANELS = MAX(BLOCK_PANELS, 2),
    UNROLLED_STEPS = BLOCK_PANELS == 1 ? 2 : 1, /* a small block would feel the loop's own cost */
    PREFETCH_BYTES = 1024,
};

/* A block of the output whose sums stay in registers. */
typedef struct block {
    size_t first_row, row_count, first_panel, panel_count;
    const uint8_t *panels[MAX_BLOCK_PANELS];
    size_t step_bytes, prefetch_bytes;
    panel_step scales[MAX_BLOCK_PANELS];
} block;

/* The first three arguments are constants. */
VECTOR SPECIALIZED void multiply_block(tenon_dtype dtype, size_t row_count, size_t panel_count,
                                       const panel_product *product, const block *own)
{
    const float *input = product->input + own->first_row * product->input_stride;
    panel_step zeros[MAX_BLOCK_PANELS];
    floats sums[BLOCK_ROWS][MAX_BLOCK_PANELS * STEP_VECTORS];
    const size_t vectors = panel_count * STEP_VECTORS;
#pragma GCC unroll 4
    for (size_t panel = 0; panel < panel_count; panel++)
        zeros[panel] = load_zeros(dtype, product, own->first_panel + panel);
#pragma GCC unroll 24
    for (size_t i = 0; i < row_count * vectors; i++)
        sums[i / vectors][i % vectors] = splat(0);

#pragma GCC unroll UNROLLED_STEPS
    for (size_t k = 0, offset = 0; k < product->depth; k++, offset += own->step_bytes) {
        panel_step weights[MAX_BLOCK_PANELS];
#pragma GCC unroll 4
        for (size_t panel = 0; panel < panel_count; panel++) {
            weights[panel] = load_step(dtype, own->panels[panel] + offset, zeros[panel]);
            __builtin_prefetch(own->panels[panel] + offset + own->prefetch_bytes);
        }
#pragma GCC unroll 24
        for (size_t i = 0; i < row_count * vectors; i++) {
            const size_t row = i / vectors, vector = i % vectors;
            sums[row][vector] = multiply_add(
                splat(input[row * product->input_stride + k]),
                weights[vector / STEP_VECTORS].parts[vector % STEP_VECTORS], sums[row][vector]);
        }
    }

    /* Adding zeros in place of the output saves a second copy of this loop in every block. */
    static const float nothing[MAX_BLOCK_PANELS * PANEL_WIDTH];
    const size_t stride = product->output_stride, before_stride = product->accumulate ? stride : 0;
    float *output = product->output + own->first_row * stride + own->first_panel * PANEL_WIDTH;
    const float *before = product->accumulate ? output : nothing;
#pragma GCC unroll 24
    for (size_t i = 0; i < row_count * vectors; i++) {
        const size_t row = i / vectors, vector = i % vectors;
        const floats scales = own->scales[vector / STEP_VECTORS].parts[vector % STEP_VECTORS];
        store_floats(output + row * stride + vector * LANES,
                     multiply_add(sums[row][vector], scales,
                                  load_floats(before + row * before_stride + vector * LANES)));
    }
}

VECTOR SPECIALIZED void multiply_rows(tenon_dtype dtype, size_t row_count,
                                      const panel_product *product, const block *own)
{
    if (row_count <= PAIRED_ROWS && own->panel_count == 2)
        multiply_block(dtype, row_count, 2, product, own);
    else if (BLOCK_PANELS > 1 && own->panel_count == BLOCK_PANELS)
        multiply_block(dtype, row_count, BLOCK_PANELS, product, own);
    else
        multiply_block(dtype, row_count, 1, product, own);
}

VECTOR SPECIALIZED void multiply_type(tenon_dtype dtype, const panel_product *product,
                                      const block *own)
{
    if (own->row_count == BLOCK_ROWS)
        multiply_rows(dtype, BLOCK_ROWS, product, own);
    else if (own->row_count == 5)
        multiply_rows(dtype, 5, product, own);
    else if (own->row_count == 4)
        multiply_rows(dtype, 4, product, own);
    else if (own->row_count == 3)
        multiply_rows(dtype, 3, product, own);
    else if (own->row_count == 2)
        multiply_rows(dtype, 2, product, own);
    else
        multiply_rows(dtype, 1, product, own);
}

/* Not inlined, since the loops around it would take the registers that a block needs. */
VECTOR __attribute__((noinline)) static void
multiply_any(tenon_dtype dtype, const panel_product *product, const block *own)
{
    FOR_DTYPE(dtype, multiply_type, product, own);
}

/* Avoids a last block of one or two rows, which would wait on its own sums. */
static size_t next_row_count(size_t left)
{
    return left == 7 || left == 8 ? 4 : MIN(left, BLOCK_ROWS);
}

static size_t next_panel_count(size_t rows, size_t left)
{
    const size_t pair = rows <= PAIRED_ROWS && left >= 2 ? 2 : 1;
    return left >= BLOCK_PANELS ? MAX(pair, BLOCK_PANELS) : pair;
}

VECTOR SPECIALIZED void widen(tenon_dtype dtype, const panel_product *product, size_t panel,
                              panel_step *wide)
{
    const uint8_t *step = product->panels[panel];
    const size_t depth = product->depth, step_bytes = product->step_bytes;
    const panel_step zeros = load_zeros(dtype, product, panel);
    for (size_t k = 0; k < depth; k++, step += step_bytes) {
        __builtin_prefetch(step + PREFETCH_BYTES);
        wide[k] = load_step(dtype, step, zeros);
    }
}

VECTOR SPECIALIZED panel_step load_scales(const panel_product *product, size_t panel)
{
    panel_step scales;
    for (size_t part = 0; part < STEP_VECTORS; part++) {
        scales.parts[part] = splat(missing_factor(product->dtype));
        if (product->scales)
            scales.parts[part] *= load_floats(product->scales + panel * PANEL_WIDTH + part * LANES);
    }
    return scales;
}

VECTOR static void multiply(const panel_product *product)
{
    _Alignas(CACHE_LINE_BYTES) panel_step wide[BLOCK_PANELS * MAX_DEPTH];
    const bool widens = product->rows > BLOCK_ROWS && !number_is_wide(product->dtype);
    block own;
    own.prefetch_bytes = 0;
    own.step_bytes = widens ? sizeof *wide : product->step_bytes;
    for (own.first_panel = 0; own.first_panel < product->panel_count;
         own.first_panel += own.panel_count) {
        own.panel_count = next_panel_count(product->rows, product->panel_count - own.first_panel);
        for (size_t i = 0; i < own.panel_count; i++) {
            own.scales[i] = load_scales(product, own.first_panel + i);
            own.panels[i] = product->panels[own.first_panel + i];
            if (widens) {
                panel_step *copy = wide + i * product->depth;
                FOR_DTYPE(product->dtype, widen, product, own.first_panel + i, copy);
                own.panels[i] = (const uint8_t *)copy;
            }
        }
        for (own.first_row = 0; own.first_row < product->rows; own.first_row += own.row_count) {
            own.row_count = next_row_count(product->rows - own.first_row);
            /* The first rows bring a panel in from memory, so later ones can fetch what follows. */
            if (!widens)
                own.prefetch_bytes =
                    own.first_row ? product->depth * own.step_bytes : PREFETCH_BYTES;
            multiply_any(widens ? TENON_DTYPE_FLOAT32 : product->dtype, product, &own);
        }
    }
}

#endif
