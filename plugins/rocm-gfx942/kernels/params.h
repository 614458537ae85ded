/* What the host tells gfx942's own kernels, beyond gpu/params.h and in the same manner. */
#ifndef TENON_ROCM_PARAMS_H
#define TENON_ROCM_PARAMS_H

#include "gpu/params.h"

enum {
    WAVE_LANES = 64,
    TILE = 16, /* an MFMA's result is TILE x TILE */
    BLOCK_WAVES = 4,
    BLOCK_THREADS = BLOCK_WAVES * WAVE_LANES, /* of every kernel that names no other number */
    PIECE_BYTES = 16,                         /* the widest load */

    /* A product advances by steps of columns. Of a step, each lane holds one run. */
    RUN_COLUMNS = 32,
    STEP_COLUMNS = 4 * RUN_COLUMNS,
    THIN_TOKENS = 2 * TILE, /* in a block of the thin kernel, which has one tile of weight rows */
    WIDE_TOKENS = 8 * TILE,
    WIDE_TILES = 2 * BLOCK_WAVES,

    WRITE_MAX_THREADS = 512,
    MAX_EXPERTS = 1024,
};

#define HEAD_SIZES(X) X(64) X(80) X(96) X(128) X(256)

/* Tiles of queries for each wave of a prefill block: as many as leave room in the registers. */
#define PREFILL_TILES(head_size) ((head_size) <= 128 ? 2U : 1U)

/* ---- Weights ---- */

typedef enum weight_format {
    FORMAT_HALF,
    FORMAT_FP8_WIDE, /* this and the integers are widened to halves in registers */
    FORMAT_INT4,
    FORMAT_INT8,
    FORMAT_FP8,       /* FP8 by FP8, scaled at the end */
    FORMAT_FP8_BLOCK, /* FP8 by FP8, scaled after each step */
    FORMAT_COUNT
} weight_format;

#define RUN_PIECES(format) ((format) == FORMAT_HALF ? 4U : (format) == FORMAT_INT4 ? 1U : 2U)
#define TAKES_FP8(format) ((format) == FORMAT_FP8 || (format) == FORMAT_FP8_BLOCK)

/* A matrix in the order in which waves read it, so that each load is one contiguous kilobyte. */
typedef struct packed_matrix {
    void *pieces; /* [expert][tile][step][piece of a run][run of the step][row of the tile] */
    /* [expert][tile][set][row of the tile]: floats, but for integers the zero replaces the lowest
     * byte. Run r has set r >> set_shift. FP8 is FNUZ, with twice the checkpoint's scale. */
    uint32_t *scales;
    uint16_t *bias; /* [expert][tile][row of the tile]; or NULL */
    uint32_t tiles, steps, sets, set_shift;
} packed_matrix;

typedef struct pack_params {
    packed_matrix matrix;
    weight_format format;
    const uint8_t *source; /* [rows][row_bytes] */
    tenon_dtype source_dtype, dtype;
    uint32_t row_bytes, columns;
    uint32_t first_row;                 /* over all experts */
    uint32_t group_columns, group_room; /* columns that share a scale, and the places they get */
} pack_params;

/* ---- Products ---- */

/* Rows that one block multiplies by one expert. */
typedef struct token_tile {
    uint32_t expert, first, count;
} token_tile;

typedef struct product_params {
    packed_matrix matrix;
    const uint8_t *input;
    uint32_t input_stride, input_bytes; /* of a row; beyond input_bytes it counts as zero */
    const float *input_scales;          /* FP8: [tokens][sets] */
    uint32_t token_count;
    const token_tile *token_tiles; /* with experts, in place of token_count; unused ones count 0 */
    void *output;
    tenon_dtype dtype;
    bool has_float_output;
    uint32_t output_stride, first_column, columns;
} product_params;

/* One block a row: the arithmetic that comes before a product, then the form its weight wants. */
typedef struct operand_params {
    uint16_t *input;
    uint32_t width, stride;
    tenon_dtype dtype;
    /* Block b reads row sources[b], or else b / fan_out. NO_INDEX leaves it idle. */
    const uint32_t *sources;
    uint32_t fan_out;

    const uint16_t *addend, *gains, *shifts; /* with gains, the norm goes to row b of `normed` */
    uint16_t *normed;
    float epsilon;
    bool centered;

    bool activates; /* in place; up follows the gate, after the gate's padding */
    tenon_nonlinearity nonlinearity;

    uint8_t *staged; /* [rows][depth] halves, or FP8 unless scaling is wide; or NULL */
    uint32_t depth;
    const uint32_t *choices, *places; /* with experts, [b]: the expert, and the staged row */
    const uint32_t *order;            /* [expert][depth]: the input column, or NO_INDEX; or NULL */
    tenon_input_scaling scaling;
    const float *static_scales; /* [expert] */
    float *scales;
} operand_params;

typedef struct route_params {
    const step_row *rows;
    uint32_t row_count, expert_count, fan_out;
    const float *logits;
    uint32_t logit_stride;
    bool renormalize;
    /* [row_count][fan_out]; NO_INDEX for padding. A place is a row in the order of experts. */
    uint32_t *choices, *places;
    float *shares;
    token_tile *token_tiles;
    uint32_t tile_tokens, tile_count;

    const uint16_t *results;   /* [places][stride] */
    const float *shared_gates; /* [rows][VECTOR_HALVES], with the shared expert in `output` */
    uint16_t *output;
    uint32_t width, stride;
    tenon_dtype dtype;
} route_params;

#endif
