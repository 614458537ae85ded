/* The conformance suite's sweeps must run each variant of the product kernels that models get. */
#include "conform/sweep.h"
#include "cuda_shapes.h"

#include <setjmp.h>

#include <cmocka.h>

enum {
    LARGEST_STEP = 8192
};

static const struct card {
    const char *name;
    uint32_t processor_count, shared_kilobytes;
    bool is_hopper, has_fp8_cores;
} cards[] = {
    {"H100", 132, 227, true, true},
    {"A100", 108, 163, false, false},
    {"L40", 142, 99, false, true},
};

static const struct model {
    const char *name;
    uint32_t hidden_size, qkv_width, ffn_size;
} models[] = {
    {"Llama-3.2-1B", 2048, 3072, 8192},  {"LLaMA-7B", 4096, 12288, 11008},
    {"Llama-3.1-8B", 4096, 6144, 14336}, {"Llama-3.1-70B", 8192, 10240, 28672},
    {"Qwen2.5-7B", 3584, 4608, 18944},   {"Qwen2.5-32B", 5120, 7168, 27648},
};

typedef struct product {
    uint32_t columns, part_rows;
    bool is_gated;
} product;

typedef struct coverage {
    const struct card *card;
    const test_weight_format *format;
    bool is_swept[FORMAT_COUNT][MAX_PRODUCT_SHAPES][PAIRING_SHARES_INPUTS + 1][2];
} coverage;

static weight_slab slab_of(const coverage *self, product size)
{
    const test_weight_format *format = self->format;
    const tenon_weight_part part = {
        .dtype = format->dtype ? format->dtype : TENON_DTYPE_BFLOAT16,
        .rows = size.part_rows,
        .scale_rows = format->scale_rows,
        .scale_columns = format->scale_columns,
        .input_scaling = format->input_scaling,
    };
    const tenon_weight_args args = {
        .role = size.is_gated ? TENON_ROLE_GATE_UP : TENON_ROLE_LINEAR,
        .columns = size.columns,
        .part_count = 1 + size.is_gated,
        .parts = (const tenon_weight_part *const[]){&part, &part},
    };
    weight_slab slab;
    tenon_error error;
    assert_int_equal(slab_lay_out(&slab, &args, 0, self->card->has_fp8_cores, &error), TENON_OK);
    assert_true(slab.is_whole);
    return slab;
}

/* NULL where cuBLASLt multiplies. */
static bool *entry_of(coverage *self, product size, uint32_t rows)
{
    const weight_slab slab = slab_of(self, size);
    if (tiling_prefers_blas(&slab, rows, self->card->is_hopper))
        return NULL;
    const tiling cut = tiling_choose(&(tiling_problem){
        .slab = &slab,
        .shapes = shapes_of(slab.format, self->card->is_hopper),
        .processor_count = self->card->processor_count,
        .shared_bytes = self->card->shared_kilobytes << 10,
        .is_hopper = self->card->is_hopper,
        .rows = rows,
        .can_flip = true,
    });
    return &self->is_swept[slab.format][cut.shape_index][cut.pairing][size.is_gated];
}

static void mark(coverage *self, product size, uint32_t most_rows)
{
    for (uint32_t rows = 1; rows <= most_rows; rows = sweep_next_rows(rows)) {
        bool *is_swept = entry_of(self, size, rows);
        if (is_swept)
            *is_swept = true;
    }
}

static void require(coverage *self, const struct model *model, product size)
{
    for (uint32_t rows = 1; rows <= LARGEST_STEP; rows = sweep_next_rows(rows)) {
        const bool *is_swept = entry_of(self, size, rows);
        if (is_swept && !*is_swept)
            fail_msg("no sweep in format %d has the %s's tiling of %s's %u x %u at %u rows",
                     (int)slab_of(self, size).format, self->card->name, model->name, size.part_rows,
                     size.columns, rows);
    }
}

static void check_sweep(const struct card *card, const sweep *swept)
{
    coverage self = {card, .format = &swept->format};
    for (const sweep_size *size = swept->sizes; size->columns; size++) {
        mark(&self, (product){size->columns, size->width, false}, size->most_rows);
        mark(&self, (product){size->columns, sweep_ffn_size(*size), true}, size->most_rows);
    }
    for (const struct model *model = models; model < models + ARRAY_LENGTH(models); model++) {
        require(&self, model, (product){model->hidden_size, model->qkv_width, false});
        require(&self, model, (product){model->hidden_size, model->hidden_size, false});
        require(&self, model, (product){model->hidden_size, model->ffn_size, true});
        require(&self, model, (product){model->ffn_size, model->hidden_size, false});
    }
}

static void every_tiling_of_a_dense_model_is_swept(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_LENGTH(cards); i++)
        for (sweep_kind kind = 0; kind < SWEEP_KINDS; kind++)
            check_sweep(&cards[i], &sweeps[kind]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_tiling_of_a_dense_model_is_swept)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
