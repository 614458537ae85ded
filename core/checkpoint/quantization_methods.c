#include "checkpoint/quantization_methods.h"

#include <json_object_iterator.h>
#include <string.h>
#include <strings.h>

static tenon_status refuse(const char *key, const char *value, const char *allowed,
                           tenon_error *error)
{
    return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                      "quantization with \"%s\": %.60s is not supported; use a checkpoint with %s",
                      key, value, allowed);
}

static const char *either_key(const json_object *settings, const char *key, const char *older)
{
    return json_member(settings, key) || !json_member(settings, older) ? key : older;
}

static const char *text_of(json_object *value)
{
    return value ? json_object_get_string(value) : "null";
}

static void use_fp8(quantization_config *config)
{
    config->has_fp8 = true;
    config->dtype = TENON_DTYPE_FP8_E4M3FN;
}

static tenon_status use_integers(const json_object *settings, const char *bits_key, uint32_t bits,
                                 quantization_config *config, tenon_error *error)
{
    TENON_TRY(json_read_uint32(settings, bits_key, &bits, error));
    if (bits != 4 && bits != 8)
        return refuse(bits_key, text_of(json_member(settings, bits_key)), "4 or 8 bits", error);
    config->has_integers = true;
    config->dtype = bits == 4 ? TENON_DTYPE_UINT4 : TENON_DTYPE_UINT8;
    config->scale_rows = 1;
    return TENON_OK;
}

/* -1 stands for a whole row. */
static tenon_status read_group_size(const json_object *settings, const char *key,
                                    quantization_config *config, tenon_error *error)
{
    double size = -1;
    config->scale_columns = 0;
    TENON_TRY(json_read_number(settings, key, &size, error));
    return size == -1 ? TENON_OK : json_read_uint32(settings, key, &config->scale_columns, error);
}

static tenon_status read_block_size(const json_object *settings, const char *key,
                                    quantization_config *config, tenon_error *error)
{
    json_object *block = json_member(settings, key);
    uint32_t *const sides[] = {&config->block_rows, &config->block_columns};
    const bool is_pair =
        json_object_is_type(block, json_type_array) && json_object_array_length(block) == 2;
    for (size_t i = 0; i < ARRAY_LENGTH(sides); i++) {
        const int32_t side = is_pair ? json_object_get_int(json_object_array_get_idx(block, i)) : 0;
        if (side <= 0)
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "\"%s\" must be two sizes such as [128, 128], not %.60s", key,
                              text_of(block));
        *sides[i] = (uint32_t)side;
    }
    config->scale_rows = config->block_rows;
    config->scale_columns = config->block_columns;
    return TENON_OK;
}

static bool is_8_bit_float(const json_object *scheme)
{
    json_object *bits = json_member(scheme, "num_bits");
    return strcmp(text_of(json_member(scheme, "type")), "float") == 0 &&
           (!bits || json_object_get_int(bits) == 8);
}

/* AutoFP8 and ModelOpt write a word, and compressed-tensors an object. */
static tenon_status read_cache_scheme(const json_object *settings, const char *key,
                                      quantization_config *config, tenon_error *error)
{
    json_object *scheme = json_member(settings, key);
    if (!scheme)
        return TENON_OK;
    const char *text = text_of(scheme);
    if (!is_8_bit_float(scheme) && strcmp(text, "static") != 0 && strcasecmp(text, "fp8") != 0)
        return refuse(key, text, "an FP8 cache, or remove that key", error);
    config->cache_dtype = TENON_DTYPE_FP8_E4M3FN;
    return TENON_OK;
}

tenon_status method_read_fp8(const json_object *settings, quantization_config *config,
                             tenon_error *error)
{
    const char *scheme = "dynamic";
    TENON_TRY(json_read_string(settings, "activation_scheme", &scheme, error));
    const bool is_static = strcmp(scheme, "static") == 0;
    if (!is_static && strcmp(scheme, "dynamic") != 0)
        return refuse("activation_scheme", scheme, "static or dynamic", error);
    use_fp8(config);
    if (json_member(settings, "weight_block_size"))
        TENON_TRY(read_block_size(settings, "weight_block_size", config, error));
    config->input_scaling = is_static ? TENON_INPUT_STATIC : TENON_INPUT_PER_ROW;
    return read_cache_scheme(settings, "kv_cache_scheme", config, error);
}

/* FBGEMM caps each token's scale at "activation_scale_ub", so that an outlier does not round the
 * rest of its row to zero. No plugin has such a cap, and inputs that stay wide need none. */
