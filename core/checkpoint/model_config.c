#include "checkpoint/model_config.h"

#include "base/dtype.h"
#include "base/json_settings.h"
#include "base/path.h"
#include "checkpoint/architecture.h"
#include "checkpoint/rope.h"

#include <string.h>
#include <sys/param.h>

/* Far above any real model, and low enough that no product of sizes overflows. */
enum {
    MAX_WIDTH = 1 << 20,
    MAX_HEADS = 1 << 10,
    MAX_EXPERTS = 1 << 10,
    MAX_VOCAB = 1 << 24,
};

/* A *size of 0 makes the key mandatory. */
static tenon_status read_size(const json_object *root, const char *key, uint32_t maximum,
                              uint32_t *size, tenon_error *error)
{
    if (*size == 0 && !json_member(root, key))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "\"%s\" is missing; use the config.json that was saved with the model",
                          key);
    TENON_TRY(json_read_uint32(root, key, size, error));
    if (*size == 0 || *size > maximum)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "\"%s\" must be from 1 to %u, not %u", key,
                          maximum, *size);
    return TENON_OK;
}

/* transformers tells the two apart: an absent key has the family's default, and null has none. */
static uint32_t default_for(const json_object *root, const char *key, uint32_t if_absent,
                            uint32_t if_null)
{
    return if_absent && !json_object_object_get_ex(root, key, NULL) ? if_absent : if_null;
}

static tenon_status read_trait(const json_object *root, architecture_trait trait, bool *value,
                               tenon_error *error)
{
    *value = trait.by_default;
    return trait.key ? json_read_bool(root, trait.key, value, error) : TENON_OK;
}

static tenon_status check_variant(const json_object *root, const architecture *family,
                                  const model_config *config, tenon_error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(family->fixed); i++) {
        bool value = false;
        TENON_TRY(read_trait(root, family->fixed[i], &value, error));
        if (value != family->fixed[i].by_default)
            return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                              "\"%s\": %s is not supported; choose a model in which it is %s",
                              family->fixed[i].key, value ? "true" : "false",
                              value ? "false" : "true");
    }
    uint32_t embedding_size = config->hidden_size;
    TENON_TRY(json_read_uint32(root, "word_embed_proj_dim", &embedding_size, error));
    if (embedding_size != config->hidden_size)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "a \"word_embed_proj_dim\" of %u is not supported; choose a model in "
                          "which it equals the hidden size, %u",
                          embedding_size, config->hidden_size);
    return TENON_OK;
}

static tenon_status read_activation(const json_object *root, const architecture *family,
                                    tenon_nonlinearity *nonlinearity, tenon_error *error)
{
    static const struct {
        const char *name;
        tenon_nonlinearity nonlinearity;
    } known[] = {
        {"silu", TENON_NONLINEARITY_SWIGLU},
        {"swish", TENON_NONLINEARITY_SWIGLU},
        {"relu", TENON_NONLINEARITY_RELU},
        {"gelu", TENON_NONLINEARITY_GELU},
        {"gelu_new", TENON_NONLINEARITY_GELU_TANH},
        {"gelu_pytorch_tanh", TENON_NONLINEARITY_GELU_TANH},
    };
    const bool is_gated = family->names->ffn.gate != NULL;
    const char *name = family->activation;
    TENON_TRY(json_read_string(root, family->keys->activation, &name, error));
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++) {
        *nonlinearity = known[i].nonlinearity;
        if (strcmp(name, known[i].name) == 0 &&
            is_gated == (*nonlinearity == TENON_NONLINEARITY_SWIGLU))
            return TENON_OK;
    }
    return TENON_FAIL(
        error, TENON_ERROR_UNSUPPORTED,
        "the activation \"%.40s\" is not supported; choose a model whose \"%s\" is %s", name,
        family->keys->activation, is_gated ? "silu" : "relu, gelu or gelu_new");
}

static tenon_status read_dtype(const json_object *root, tenon_dtype *dtype, tenon_error *error)
{
    static const tenon_dtype known[] = {TENON_DTYPE_FLOAT32, TENON_DTYPE_FLOAT16,
                                        TENON_DTYPE_BFLOAT16};
    const char *key = json_member(root, "dtype") ? "dtype" : "torch_dtype";
    const char *name = "float32";
    TENON_TRY(json_read_string(root, key, &name, error));
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++) {
        if (strcmp(name, dtype_name(known[i])) == 0) {
            *dtype = known[i];
            return TENON_OK;
        }
    }
    return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                      "\"%s\" must be float32, float16 or bfloat16, not \"%.40s\"", key, name);
}

