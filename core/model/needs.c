#include "model/needs.h"

#include "base/dtype.h"
#include "model/layout.h"

tenon_requirements model_requirements(const model_config *config)
{
    tenon_requirements requirements = {
        .size = sizeof requirements,
        .model_dtype = config->dtype,
        .head_size = config->head_size,
    };
    if (config->window)
        requirements.features |= TENON_FEATURE_SLIDING_WINDOW;
    if (config->head_norm)
        requirements.features |= TENON_FEATURE_HEAD_NORM;
    return requirements;
}

tenon_shape model_shape(const model_config *config, const tenon_requirements *requirements)
{
    return (tenon_shape){
        .size = sizeof(tenon_shape),
        .requirements = requirements,
        .hidden_size = config->hidden_size,
        .ffn_size = config->ffn_size,
        .vocab_size = config->vocab_size,
        .query_heads = config->query_heads,
        .kv_heads = config->kv_heads,
        .window = config->window,
        .rope_frequencies = config->rope_frequencies,
        .rope_scale = config->rope_scale,
    };
}

uint64_t model_parameter_count(const model_config *config)
{
    uint64_t count = 0;
    for (uint32_t index = 0; index < layout_count(config); index++) {
        const weight_layout layout = layout_at(config, index);
        for (uint32_t i = 0; i < layout.part_count; i++) {
            const checkpoint_module *part = &layout.parts[i];
            count += (uint64_t)part->rows * (part->columns + part->has_bias);
        }
    }
    return count;
}

uint64_t model_weight_bytes(const model_config *config, tenon_dtype model_dtype)
{
    return model_parameter_count(config) * dtype_bytes(model_dtype);
}

uint64_t model_cache_bytes_per_token(const model_config *config, tenon_dtype cache_dtype)
{
    return 2 * dtype_bytes(cache_dtype) * config->layer_count * config->kv_heads *
           config->head_size;
}
