#include "checkpoint/dummy_weights.h"

#include "base/dtype.h"
#include "checkpoint/float_rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    /* A pool repeats after this many elements. A prime, so that no two rows of a weight agree. */
    PERIOD = 1048573,
    OFFSET_STEP = 64, /* elements; keeps every stretch aligned for fast copies */
    SCALE_CHOICES = 16,
    VALUE_SEED = 1,
    CHOICE_SEED = 2,
};

static const double largest_weight = 0.06;
static const float input_scale = 16.0F / 448;

/* Bell-shaped with a deviation of 0.02, the size of trained weights. It matters for speed too: a
 * GPU draws less power on zeros or constants, and then runs at a higher clock. */
static double random_weight(random_stream *stream)
{
    const float sum = random_unit(stream) + random_unit(stream) + random_unit(stream);
    return (sum - 1.5) / 1.5 * largest_weight;
}

static double quantized_step(tenon_dtype dtype)
{
    return largest_weight /
           (dtype_is_fp8(dtype) ? dtype_max(dtype) : (1 << (quantized_bits(dtype) - 1)) - 1);
}

static uint8_t random_quantized_byte(tenon_dtype dtype, random_stream *stream)
{
    const double step = quantized_step(dtype);
    if (dtype_is_fp8(dtype))
        return (uint8_t)dtype_encode(dtype, random_weight(stream) / step);
    const uint32_t bits = quantized_bits(dtype);
    uint32_t byte = 0;
    for (uint32_t shift = 0; shift < 8; shift += bits)
        byte |= (uint32_t)(lrint(random_weight(stream) / step) + (1 << (bits - 1))) << shift;
    return (uint8_t)byte;
}

/* Has `count` elements after any offset. Those of a quantized type are bytes. */
static uint8_t *make_pool(tenon_dtype dtype, bool is_quantized, size_t count)
{
    const size_t period_bytes = PERIOD * (is_quantized ? 1 : dtype_bytes(dtype));
    const size_t periods = count / PERIOD + 2;
    uint8_t *pool = malloc(periods * period_bytes);
    if (!pool)
        return NULL;
    random_stream values = {.seed = VALUE_SEED};
    for (size_t i = 0; i < PERIOD; i++) {
        if (is_quantized)
            pool[i] = random_quantized_byte(dtype, &values);
        else
            dtype_store(dtype, pool, i, random_weight(&values));
    }
    for (size_t i = 1; i < periods; i++)
        memcpy(pool + i * period_bytes, pool, period_bytes);
    return pool;
}

tenon_status dummy_weights_create(const model_config *config, tenon_dtype dtype,
                                  dummy_weights *self, tenon_error *error)
{
    /* Every matrix has the hidden size on one side. These are the longest other sides. */
    const quantization_config *quantization = &config->quantization;
    const size_t in_layers =
        MAX(model_config_widest_ffn(config), (size_t)3 * config->query_heads * config->head_size);
    const size_t positions = config->learned_positions ? config->max_length : 0;
    const size_t anywhere =
        MAX(MAX(in_layers, config->experts.count), MAX(config->vocab_size, positions));
    const size_t ones_count = MAX(config->hidden_size, config->head_size);
    *self = (dummy_weights){
        .dtype = dtype,
        .quantization = *quantization,
        .wide = make_pool(dtype, false, anywhere * config->hidden_size),
        .ones = malloc(ones_count * dtype_bytes(dtype)),
        .choices = {.seed = CHOICE_SEED},
    };
    const bool is_quantized = quantization->dtype != TENON_DTYPE_NONE;
    if (is_quantized)
        self->quantized =
            make_pool(quantization->dtype, true,
                      (quantization->includes_head ? anywhere : in_layers) * config->hidden_size);
    if (!self->wide || !self->ones || (is_quantized && !self->quantized)) {
        dummy_weights_destroy(self);
        return FAIL_NO_MEMORY(error, "dummy weights");
    }
    for (size_t i = 0; i < ones_count; i++)
        dtype_store(dtype, self->ones, i, 1);
    return TENON_OK;
}