static tenon_status read_sizes(const json_object *root, const architecture *family,
                               model_config *config, tenon_error *error)
{
    const config_keys *keys = family->keys;
    TENON_TRY(read_size(root, keys->layer_count, MODEL_MAX_LAYERS, &config->layer_count, error));
    TENON_TRY(read_size(root, keys->hidden_size, MAX_WIDTH, &config->hidden_size, error));
    config->ffn_size = family->ffn_factor * config->hidden_size;
    TENON_TRY(read_size(root, keys->ffn_size, MAX_WIDTH, &config->ffn_size, error));
    TENON_TRY(read_size(root, "vocab_size", MAX_VOCAB, &config->vocab_size, error));
    config->max_length = family->max_length;
    return read_size(root, keys->max_length,
                     config->learned_positions ? MAX_VOCAB : MODEL_MAX_LENGTH, &config->max_length,
                     error);
}

static tenon_status read_heads(const json_object *root, const architecture *family,
                               model_config *config, tenon_error *error)
{
    TENON_TRY(read_size(root, family->keys->query_heads, MAX_HEADS, &config->query_heads, error));
    config->kv_heads =
        default_for(root, "num_key_value_heads", family->kv_heads, config->query_heads);
    TENON_TRY(read_size(root, "num_key_value_heads", MAX_HEADS, &config->kv_heads, error));
    if (config->query_heads % config->kv_heads)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "\"num_key_value_heads\" (%u) must divide \"num_attention_heads\" (%u)",
                          config->kv_heads, config->query_heads);

    config->head_size =
        default_for(root, "head_dim", family->head_size, config->hidden_size / config->query_heads);
    TENON_TRY(read_size(root, "head_dim", MODEL_MAX_HEAD_SIZE, &config->head_size, error));
    if (config->head_size % 2 && !config->learned_positions)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "the head size is %u, but RoPE needs an even one; check \"head_dim\", "
                          "\"hidden_size\" and \"num_attention_heads\"",
                          config->head_size);
    return TENON_OK;
}

static tenon_status read_layer_parts(const json_object *root, const architecture *family,
                                     model_config *config, tenon_error *error)
{
    TENON_TRY(read_trait(root, family->qkv_bias, &config->qkv_bias, error));
    TENON_TRY(read_trait(root, family->output_bias, &config->output_bias, error));
    TENON_TRY(read_trait(root, family->ffn_bias, &config->ffn_bias, error));
    TENON_TRY(read_trait(root, family->head_norm, &config->head_norm, error));
    config->tied_embeddings = family->tied_embeddings;
    TENON_TRY(json_read_bool(root, "tie_word_embeddings", &config->tied_embeddings, error));

    const char *key = family->keys->norm_epsilon;
    double epsilon = family->norm_epsilon;
    if (key)
        TENON_TRY(json_read_number(root, key, &epsilon, error));
    if (epsilon < 0 || epsilon > 1)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "\"%s\" must be from 0 to 1, not %g", key,
                          epsilon);
    config->norm_epsilon = (float)epsilon;
    return TENON_OK;
}

static tenon_status read_layer_types(const json_object *types, model_config *config,
                                     tenon_error *error)
{
    if (!json_object_is_type(types, json_type_array) ||
        json_object_array_length(types) != config->layer_count)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "\"layer_types\" must list one type for each of the %u layers",
                          config->layer_count);
    for (uint32_t layer = 0; layer < config->layer_count; layer++) {
        json_object *entry = json_object_array_get_idx(types, layer);
        const char *type = entry ? json_object_get_string(entry) : "null";
        config->windowed[layer] = strcmp(type, "sliding_attention") == 0;
        if (!config->windowed[layer] && strcmp(type, "full_attention") != 0)
            return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                              "the layer type \"%.40s\" is not supported; choose a model with "
                              "full_attention or sliding_attention",
                              type);
    }
    return TENON_OK;
}

static tenon_status read_windows(const json_object *root, const architecture *family,
                                 model_config *config, tenon_error *error)
{
    bool enabled = false;
    uint32_t window = 0, first = family->first_windowed_layer;
    TENON_TRY(read_trait(root, family->sliding_window, &enabled, error));
    if (enabled) {
        window = default_for(root, "sliding_window", family->window, 0);
        TENON_TRY(json_read_uint32(root, "sliding_window", &window, error));
    }
    if (window && family->first_windowed_layer_key)
        TENON_TRY(json_read_uint32(root, family->first_windowed_layer_key, &first, error));
    for (uint32_t layer = first; window && layer < config->layer_count; layer++)
        config->windowed[layer] = true;

    const json_object *types = json_member(root, "layer_types");
    if (types)
        TENON_TRY(read_layer_types(types, config, error));
    else if (window && family->needs_layer_types)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "versions of transformers give different layers of this family a sliding "
                          "window; list them in \"layer_types\"");
    for (uint32_t layer = 0; layer < config->layer_count; layer++) {
        if (!config->windowed[layer])
            continue;
        if (!window)
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "\"layer_types\" gives layer %u a sliding window, but the model has "
                              "none; check \"sliding_window\" and \"use_sliding_window\"",
                              layer);
        config->window = window;
    }
    return TENON_OK;
}

