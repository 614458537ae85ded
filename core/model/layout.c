#include "model/layout.h"

#include <sys/param.h>

static const weight_layout absent = {.part_count = 0};

/* A layer, and the expert whose modules are wanted. */
typedef struct place {
    const model_config *config;
    uint32_t layer, expert;
    char prefix[48];
} place;

static checkpoint_module module(module_kind kind, const char *prefix, const char *name,
                                uint32_t rows, uint32_t columns)
{
    checkpoint_module result = {.kind = kind, .rows = rows, .columns = columns};
    snprintf(result.name, sizeof result.name, "%s%s", prefix, name);
    return result;
}

static checkpoint_module projection(const place *at, const char *name, uint32_t rows,
                                    uint32_t columns, bool has_bias)
{
    checkpoint_module result = module(MODULE_PROJECTION, at->prefix, name, rows, columns);
    result.has_bias = has_bias;
    result.is_transposed = at->config->names->is_transposed;
    return result;
}

static weight_layout single(tenon_weight_role role, rank_split split, checkpoint_module part)
{
    return (weight_layout){.role = role, .split = split, .part_count = 1, .parts = {part}};
}

static weight_layout norm(const model_config *config, const char *prefix, const char *name,
                          uint32_t width)
{
    checkpoint_module part = module(MODULE_NORM, prefix, name, 1, width);
    part.has_bias = config->layer_norm;
    return single(TENON_ROLE_NORM, SPLIT_NONE, part);
}

static weight_layout outer_layout(const model_config *config, outer_weight which)
{
    static const char head[] = "lm_head";
    const module_names *names = config->names;
    const uint32_t vocab = config->vocab_size, hidden = config->hidden_size;
    checkpoint_module table;
    switch (which) {
    case OUTER_EMBEDDING:
        table = module(MODULE_TABLE, "", names->embedding, vocab, hidden);
        table.tied_name = config->tied_embeddings ? head : NULL;
        return single(TENON_ROLE_EMBEDDING, SPLIT_VOCABULARY, table);
    case OUTER_POSITIONS:
        if (!config->learned_positions)
            return absent;
        table = module(MODULE_TABLE, "", names->positions, config->max_length, hidden);
        table.unused_rows = names->unused_positions;
        return single(TENON_ROLE_EMBEDDING, SPLIT_NONE, table);
    case OUTER_FINAL_NORM:
        return norm(config, "", names->final_norm, hidden);
    case OUTER_HEAD:
        if (config->tied_embeddings)
            return absent;
        return single(TENON_ROLE_LINEAR, SPLIT_VOCABULARY,
                      module(MODULE_HEAD, "", head, vocab, hidden));
    case OUTER_WEIGHT_COUNT:
        break;
    }
    return absent;
}

static weight_layout qkv_layout(const place *at)
{
    const model_config *config = at->config;
    const module_names *names = config->names;
    const uint32_t queries = config->query_heads * config->head_size;
    const uint32_t keys = config->kv_heads * config->head_size, hidden = config->hidden_size;
    const bool bias = config->qkv_bias;
    if (!names->key)
        return single(TENON_ROLE_LINEAR, SPLIT_QKV,
                      projection(at, names->query, queries + 2 * keys, hidden, bias));
    return (weight_layout){
        .role = TENON_ROLE_LINEAR,
        .split = SPLIT_QKV,
        .part_count = 3,
        .parts = {projection(at, names->query, queries, hidden, bias),
                  projection(at, names->key, keys, hidden, bias),
                  projection(at, names->value, keys, hidden, bias)},
    };
}

static weight_layout ffn_layout(const place *at, const ffn_names *names, uint32_t width,
                                bool is_down)
{
    const uint32_t hidden = at->config->hidden_size;
    const bool bias = at->config->ffn_bias;
    if (is_down)
        return single(TENON_ROLE_LINEAR, SPLIT_FFN_DOWN,
                      projection(at, names->down, hidden, width, bias));
    const checkpoint_module up = projection(at, names->up, width, hidden, bias);
    if (!names->gate)
        return single(TENON_ROLE_LINEAR, SPLIT_FFN_UP, up);
    return (weight_layout){
        .role = TENON_ROLE_GATE_UP,
        .split = SPLIT_FFN_UP,
        .part_count = 2,
        .parts = {projection(at, names->gate, width, hidden, bias), up},
    };
}

static const routed_names *own_routed_names(const model_config *config)
{
    return config->names->own_routed ? config->names->own_routed : &module_names_routed;
}

static void name_expert(const place *at, const routed_names *names, bool is_down, uint32_t part,
                        char name[MODULE_NAME_CAPACITY])
{
    const ffn_names *expert = &names->expert;
    const char *gate_or_up = part == 0 ? expert->gate : expert->up;
    snprintf(name, MODULE_NAME_CAPACITY, "%s%s.%u.%s", at->prefix, names->experts, at->expert,
             is_down ? expert->down : gate_or_up);
}