void dummy_weights_destroy(dummy_weights *self)
{
    free(self->wide);
    free(self->ones);
    free(self->quantized);
    *self = (dummy_weights){0};
}

static size_t next_offset(dummy_weights *self)
{
    return (size_t)random_below(&self->choices, PERIOD / OFFSET_STEP) * OFFSET_STEP;
}

static const uint8_t *next_wide(dummy_weights *self)
{
    return self->wide + next_offset(self) * dtype_bytes(self->dtype);
}

/* Scales differ as real ones do, between q, k and v too, and are exact in the model's dtype. */
static bool add_scales_and_zeros(dummy_weights *self, host_part *part)
{
    const tenon_dtype dtype = part->part.dtype;
    float choices[SCALE_CHOICES];
    for (size_t i = 0; i < SCALE_CHOICES; i++)
        choices[i] = (float)dtype_round(self->dtype, quantized_step(dtype) *
                                                         (0.75 + random_unit(&self->choices) / 2));
    const size_t count = host_part_scale_count(part);
    float *scales = host_part_add_scales(part);
    for (size_t i = 0; scales && i < count; i++)
        scales[i] = choices[random_below(&self->choices, SCALE_CHOICES)];
    if (!self->quantization.has_zeros || dtype_is_fp8(dtype))
        return scales != NULL;

    uint8_t *zeros = host_part_add_zeros(part);
    const uint32_t middle = 1U << (quantized_bits(dtype) - 1);
    for (size_t i = 0; zeros && i < count; i++)
        zeros[i] = (uint8_t)(middle - 1 + random_below(&self->choices, 3));
    return scales && zeros;
}

/* Equal for equal widths, since modules that read the same input are sorted alike. */
static bool add_column_order(host_part *part)
{
    uint32_t *order = calloc(part->columns, sizeof *order);
    random_stream stream = {.seed = part->columns};
    for (uint32_t column = 0; order && column < part->columns; column++) {
        const uint32_t place = random_below(&stream, column + 1);
        order[column] = order[place];
        order[place] = column;
    }
    part->part.column_order = order;
    return order != NULL;
}

static bool add_quantized_values(dummy_weights *self, host_part *part)
{
    const quantization_config *format = &self->quantization;
    const uint32_t columns = part->columns;
    tenon_weight_part *made = &part->part;
    made->dtype = format->dtype;
    made->data = self->quantized + next_offset(self);
    made->row_bytes = tile_count(columns * quantized_bits(format->dtype), 8);
    made->scale_rows = format->scale_rows ? MIN(format->scale_rows, made->rows) : made->rows;
    made->scale_columns = format->scale_columns ? MIN(format->scale_columns, columns) : columns;
    if (dtype_is_fp8(format->dtype))
        made->input_scaling = quantization_input_scaling(format, made->scale_columns < columns);
    if (made->input_scaling == TENON_INPUT_STATIC)
        made->input_scale = input_scale;
    return add_scales_and_zeros(self, part) &&
           (!format->has_column_order || add_column_order(part));
}

tenon_status dummy_weights_next(dummy_weights *self, const checkpoint_module *module,
                                host_part *part, tenon_error *error)
{
    *part = (host_part){
        .part = {.size = sizeof part->part, .dtype = self->dtype, .rows = module->rows},
        .columns = module->columns,
    };
    if (module->has_bias) {
        float *bias = malloc(module_bias_count(module) * sizeof *bias);
        if (!bias)
            return FAIL_NO_MEMORY(error, "a bias");
        floats_widen(self->dtype, next_wide(self), module_bias_count(module), bias);
        part->part.bias = bias;
    }
    if (module_is_quantized(module, &self->quantization))
        return add_quantized_values(self, part) ? TENON_OK : FAIL_NO_MEMORY(error, "dummy weights");
    part->part.data = module->kind == MODULE_NORM ? self->ones : next_wide(self);
    part->part.row_bytes = module->columns * dtype_bytes(self->dtype);
    return TENON_OK;
}
