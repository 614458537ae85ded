#include "checkpoint/model_config.h"

#include "base/dtype.h"
#include "base/file.h"
#include "checkpoint/architecture.h"
#include "checkpoint/rope.h"

#include <string.h>

/* Far above any real model, and low enough that no product of sizes overflows. */
enum {
    MAX_WIDTH = 1 << 20,
    MAX_HEADS = 1 << 10,
    MAX_VOCAB = 1 << 24,
};

enum {
    DEFAULT_WINDOW = 4096,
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

static tenon_status refuse_quantization(const json_object *root, tenon_error *error)
{
    static const char *const keys[] = {"quantization_config", "compression_config"};
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        const json_object *quantization = json_member(root, keys[i]);
        if (!quantization)
            continue;
        const char *method = "an unnamed method";
        TENON_TRY(json_read_string(quantization, "quant_method", &method, error));
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "\"%s\" says the weights are quantized (%.40s), which is not supported; "
                          "use the model's 16-bit checkpoint",
                          keys[i], method);
    }
    return TENON_OK;
}

static tenon_status check_activation(const json_object *root, tenon_error *error)
{
    const char *name = "silu";
    TENON_TRY(json_read_string(root, "hidden_act", &name, error));
    if (strcmp(name, "silu") != 0 && strcmp(name, "swish") != 0)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "the activation \"%.40s\" is not supported; choose a model whose "
                          "\"hidden_act\" is silu",
                          name);
    return TENON_OK;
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
    config->max_length = family->max_length;
    TENON_TRY(read_size(root, "num_hidden_layers", MODEL_MAX_LAYERS, &config->layer_count, error));
    TENON_TRY(read_size(root, "hidden_size", MAX_WIDTH, &config->hidden_size, error));
    TENON_TRY(read_size(root, "intermediate_size", MAX_WIDTH, &config->ffn_size, error));
    TENON_TRY(read_size(root, "vocab_size", MAX_VOCAB, &config->vocab_size, error));
    return read_size(root, "max_position_embeddings", MODEL_MAX_LENGTH, &config->max_length, error);
}

static tenon_status read_heads(const json_object *root, const architecture *family,
                               model_config *config, tenon_error *error)
{
    TENON_TRY(read_size(root, "num_attention_heads", MAX_HEADS, &config->query_heads, error));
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
    if (config->head_size % 2)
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
    TENON_TRY(json_read_bool(root, "tie_word_embeddings", &config->tied_embeddings, error));

    double epsilon = 1e-6;
    TENON_TRY(json_read_number(root, "rms_norm_eps", &epsilon, error));
    if (epsilon < 0 || epsilon > 1)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "\"rms_norm_eps\" must be from 0 to 1, not %g", epsilon);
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
        window = default_for(root, "sliding_window", DEFAULT_WINDOW, 0);
        TENON_TRY(json_read_uint32(root, "sliding_window", &window, error));
    }
    if (window && family->first_windowed_layer_key)
        TENON_TRY(json_read_uint32(root, family->first_windowed_layer_key, &first, error));
    for (uint32_t layer = first; window && layer < config->layer_count; layer++)
        config->windowed[layer] = true;

    const json_object *types = json_member(root, "layer_types");
    if (types)
        TENON_TRY(read_layer_types(types, config, error));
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

static tenon_status read_fields(const json_object *root, model_config *config, tenon_error *error)
{
    const architecture *family = NULL;
    TENON_TRY(architecture_find(root, &family, error));
    *config = (model_config){.architecture = family->name, .model_type = family->model_type};
    TENON_TRY(refuse_quantization(root, error));
    TENON_TRY(check_activation(root, error));
    TENON_TRY(read_dtype(root, &config->dtype, error));
    TENON_TRY(read_sizes(root, family, config, error));
    TENON_TRY(read_heads(root, family, config, error));
    TENON_TRY(read_layer_parts(root, family, config, error));
    TENON_TRY(read_windows(root, family, config, error));
    return rope_read(root, config, error);
}

tenon_status model_config_read(const char *folder, model_config *config, tenon_error *error)
{
    char path[PATH_MAX];
    TENON_TRY(path_join(path, folder, "config.json", error));
    if (!path_is_file(path))
        return TENON_FAIL(error, TENON_ERROR_IO,
                          "%s has no config.json; name the folder of a Hugging Face model", folder);

    json_object *root = NULL;
    TENON_TRY(json_load(path, &root, error));
    const tenon_status status = read_fields(root, config, error);
    json_object_put(root);
    if (status != TENON_OK)
        error_prefix(error, "%s", path);
    return status;
}