static weight_layout expert_layout(const place *at, bool is_down)
{
    const expert_config *experts = &at->config->experts;
    weight_layout layout = ffn_layout(at, &module_names_routed.expert, experts->ffn_size, is_down);
    layout.expert_count = experts->count;
    for (uint32_t i = 0; i < layout.part_count; i++) {
        checkpoint_module *part = &layout.parts[i];
        name_expert(at, own_routed_names(at->config), is_down, i, part->name);
        name_expert(at, &module_names_routed, is_down, i, part->other_name);
        part->fused = (fused_place){.expert = at->expert,
                                    .expert_count = experts->count,
                                    .part = i,
                                    .part_count = layout.part_count};
        snprintf(part->fused.name, sizeof part->fused.name, "%s%s.%s", at->prefix,
                 module_names_routed.experts, is_down ? "down_proj" : "gate_up_proj");
    }
    return layout;
}

static weight_layout router_layout(const place *at)
{
    const model_config *config = at->config;
    checkpoint_module router = module(MODULE_ROUTER, at->prefix, own_routed_names(config)->router,
                                      config->experts.count, config->hidden_size);
    snprintf(router.other_name, sizeof router.other_name, "%s%s", at->prefix,
             module_names_routed.router);
    return single(TENON_ROLE_LINEAR, SPLIT_NONE, router);
}

static weight_layout shared_layout(const place *at, layer_weight which)
{
    static const ffn_names names = {"mlp.shared_expert.gate_proj", "mlp.shared_expert.up_proj",
                                    "mlp.shared_expert.down_proj"};
    const model_config *config = at->config;
    if (!config->experts.routed[at->layer] || !config->experts.shared_ffn_size)
        return absent;
    if (which == LAYER_SHARED_GATE)
        return single(
            TENON_ROLE_LINEAR, SPLIT_NONE,
            module(MODULE_ROUTER, at->prefix, "mlp.shared_expert_gate", 1, config->hidden_size));
    return ffn_layout(at, &names, config->experts.shared_ffn_size, which == LAYER_SHARED_DOWN);
}

static weight_layout layer_layout(const place *at, layer_weight which)
{
    const model_config *config = at->config;
    const module_names *names = config->names;
    const uint32_t hidden = config->hidden_size, head = config->head_size;
    const bool is_routed = config->experts.routed[at->layer];
    switch (which) {
    case LAYER_ATTENTION_NORM:
        return norm(config, at->prefix, names->attention_norm, hidden);
    case LAYER_QKV:
        return qkv_layout(at);
    case LAYER_QUERY_NORM:
        return config->head_norm ? norm(config, at->prefix, "self_attn.q_norm", head) : absent;
    case LAYER_KEY_NORM:
        return config->head_norm ? norm(config, at->prefix, "self_attn.k_norm", head) : absent;
    case LAYER_OUTPUT:
        return single(
            TENON_ROLE_LINEAR, SPLIT_ATTENDED,
            projection(at, names->output, hidden, config->query_heads * head, config->output_bias));
    case LAYER_FFN_NORM:
        return norm(config, at->prefix, names->ffn_norm, hidden);
    case LAYER_ROUTER:
        return is_routed ? router_layout(at) : absent;
    case LAYER_GATE_UP:
    case LAYER_DOWN:
        return is_routed ? expert_layout(at, which == LAYER_DOWN)
                         : ffn_layout(at, &names->ffn, config->ffn_size, which == LAYER_DOWN);
    case LAYER_SHARED_GATE:
    case LAYER_SHARED_GATE_UP:
    case LAYER_SHARED_DOWN:
        return shared_layout(at, which);
    case LAYER_WEIGHT_COUNT:
        break;
    }
    return absent;
}

static weight_layout layout_of_expert(const model_config *config, uint32_t index, uint32_t expert)
{
    if (index < OUTER_WEIGHT_COUNT)
        return outer_layout(config, (outer_weight)index);
    const uint32_t within = index - OUTER_WEIGHT_COUNT;
    place at = {.config = config, .layer = within / LAYER_WEIGHT_COUNT, .expert = expert};
    snprintf(at.prefix, sizeof at.prefix, "%s.%u.", config->names->layers, at.layer);
    return layer_layout(&at, (layer_weight)(within % LAYER_WEIGHT_COUNT));
}

weight_layout layout_at(const model_config *config, uint32_t index)
{
    return layout_of_expert(config, index, 0);
}

checkpoint_module layout_module(const model_config *config, uint32_t index, uint32_t number)
{
    const uint32_t part_count = MAX(layout_at(config, index).part_count, 1);
    return layout_of_expert(config, index, number / part_count).parts[number % part_count];
}

tenon_status layout_check(const model_config *config, checkpoint *source, tenon_error *error)
{
    for (uint32_t index = 0; index < layout_count(config); index++) {
        const weight_layout layout = layout_at(config, index);
        for (uint32_t i = 0; i < layout_module_count(&layout); i++) {
            const checkpoint_module module = layout_module(config, index, i);
            TENON_TRY(checkpoint_check(source, &module, error));
        }
    }
    return checkpoint_check_leftovers(source, error);
}