tenon_status method_read_fbgemm_fp8(const json_object *settings, quantization_config *config,
                                    tenon_error *error)
{
    (void)settings, (void)error;
    use_fp8(config);
    config->scale_rows = 1;
    config->input_scaling = TENON_INPUT_WIDE;
    return TENON_OK;
}

tenon_status method_read_modelopt(const json_object *settings, quantization_config *config,
                                  tenon_error *error)
{
    if (json_member(settings, "quantization"))
        settings = json_member(settings, "quantization");
    const char *algorithm = NULL;
    TENON_TRY(json_read_string(settings, "quant_algo", &algorithm, error));
    if (algorithm) {
        const bool by_channel = strcasecmp(algorithm, "FP8_PER_CHANNEL_PER_TOKEN") == 0;
        if (!by_channel && strcasecmp(algorithm, "FP8") != 0)
            return refuse("quant_algo", algorithm, "FP8 or FP8_PER_CHANNEL_PER_TOKEN", error);
        use_fp8(config);
        config->scale_rows = by_channel;
        config->input_scaling = by_channel ? TENON_INPUT_PER_ROW : TENON_INPUT_STATIC;
    }
    return read_cache_scheme(
        settings, either_key(settings, "kv_cache_scheme", "kv_cache_quant_algo"), config, error);
}

/* Whether any of GPTQModel's overrides for single modules sets `key`. */
static bool is_overridden(json_object *overrides, const char *key)
{
    if (!json_object_is_type(overrides, json_type_object))
        return false;
    const struct json_object_iterator end = json_object_iter_end(overrides);
    for (struct json_object_iterator item = json_object_iter_begin(overrides);
         !json_object_iter_equal(&item, &end); json_object_iter_next(&item))
        if (json_member(json_object_iter_peek_value(&item), key))
            return true;
    return false;
}

static tenon_status read_grouped_integers(const json_object *settings, quantization_config *config,
                                          tenon_error *error)
{
    TENON_TRY(use_integers(settings, either_key(settings, "bits", "w_bit"), 4, config, error));
    return read_group_size(settings, either_key(settings, "group_size", "q_group_size"), config,
                           error);
}

tenon_status method_read_gptq(const json_object *settings, quantization_config *config,
                              tenon_error *error)
{
    const char *format_key = either_key(settings, "checkpoint_format", "format"), *format = "gptq";
    bool symmetric = true, act_order = true, is_marlin = false;
    TENON_TRY(read_grouped_integers(settings, config, error));
    TENON_TRY(json_read_string(settings, format_key, &format, error));
    TENON_TRY(json_read_bool(settings, "sym", &symmetric, error));
    TENON_TRY(json_read_bool(settings, "desc_act", &act_order, error));
    TENON_TRY(json_read_bool(settings, "lm_head", &config->includes_head, error));
    TENON_TRY(json_read_bool(settings, "is_marlin_format", &is_marlin, error));
    if (is_marlin)
        return refuse("is_marlin_format", "true", "the gptq or gptq_v2 layout", error);

    if (strcasecmp(format, "gptq") == 0) {
        const char *writer = text_of(json_member(json_member(settings, "meta"), "quantizer"));
        config->zero_offset =
            strcasestr(writer, "gptqmodel") ? ZERO_OFFSET_WHOLE_WORD : ZERO_OFFSET_EACH_FIELD;
    } else if (strcasecmp(format, "gptq_v2") != 0) {
        return refuse(format_key, format, "the gptq or gptq_v2 layout", error);
    }
    config->has_zeros = !symmetric || is_overridden(json_member(settings, "dynamic"), "sym");
    config->has_column_order = act_order && config->scale_columns;
    return TENON_OK;
}

tenon_status method_read_awq(const json_object *settings, quantization_config *config,
                             tenon_error *error)
{
    const char *version_key = either_key(settings, "version", "format"), *version = "gemm";
    TENON_TRY(read_grouped_integers(settings, config, error));
    TENON_TRY(json_read_string(settings, version_key, &version, error));
    if (config->dtype != TENON_DTYPE_UINT4)
        return refuse("bits", "8", "4-bit AWQ", error);
    if (strcasecmp(version, "gemm") != 0)
        return refuse(version_key, version, "AWQ's gemm layout", error);
    config->has_zeros = true;
    return TENON_OK;
}