static tenon_status read_routed_layers(const json_object *root, model_config *config,
                                       tenon_error *error)
{
    uint32_t step = 1;
    TENON_TRY(read_size(root, "decoder_sparse_step", UINT32_MAX, &step, error));
    for (uint32_t layer = 0; layer < config->layer_count; layer++)
        config->experts.routed[layer] = (layer + 1) % step == 0;

    json_object *dense = json_member(root, "mlp_only_layers");
    bool is_valid = !dense || json_object_is_type(dense, json_type_array);
    for (size_t i = 0; dense && is_valid && i < json_object_array_length(dense); i++) {
        const json_object *entry = json_object_array_get_idx(dense, i);
        const int64_t layer = json_object_get_int64(entry);
        is_valid = json_object_is_type(entry, json_type_int);
        if (layer >= 0 && layer < config->layer_count)
            config->experts.routed[layer] = false;
    }
    if (!is_valid)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "\"mlp_only_layers\" must be a list of layer numbers");
    return TENON_OK;
}

static tenon_status read_experts(const json_object *root, const architecture *family,
                                 model_config *config, tenon_error *error)
{
    expert_config *experts = &config->experts;
    TENON_TRY(read_routed_layers(root, config, error));
    if (!memchr(experts->routed, true, config->layer_count))
        return TENON_OK;

    const char *key = json_member(root, "num_local_experts") ? "num_local_experts" : "num_experts";
    TENON_TRY(read_size(root, key, MAX_EXPERTS, &experts->count, error));
    TENON_TRY(read_size(root, "num_experts_per_tok", experts->count, &experts->per_row, error));
    TENON_TRY(read_size(root, family->expert_ffn_key, MAX_WIDTH, &experts->ffn_size, error));
    if (family->shared_ffn_key)
        TENON_TRY(
            read_size(root, family->shared_ffn_key, MAX_WIDTH, &experts->shared_ffn_size, error));
    return read_trait(root, family->renormalize, &experts->renormalize, error);
}

typedef struct config_reading {
    const char *folder;
    model_config *config;
} config_reading;

static tenon_status read_fields(void *context, const json_object *root, tenon_error *error)
{
    const char *folder = ((config_reading *)context)->folder;
    model_config *config = ((config_reading *)context)->config;
    const architecture *family = NULL;
    TENON_TRY(architecture_find(root, &family, error));
    *config = (model_config){
        .architecture = family->name,
        .model_type = family->model_type,
        .names = family->names,
        .layer_norm = family->layer_norm,
        .learned_positions = family->names->positions != NULL,
        .rope_scale = 1,
    };
    TENON_TRY(quantization_read(folder, root, &config->quantization, error));
    TENON_TRY(read_activation(root, family, &config->nonlinearity, error));
    TENON_TRY(read_dtype(root, &config->dtype, error));
    TENON_TRY(read_sizes(root, family, config, error));
    TENON_TRY(check_variant(root, family, config, error));
    TENON_TRY(read_heads(root, family, config, error));
    TENON_TRY(read_layer_parts(root, family, config, error));
    TENON_TRY(read_windows(root, family, config, error));
    if (family->expert_ffn_key)
        TENON_TRY(read_experts(root, family, config, error));
    return config->learned_positions ? TENON_OK
                                     : rope_read(root, family->rope_theta, config, error);
}

uint32_t model_config_widest_ffn(const model_config *config)
{
    const expert_config *experts = &config->experts;
    const bool has_dense_layer = memchr(experts->routed, false, config->layer_count) != NULL;
    return MAX(has_dense_layer ? config->ffn_size : 0,
               MAX(experts->ffn_size, experts->shared_ffn_size));
}

tenon_status model_config_read(const char *folder, model_config *config, tenon_error *error)
{
    char path[PATH_MAX];
    TENON_TRY(path_join(path, folder, "config.json", error));
    if (!path_is_present(path))
        return TENON_FAIL(error, TENON_ERROR_IO,
                          "%s has no config.json; name the folder of a Hugging Face model", folder);
    return json_settings_read(path, read_fields, &(config_reading){folder, config}, error);
}
