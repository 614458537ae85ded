/* A task is a block of rows times a strip of panels. It sums into a tile of its own, a chunk of
 * the depth at a time. The chunks depend on the weight alone, and so does a row's rounding. */
#include "matmul.h"

#include "activation.h"
#include "weight.h"

enum {
    TILE_ROWS = 192, /* a chunk of their input stays in the second-level cache */
    MAX_STRIP_PANELS = 8,
    TILE_STRIDE = (MAX_STRIP_PANELS + 1) * PANEL_WIDTH,
    GATHER_STRIDE = MAX_DEPTH + PANEL_WIDTH,
    TASKS_PER_THREAD = 8,
    /* In float32 nothing hides the error of a long running sum, so its chunks are shorter. */
    FLOAT32_DEPTH = 64,
};

struct matmul_scratch {
    float tiles[2][TILE_ROWS * TILE_STRIDE];
    float gathered[TILE_ROWS * GATHER_STRIDE]; /* a chunk of the input, in column_order */
};

typedef struct matmul_job {
    const cpu_kernels *kernels;
    const matmul_args *args;
    matmul_scratch *scratch;
    const matrix *parts;
    uint32_t max_depth, block_rows, strip_panels, strip_count;
} matmul_job;

typedef struct tile_bounds {
    uint32_t first_row, rows, first_panel, panel_count;
    uint32_t width; /* without the padding of a last panel */
} tile_bounds;

matmul_scratch *matmul_reserve(tenon_device *device)
{
    return device_take(device, device->thread_count, sizeof(matmul_scratch));
}

static void gather_input(panel_product *product, const float *input, size_t stride,
                         const uint32_t *order, float *gathered)
{
    for (size_t row = 0; row < product->rows; row++)
        for (size_t k = 0; k < product->depth; k++)
            gathered[row * GATHER_STRIDE + k] = input[row * stride + order[k]];
    product->input = gathered;
    product->input_stride = GATHER_STRIDE;
}

static void fill_tile(const matmul_job *job, const matrix *part, tile_bounds bounds,
                      float *gathered, float *tile)
{
    const float *input = activation_row(job->args->input, bounds.first_row);
    const size_t stride = job->args->input->stride;
    const size_t first_lane = (size_t)bounds.first_panel * PANEL_WIDTH;
    const uint8_t *panels[MAX_STRIP_PANELS];
    panel_product product = {
        .dtype = part->dtype,
        .rows = bounds.rows,
        .panel_count = bounds.panel_count,
        .panels = panels,
        .step_bytes = part->step_bytes,
        .input_stride = stride,
        .output = tile,
        .output_stride = TILE_STRIDE,
    };
    for (uint32_t k = 0; k < part->columns; k += product.depth) {
        const uint32_t left = MIN(part->columns - k, part->group_columns - k % part->group_columns);
        const size_t scale =
            (size_t)(k / part->group_columns) * part->panel_count * PANEL_WIDTH + first_lane;
        product.depth = divide_up(left, divide_up(left, job->max_depth));
        for (size_t i = 0; i < bounds.panel_count; i++)
            panels[i] = part->panels.bytes + (bounds.first_panel + i) * part->panel_bytes +
                        k * part->step_bytes;
        product.scales = part->scales ? part->scales + scale : NULL;
        product.zeros = part->zeros ? part->zeros + scale : NULL;
        product.input = input + k;
        if (part->column_order)
            gather_input(&product, input, stride, part->column_order + k, gathered);
        job->kernels->multiply(&product);
        product.accumulate = true;
    }
    for (size_t row = 0; part->bias && row < bounds.rows; row++) {
        float *sums = tile + row * TILE_STRIDE;
        job->kernels->mix(sums, sums, 1, part->bias + first_lane, 1, bounds.width);
    }
}

static void run_task(const void *argument, uint32_t task, uint32_t thread)
{
    const matmul_job *job = argument;
    const matmul_args *args = job->args;
    matmul_scratch *scratch = &job->scratch[thread];

    const matrix *part = job->parts;
    uint32_t strip = task % job->strip_count, column = 0;
    for (; strip >= divide_up(part->panel_count, job->strip_panels); part++) {
        strip -= divide_up(part->panel_count, job->strip_panels);
        column += part->rows;
    }
    tile_bounds bounds = {.first_row = task / job->strip_count * job->block_rows,
                          .first_panel = strip * job->strip_panels};
    bounds.rows = MIN(job->block_rows, args->rows - bounds.first_row);
    bounds.panel_count = MIN(job->strip_panels, part->panel_count - bounds.first_panel);
    bounds.width =
        MIN(bounds.panel_count * PANEL_WIDTH, part->rows - bounds.first_panel * PANEL_WIDTH);
    column += bounds.first_panel * PANEL_WIDTH;

    const bool is_gated = args->weight->role == TENON_ROLE_GATE_UP;
    fill_tile(job, part, bounds, scratch->gathered, scratch->tiles[0]);
    if (is_gated)
        fill_tile(job, part + 1, bounds, scratch->gathered, scratch->tiles[1]);

    for (size_t i = 0; i < bounds.rows; i++) {
        const size_t row = bounds.first_row + i;
        const float *sums = scratch->tiles[0] + i * TILE_STRIDE;
        float *output =
            activation_row(args->output, args->targets ? args->targets[row] : row) + column;
        if (is_gated)
            job->kernels->gate(output, sums, scratch->tiles[1] + i * TILE_STRIDE, bounds.width);
        else if (args->ungated)
            job->kernels->activate(output, sums, args->ungated, bounds.width);
        else if (args->targets)
            job->kernels->mix(output, output, 1, sums, args->shares[row], bounds.width);
        else
            memcpy(output, sums, bounds.width * sizeof(float));
    }
}

void matmul_run(const tenon_device *device, matmul_args args)
{
    if (args.rows == 0)
        return;
    const tenon_weight *weight = args.weight;
    const bool is_float32 = device->requirements.model_dtype == TENON_DTYPE_FLOAT32;
    matmul_job job = {
        .kernels = device->kernels,
        .args = &args,
        .scratch = device->matmul,
        .parts = &weight->parts[(size_t)args.expert * weight->part_count],
        .max_depth = is_float32 ? FLOAT32_DEPTH : MAX_DEPTH,
        .block_rows = divide_up(args.rows, divide_up(args.rows, TILE_ROWS)),
        .strip_panels = MAX_STRIP_PANELS,
    };
    /* Wide strips read the input less often, but each thread needs several tasks. */
    const uint32_t blocks = divide_up(args.rows, job.block_rows);
    const uint32_t panels = blocks * divide_up(weight->rows, PANEL_WIDTH);
    if (panels / job.strip_panels < device->thread_count * TASKS_PER_THREAD)
        job.strip_panels = PANEL_BATCH;
    /* Fewer panels at once draw less from memory, so that is only to keep threads from idling. */
    if (args.rows <= 2 && panels / job.strip_panels < device->thread_count)
        job.strip_panels = 2;

    const uint32_t stacked = weight->role == TENON_ROLE_GATE_UP ? 1 : weight->part_count;
    for (uint32_t i = 0; i < stacked; i++)
        job.strip_count += divide_up(job.parts[i].panel_count, job.strip_panels);
    pool_run(device->pool, run_task, &job, blocks * job.strip_count);
}