static tenon_status read_group_weights(const json_object *weights, quantization_config *config,
                                       tenon_error *error)
{
    const char *strategy = json_member(weights, "group_size") ? "group" : "tensor";
    const char *type = "int";
    bool symmetric = true;
    TENON_TRY(json_read_string(weights, "strategy", &strategy, error));
    TENON_TRY(json_read_bool(weights, "symmetric", &symmetric, error));
    TENON_TRY(json_read_string(weights, "type", &type, error));
    if (strcmp(type, "int") != 0 && strcmp(type, "float") != 0)
        return refuse("type", type, "int or float weights", error);
    if (strcmp(type, "int") == 0)
        TENON_TRY(use_integers(weights, "num_bits", 8, config, error));
    else if (is_8_bit_float(weights))
        use_fp8(config);
    else
        return refuse("num_bits", text_of(json_member(weights, "num_bits")),
                      "8-bit floats, or 4- or 8-bit integers", error);

    const char *order = text_of(json_member(weights, "actorder"));
    config->has_column_order =
        strcmp(order, "group") == 0 || strcmp(order, "dynamic") == 0 || strcmp(order, "true") == 0;
    config->has_zeros = !symmetric;
    if (strcmp(strategy, "block") == 0)
        return read_block_size(weights, "block_structure", config, error);
    config->scale_rows = strcmp(strategy, "tensor") != 0;
    if (config->scale_rows && strcmp(strategy, "channel") != 0 && strcmp(strategy, "group") != 0)
        return refuse("strategy", strategy, "tensor, channel, group or block", error);
    return read_group_size(weights, "group_size", config, error);
}

static tenon_status read_group(const json_object *group, quantization_config *config,
                               tenon_error *error)
{
    /* A group without weights only marks where KV scales were measured. */
    const json_object *weights = json_member(group, "weights");
    if (!weights)
        return TENON_OK;
    const quantization_config before = *config;
    TENON_TRY(read_group_weights(weights, config, error));
    config->has_unequal_groups |= before.dtype && before.scale_columns != config->scale_columns;

    json_object *inputs = json_member(group, "input_activations");
    const bool is_fp8 = config->dtype == TENON_DTYPE_FP8_E4M3FN;
    if (inputs && !(is_fp8 && is_8_bit_float(inputs)))
        return refuse("input_activations", text_of(json_member(inputs, "type")),
                      "FP8 weights and activations, or integer weights alone (W4A16, W8A16)",
                      error);
    if (!is_fp8)
        return TENON_OK;
    const bool is_dynamic = json_object_get_boolean(json_member(inputs, "dynamic"));
    const tenon_input_scaling scaling = !inputs      ? TENON_INPUT_WIDE
                                        : is_dynamic ? TENON_INPUT_PER_ROW
                                                     : TENON_INPUT_STATIC;
    /* Where groups differ, the one that rounds least serves all. */
    if (!before.has_fp8 || config->input_scaling == TENON_INPUT_STATIC ||
        scaling == TENON_INPUT_WIDE)
        config->input_scaling = scaling;
    return TENON_OK;
}

static tenon_status check_compressed_format(const json_object *settings, tenon_error *error)
{
    const char *sparsity = "dense";
    TENON_TRY(
        json_read_string(json_member(settings, "sparsity_config"), "format", &sparsity, error));
    if (strcmp(sparsity, "dense") != 0)
        return refuse("sparsity_config", sparsity, "dense weights", error);
    if (json_member(json_member(settings, "transform_config"), "config_groups"))
        return refuse("transform_config", "rotations", "no transforms", error);

    static const char *const known[] = {"dense", "float-quantized", "naive-quantized",
                                        "pack-quantized", "mixed-precision"};
    const char *format = known[0];
    TENON_TRY(json_read_string(settings, "format", &format, error));
    for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
        if (strcmp(format, known[i]) == 0)
            return TENON_OK;
    return refuse("format", format, "float-quantized or pack-quantized weights", error);
}

tenon_status method_read_compressed_tensors(const json_object *settings,
                                            quantization_config *config, tenon_error *error)
{
    TENON_TRY(check_compressed_format(settings, error));
    json_object *groups = json_member(settings, "config_groups");
    if (json_object_is_type(groups, json_type_object)) {
        const struct json_object_iterator end = json_object_iter_end(groups);
        for (struct json_object_iterator item = json_object_iter_begin(groups);
             !json_object_iter_equal(&item, &end); json_object_iter_next(&item))
            TENON_TRY(read_group(json_object_iter_peek_value(&item), config, error));
    }
    return read_cache_scheme(settings, "kv_cache_scheme", config, error);
}
