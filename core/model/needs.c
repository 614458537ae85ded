#include "model/needs.h"

#include "base/dtype.h"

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

static uint64_t linear_parameters(uint64_t rows, uint64_t columns, bool has_bias)
{
    return rows * (columns + has_bias);
}

uint64_t model_parameter_count(const model_config *config)
{
    const uint64_t hidden = config->hidden_size, head = config->head_size;
    const uint64_t queries = config->query_heads * head, keys = config->kv_heads * head;
    const uint64_t norms = 2 * hidden + (config->head_norm ? 2 * head : 0);
    const uint64_t layer = norms + linear_parameters(queries + 2 * keys, hidden, config->qkv_bias) +
                           linear_parameters(hidden, queries, config->output_bias) +
                           2 * linear_parameters(config->ffn_size, hidden, config->ffn_bias) +
                           linear_parameters(hidden, config->ffn_size, config->ffn_bias);
    const uint64_t tables = config->tied_embeddings ? 1 : 2;
    return tables * config->vocab_size * hidden + config->layer_count * layer + hidden;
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
