#include "model/layout.h"

static checkpoint_module module(const char *prefix, const char *name, uint32_t rows,
                                uint32_t columns, bool has_bias)
{
    checkpoint_module result = {.rows = rows, .columns = columns, .has_bias = has_bias};
    snprintf(result.name, sizeof result.name, "%s%s", prefix, name);
    return result;
}

static weight_layout single(tenon_weight_role role, checkpoint_module part)
{
    return (weight_layout){.role = role, .part_count = 1, .parts = {part}};
}

static weight_layout norm(const char *prefix, const char *name, uint32_t width)
{
    checkpoint_module part = module(prefix, name, 1, width, false);
    part.is_norm = true;
    return single(TENON_ROLE_NORM, part);
}

static const weight_layout absent = {.part_count = 0};

static weight_layout outer_layout(const model_config *config, outer_weight which)
{
    static const char head[] = "lm_head";
    const uint32_t vocab = config->vocab_size, hidden = config->hidden_size;
    switch (which) {
    case OUTER_EMBEDDING: {
        checkpoint_module table = module("model.", "embed_tokens", vocab, hidden, false);
        table.tied_name = config->tied_embeddings ? head : NULL;
        return single(TENON_ROLE_EMBEDDING, table);
    }
    case OUTER_FINAL_NORM:
        return norm("model.", "norm", hidden);
    case OUTER_HEAD:
        if (config->tied_embeddings)
            return absent;
        return single(TENON_ROLE_LINEAR, module("", head, vocab, hidden, false));
    case OUTER_WEIGHT_COUNT:
        break;
    }
    return absent;
}

static weight_layout layer_layout(const model_config *config, uint32_t layer, layer_weight which)
{
    const uint32_t hidden = config->hidden_size, ffn = config->ffn_size, head = config->head_size;
    const uint32_t queries = config->query_heads * head, keys = config->kv_heads * head;
    char prefix[32];
    snprintf(prefix, sizeof prefix, "model.layers.%u.", layer);

    switch (which) {
    case LAYER_ATTENTION_NORM:
        return norm(prefix, "input_layernorm", hidden);
    case LAYER_QKV:
        return (weight_layout){
            .role = TENON_ROLE_LINEAR,
            .part_count = 3,
            .parts = {module(prefix, "self_attn.q_proj", queries, hidden, config->qkv_bias),
                      module(prefix, "self_attn.k_proj", keys, hidden, config->qkv_bias),
                      module(prefix, "self_attn.v_proj", keys, hidden, config->qkv_bias)},
        };
    case LAYER_QUERY_NORM:
        return config->head_norm ? norm(prefix, "self_attn.q_norm", head) : absent;
    case LAYER_KEY_NORM:
        return config->head_norm ? norm(prefix, "self_attn.k_norm", head) : absent;
    case LAYER_OUTPUT:
        return single(TENON_ROLE_LINEAR,
                      module(prefix, "self_attn.o_proj", hidden, queries, config->output_bias));
    case LAYER_FFN_NORM:
        return norm(prefix, "post_attention_layernorm", hidden);
    case LAYER_GATE_UP:
        return (weight_layout){
            .role = TENON_ROLE_GATE_UP,
            .part_count = 2,
            .parts = {module(prefix, "mlp.gate_proj", ffn, hidden, config->ffn_bias),
                      module(prefix, "mlp.up_proj", ffn, hidden, config->ffn_bias)},
        };
    case LAYER_DOWN:
        return single(TENON_ROLE_LINEAR,
                      module(prefix, "mlp.down_proj", hidden, ffn, config->ffn_bias));
    case LAYER_WEIGHT_COUNT:
        break;
    }
    return absent;
}

weight_layout layout_at(const model_config *config, uint32_t index)
{
    if (index < OUTER_WEIGHT_COUNT)
        return outer_layout(config, (outer_weight)index);
    const uint32_t within = index - OUTER_WEIGHT_COUNT;
    return layer_layout(config, within / LAYER_WEIGHT_COUNT,
                        (layer_weight)(within % LAYER_WEIGHT_COUNT));
}
