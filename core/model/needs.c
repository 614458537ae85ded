#include "model/needs.h"

#include "base/dtype.h"
#include "config/text.h"
#include "model/layout.h"

#include <sys/param.h>

static uint64_t required_features(const model_config *config)
{
    const struct {
        uint64_t feature;
        bool is_used;
    } uses[] = {
        {TENON_FEATURE_SLIDING_WINDOW, config->window > 0},
        {TENON_FEATURE_HEAD_NORM, config->head_norm},
        {TENON_FEATURE_FP8_WEIGHTS, config->quantization.has_fp8},
        {TENON_FEATURE_INTEGER_WEIGHTS, config->quantization.has_integers},
        {TENON_FEATURE_ROUTED_FFN, config->experts.count > 0},
        {TENON_FEATURE_SHARED_EXPERT, config->experts.shared_ffn_size > 0},
        {TENON_FEATURE_LAYER_NORM, config->layer_norm},
        {TENON_FEATURE_LEARNED_POSITIONS, config->learned_positions},
        {TENON_FEATURE_UNGATED_FFN, config->nonlinearity != TENON_NONLINEARITY_SWIGLU},
    };
    uint64_t features = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(uses); i++)
        features |= uses[i].is_used ? uses[i].feature : 0;
    return features;
}

tenon_requirements model_requirements(const model_config *config)
{
    return (tenon_requirements){
        .size = sizeof(tenon_requirements),
        .model_dtype = config->dtype,
        .cache_dtype = config->quantization.cache_dtype,
        .head_size = config->head_size,
        .features = required_features(config),
    };
}

tenon_shape model_shape(const model_config *config, const tenon_requirements *requirements)
{
    return (tenon_shape){
        .size = sizeof(tenon_shape),
        .requirements = requirements,
        .hidden_size = config->hidden_size,
        .ffn_size = model_config_widest_ffn(config),
        .vocab_size = config->vocab_size,
        .query_heads = config->query_heads,
        .kv_heads = config->kv_heads,
        .window = config->window,
        .rope_frequencies = config->learned_positions ? NULL : config->rope_frequencies,
        .rope_scale = config->rope_scale,
        .expert_count = config->experts.count,
        .experts_per_row = config->experts.per_row,
        .expert_ffn_size = config->experts.ffn_size,
    };
}

static uint32_t narrowest_split(const model_config *config)
{
    uint32_t narrowest = config->vocab_size;
    for (uint32_t index = 0; index < layout_count(config); index++) {
        const weight_layout layout = layout_at(config, index);
        if (layout.split == SPLIT_FFN_DOWN)
            narrowest = MIN(narrowest, layout.parts[0].columns);
    }
    return narrowest;
}

tenon_status model_check_ranks(const model_config *config, uint32_t rank_count, tenon_error *error)
{
    const uint32_t narrowest = narrowest_split(config);
    split_plan plan = {rank_count, config->query_heads, .kv_heads = config->kv_heads};
    if (split_is_possible(&plan, narrowest))
        return TENON_OK;

    uint32_t sizes[MAX_RANKS], count = 0;
    for (plan.rank_count = 1; plan.rank_count <= MAX_RANKS; plan.rank_count++)
        if (split_is_possible(&plan, narrowest))
            sizes[count++] = plan.rank_count;
    char allowed[256] = "";
    for (uint32_t i = 0; i < count; i++) {
        char digits[16];
        snprintf(digits, sizeof digits, "%u", sizes[i]);
        text_append_item(allowed, sizeof allowed, digits, i + 1 == count);
    }
    return TENON_FAIL(error, TENON_ERROR_SETTING,
                      "tensor_parallel_size is %u, which does not divide this model of %u "
                      "attention heads and %u KV heads: set it to %s",
                      rank_count, config->query_heads, config->kv_heads, allowed);
}

uint32_t model_ffn_grain(const model_config *config)
{
    const quantization_config *format = &config->quantization;
    return MAX(format->scale_columns, format->block_columns) > 64 ? 128 : 64;
}

typedef struct weight_totals {
    uint64_t parameters;
    uint64_t quantized_parameters, quantized_bytes;
} weight_totals;

/* A group's scale has 16 bits, as in the files, and its zero as many as a value. */
static uint64_t quantized_bytes(const checkpoint_module *module, const quantization_config *format)
{
    const uint64_t bits = quantized_bits(format->dtype);
    const uint64_t tiles =
        (uint64_t)(format->scale_rows ? tile_count(module->rows, format->scale_rows) : 1) *
        (format->scale_columns ? tile_count(module->columns, format->scale_columns) : 1);
    const uint64_t tile_bits = 16 + (format->has_zeros ? bits : 0);
    return ((uint64_t)module->rows * module->columns * bits + tiles * tile_bits) / 8;
}

static weight_totals count_weights(const model_config *config)
{
    weight_totals totals = {0};
    for (uint32_t index = 0; index < layout_count(config); index++) {
        const weight_layout layout = layout_at(config, index);
        for (uint32_t i = 0; i < layout_module_count(&layout); i++) {
            const checkpoint_module *part = &layout.parts[i % layout.part_count];
            const uint64_t values = (uint64_t)part->rows * part->columns;
            totals.parameters += values + module_bias_count(part);
            if (module_is_quantized(part, &config->quantization)) {
                totals.quantized_parameters += values;
                totals.quantized_bytes += quantized_bytes(part, &config->quantization);
            }
        }
    }
    return totals;
}

uint64_t model_parameter_count(const model_config *config)
{
    return count_weights(config).parameters;
}

uint64_t model_weight_bytes(const model_config *config, tenon_dtype model_dtype)
{
    const weight_totals totals = count_weights(config);
    return (totals.parameters - totals.quantized_parameters) * dtype_bytes(model_dtype) +
           totals.quantized_bytes;
}

uint64_t model_cache_bytes_per_token(const model_config *config, tenon_dtype cache_dtype)
{
    return 2 * dtype_bytes(cache_dtype) * config->layer_count * config->kv_heads *
           config->head_size;
}
