#include "checkpoint/architecture.h"

#include <string.h>
#include <strings.h>

static const architecture families[] = {
    {
        .name = "LlamaForCausalLM",
        .model_type = "llama",
        .qkv_bias = {.key = "attention_bias"},
        .output_bias = {.key = "attention_bias"},
        .ffn_bias = {.key = "mlp_bias"},
        .max_length = 2048,
    },
    {
        .name = "MistralForCausalLM",
        .model_type = "mistral",
        .sliding_window = {.by_default = true},
        .max_length = 131072,
        .kv_heads = 8,
    },
    {
        .name = "Qwen2ForCausalLM",
        .model_type = "qwen2",
        .qkv_bias = {.by_default = true},
        .sliding_window = {.key = "use_sliding_window"},
        .max_length = 32768,
        .kv_heads = 32,
        .first_windowed_layer = 28,
        .first_windowed_layer_key = "max_window_layers",
    },
    {
        .name = "Qwen3ForCausalLM",
        .model_type = "qwen3",
        .qkv_bias = {.key = "attention_bias"},
        .output_bias = {.key = "attention_bias"},
        .head_norm = {.by_default = true},
        .sliding_window = {.key = "use_sliding_window"},
        .max_length = 32768,
        .kv_heads = 32,
        .head_size = 128,
        .first_windowed_layer = 28,
        .first_windowed_layer_key = "max_window_layers",
    },
};

static tenon_status refuse(const char *name, tenon_error *error)
{
    char known[512] = "";
    for (size_t i = 0; i < ARRAY_LENGTH(families); i++) {
        const size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "", families[i].name);
    }
    return TENON_FAIL(
        error, TENON_ERROR_UNSUPPORTED,
        "the architecture \"%.80s\" is not supported; choose a model that is one of %s", name,
        known);
}

static tenon_status read_class_name(const json_object *root, const char **name, tenon_error *error)
{
    json_object *list = json_member(root, "architectures");
    if (!list)
        return TENON_OK;
    json_object *first =
        json_object_is_type(list, json_type_array) ? json_object_array_get_idx(list, 0) : NULL;
    if (!json_object_is_type(first, json_type_string))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "\"architectures\" must be a list such as [\"%s\"]", families[0].name);
    *name = json_object_get_string(first);
    return TENON_OK;
}

tenon_status architecture_find(const json_object *root, const architecture **family,
                               tenon_error *error)
{
    const char *class_name = NULL, *model_type = NULL;
    TENON_TRY(read_class_name(root, &class_name, error));
    TENON_TRY(json_read_string(root, "model_type", &model_type, error));
    const char *name = class_name ? class_name : model_type;
    if (!name)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "there is neither \"architectures\" nor \"model_type\"; use the "
                          "config.json that transformers saved with the model");

    /* Case is ignored, since the first conversions wrote LLaMAForCausalLM. */
    for (size_t i = 0; i < ARRAY_LENGTH(families); i++) {
        if (strcasecmp(name, class_name ? families[i].name : families[i].model_type) == 0) {
            *family = &families[i];
            return TENON_OK;
        }
    }
    return refuse(name, error);
}
