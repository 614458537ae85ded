#include "tiling.h"

#include "counts.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_STAGES = 12,
    MAX_SPLIT = 8,
    STAGE_BARRIER_BYTES = 16
};

/* A processor's rates for each clock, and costs in clocks. Only their ratios matter. */
static const double half_products = 1800, l2_bytes = 40, memory_bytes = 14;
static const double tile_clocks = 1000, join_clocks = 3000;

static uint32_t stage_bytes(const weight_slab *slab, product_shape shape)
{
    const uint32_t inputs = (is_packed(slab->format) ? 2 : 1) * shape.tokens * TILE_ROW_BYTES;
    const uint32_t scales =
        slab->format == FORMAT_FP8_BLOCK ? shape.tokens * (uint32_t)sizeof(float) : 0;
    return round_up(inputs + shape.stack * slab->tile_bytes + scales, 1024);
}

/* Experts get unequal shares, so each leaves about half a tile empty. */
static uint32_t token_tiles(const tiling_problem *problem, uint32_t tokens)
{
    const uint32_t experts = smaller(problem->slab->expert_count, problem->rows);
    if (problem->slab->expert_count == 1)
        return divide_up(problem->rows, tokens);
    return larger(experts, problem->rows / tokens + experts * 2 / 3);
}

static double estimate(const tiling_problem *problem, product_shape shape, const tiling *cut)
{
    const weight_slab *slab = problem->slab;
    const uint32_t rows = shape.stack * TILE_ROWS, processors = problem->processor_count;
    const uint32_t across = token_tiles(problem, shape.tokens);
    const uint32_t tiles = across * divide_up(slab->width, rows), leftovers = tiles % processors;
    /* A stage of FP8 has twice the columns of one of halves, at twice the rate. */
    const double products = (is_packed(slab->format) ? 128.0 : 64.0) * rows * shape.tokens;
    const double step = fmax(products / half_products, cut->stage_bytes / l2_bytes);
    const double sum_bytes = 4.0 * rows * smaller(shape.tokens, problem->rows);
    const double tile = slab->steps * step + tile_clocks + sum_bytes / l2_bytes;

    const uint32_t rounds = tiles / processors;
    double last_round = leftovers ? tile : 0;
    if (leftovers && cut->max_split > 1) {
        const double split = fmin(cut->max_split, (double)processors / leftovers);
        last_round = tile / split + join_clocks + (split + 2) * sum_bytes / l2_bytes;
    }
    const double read =
        (double)slab->data_bytes / slab->expert_count * smaller(slab->expert_count, problem->rows);
    const double clocks = rounds * tile + last_round;
    /* Where memory is the limit, the rest still breaks ties. */
    return fmax(clocks, read / memory_bytes / processors) + clocks / 4;
}

static uint32_t tune(const char *name, uint32_t usual)
{
    const char *value = getenv(name);
    return value ? (uint32_t)atoi(value) : usual;
}

tiling tiling_choose(const tiling_problem *problem)
{
    tiling best = {0};
    double least = INFINITY;
    for (uint32_t i = 0; i < MAX_PRODUCT_SHAPES && problem->shapes[i].tokens; i++) {
        const product_shape shape = problem->shapes[i];
        if (tune("X_SHAPE", i) != i)
            continue;
        /* Small blocks leave room for the next product's to start beside them. */
        const uint32_t room = shape.tokens <= 32
                                  ? smaller(problem->shared_bytes, tune("X_ROOM", 108) << 10)
                                  : problem->shared_bytes;
        tiling cut = {.shape_index = i, .stage_bytes = stage_bytes(problem->slab, shape)};
        cut.stages = smaller(room / (cut.stage_bytes + STAGE_BARRIER_BYTES), MAX_STAGES);
        cut.shared_bytes = cut.stages * (cut.stage_bytes + STAGE_BARRIER_BYTES);
        if (cut.stages < 2 || (problem->tokens && shape.tokens != problem->tokens))
            continue;
        for (cut.max_split = 1; cut.max_split <= MAX_SPLIT; cut.max_split *= 2) {
            if (tune("X_SPLIT", cut.max_split) != cut.max_split)
                continue;
            const double clocks = estimate(problem, shape, &cut);
            if (clocks < least) {
                least = clocks;
                best = cut;
            }
        }
    }
    return best;
}
