#include "tiling.h"

#include "counts.h"

#include <math.h>

enum {
    MAX_STAGES = 16,
    MAX_SHARERS = 8,
    SMALL_BLOCK_BYTES = 196 << 10, /* of shared memory; the rest is for the row kernel before */
    BYTES_IN_FLIGHT = 64 << 10,    /* on each processor: enough to keep memory busy */
};

/* A processor's rates for each clock, and costs in clocks. Only their ratios matter. */
static const double half_products = 2048, l2_bytes = 36, memory_bytes = 14;
static const double tile_clocks = 1000, trip_clocks = 1500, widening_clocks = 500,
                    promoting_clocks = 230;

static uint32_t stage_bytes(const weight_slab *slab, product_shape shape)
{
    const uint32_t inputs = (is_packed(slab->format) ? 2 : 1) * shape.tokens * TILE_ROW_BYTES;
    const uint32_t scales =
        slab->scaling == TENON_INPUT_PER_ROW || slab->scaling == TENON_INPUT_PER_GROUP
            ? shape.tokens * (uint32_t)sizeof(float)
            : 0;
    return round_up(inputs + shape.stack * slab->tile_bytes + scales, 1024);
}

/* Experts get unequal shares, so each leaves about half a tile empty. */
static uint32_t token_tiles(const tiling_problem *problem, uint32_t tokens)
{
    const uint32_t experts = smaller(problem->slab->expert_count, problem->rows);
    if (problem->slab->expert_count == 1)
        return divide_up(problem->rows, tokens);
    return larger(experts, problem->rows / tokens + experts / 2);
}

static double estimate(const tiling_problem *problem, product_shape shape, const tiling *cut)
{
    const weight_slab *slab = problem->slab;
    const uint32_t rows = shape.stack * TILE_ROWS, processors = cut->blocks;
    const uint32_t across = round_up(token_tiles(problem, shape.tokens),
                                     cut->pairing == PAIRING_SHARES_WEIGHTS ? 2 : 1);
    const uint32_t tiles = across * divide_up(slab->width, rows), leftovers = tiles % processors;
    /* A stage of FP8 has twice the columns of one of halves, at twice the rate. */
    const double products = (is_packed(slab->format) ? 128.0 : 64.0) * rows * shape.tokens;
    /* Widening takes so long that one tile cannot hide it; two that share their input can. */
    const double widening = !is_packed(slab->format) ? 0
                            : shape.stack == 1       ? widening_clocks
                                                     : widening_clocks / 2;
    const double together = (double)cut->blocks / problem->processor_count;
    const double weights = shape.stack * slab->tile_bytes, inputs = cut->stage_bytes - weights;
    const double loaded = weights / (cut->pairing == PAIRING_SHARES_WEIGHTS ? 2 : 1) +
                          inputs / (cut->pairing == PAIRING_SHARES_INPUTS ? 2 : 1);
    const bool promotes = slab->format == FORMAT_FP8 || slab->format == FORMAT_FP8_BLOCK;
    const double step =
        fmax(products / half_products * together + (promotes ? promoting_clocks : widening),
             loaded / l2_bytes * together);
    const double sum_bytes = 4.0 * rows * smaller(shape.tokens, problem->rows);
    const double tile = slab->steps * step + tile_clocks + sum_bytes / l2_bytes;

    const uint32_t rounds = tiles / processors;
    double last_round = leftovers ? tile : 0;
    const uint32_t sharers = leftovers ? smaller(cut->max_sharers, processors / leftovers) : 1;
    if (sharers > 1)
        last_round = tile / sharers +
                     trip_clocks * divide_up(sharers, 4) *
                         divide_up(shape.stack * shape.tokens / 16, sharers) +
                     (1 + 2 * log2(sharers)) * sum_bytes / l2_bytes;
    const double read =
        (double)slab->data_bytes / slab->expert_count * smaller(slab->expert_count, problem->rows);
    const double clocks = rounds * tile + last_round;
    /* Where memory is the limit, the rest still breaks ties. */
    return fmax(clocks, read / memory_bytes / problem->processor_count) + clocks / 4;
}

/* Returns no stages if the shape does not fit. */
static tiling lay_out(const tiling_problem *problem, uint32_t shape_index)
{
    const product_shape shape = problem->shapes[shape_index];
    const bool is_small = shape.stack * shape.tokens <= 64;
    /* Widening is a long chain of dependent steps, which a second block's warps hide. */
    const uint32_t together = shape.tokens <= 16 && is_packed(problem->slab->format) &&
                                      problem->shared_bytes > SMALL_BLOCK_BYTES
                                  ? 2
                                  : 1;
    const uint32_t room =
        is_small ? smaller(problem->shared_bytes, SMALL_BLOCK_BYTES) : problem->shared_bytes;
    const uint32_t turning =
        problem->is_hopper ? smaller(shape.tokens, TURNED_TOKENS) * TURNING_BYTES : 0;

    tiling cut = {
        .shape_index = shape_index,
        .blocks = together * problem->processor_count,
        .stage_bytes = stage_bytes(problem->slab, shape),
    };
    const uint32_t stages = (room / together - turning) / (cut.stage_bytes + STAGE_BARRIER_BYTES);
    cut.stages = stages < 2 ? 0 : smaller(stages, MAX_STAGES);
    cut.stages_in_flight =
        is_small ? divide_up(BYTES_IN_FLIGHT / together, problem->slab->tile_bytes) : cut.stages;
    cut.shared_bytes = cut.stages * (cut.stage_bytes + STAGE_BARRIER_BYTES) + turning;
    return cut;
}

/* Pairs need whole boxes to halve. An odd tile of tokens can have an idle partner. */
static bool can_pair(const tiling_problem *problem, product_shape shape, block_pairing pairing)
{
    const weight_slab *slab = problem->slab;
    if (pairing == PAIRING_NONE)
        return true;
    if (!problem->is_hopper || problem->processor_count % 2 != 0 ||
        shape.tokens < LEAST_PAIRED_TOKENS || problem->rows < shape.tokens)
        return false;
    if (pairing == PAIRING_SHARES_WEIGHTS)
        return slab->is_whole;
    return divide_up(slab->width, shape.stack * TILE_ROWS) % 2 == 0;
}

tiling tiling_choose(const tiling_problem *problem)
{
    const uint32_t most_sharers = smaller(MAX_SHARERS, problem->slab->steps);
    tiling best = {0};
    double least = INFINITY;
    for (uint32_t i = 0; i < MAX_PRODUCT_SHAPES && problem->shapes[i].tokens; i++) {
        const product_shape shape = problem->shapes[i];
        tiling cut = lay_out(problem, i);
        /* Experts keep to the tokens that every format has, since their two products must agree. */
        const bool is_odd = (shape.tokens & (shape.tokens - 1)) != 0 && !problem->slab->is_whole;
        if (cut.stages == 0 || is_odd || (problem->tokens && shape.tokens != problem->tokens))
            continue;
        for (cut.pairing = PAIRING_NONE; cut.pairing <= PAIRING_SHARES_INPUTS; cut.pairing++) {
            if (!can_pair(problem, shape, cut.pairing))
                continue;
            for (cut.max_sharers = 1; cut.max_sharers <= most_sharers; cut.max_sharers *= 2) {
                const double clocks = estimate(problem, shape, &cut);
                if (clocks < least) {
                    least = clocks;
                    best = cut;
                }
            }
        }
        if (shape.tokens >= problem->rows && problem->shapes[i + 1].tokens != shape.tokens)
            break;
    }
    return best;
}
