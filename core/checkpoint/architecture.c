#include "checkpoint/architecture.h"

#include <string.h>
#include <strings.h>

static const config_keys llama_keys = {
    .layer_count = "num_hidden_layers",
    .hidden_size = "hidden_size",
    .ffn_size = "intermediate_size",
    .query_heads = "num_attention_heads",
    .max_length = "max_position_embeddings",
    .activation = "hidden_act",
    .norm_epsilon = "rms_norm_eps",
};

static const config_keys opt_keys = {
    .layer_count = "num_hidden_layers",
    .hidden_size = "hidden_size",
    .ffn_size = "ffn_dim",
    .query_heads = "num_attention_heads",
    .max_length = "max_position_embeddings",
    .activation = "activation_function",
};

static const config_keys gpt2_keys = {
    .layer_count = "n_layer",
    .hidden_size = "n_embd",
    .ffn_size = "n_inner",
    .query_heads = "n_head",
    .max_length = "n_positions",
    .activation = "activation_function",
    .norm_epsilon = "layer_norm_epsilon",
};

#define LIKE_LLAMA                                                                                 \
    .keys = &llama_keys, .names = &module_names_llama, .activation = "silu", .norm_epsilon = 1e-6, \
    .rope_theta = 1e4

static const architecture families[] = {
    {
        .name = "LlamaForCausalLM",
        .model_type = "llama",
        LIKE_LLAMA,
        .qkv_bias = {.key = "attention_bias"},
        .output_bias = {.key = "attention_bias"},
        .ffn_bias = {.key = "mlp_bias"},
        .max_length = 2048,
    },
    {
        .name = "MistralForCausalLM",
        .model_type = "mistral",
        LIKE_LLAMA,
        .sliding_window = {.by_default = true},
        .max_length = 131072,
        .kv_heads = 8,
        .window = 4096,
    },
    {
        .name = "MixtralForCausalLM",
        .model_type = "mixtral",
        .keys = &llama_keys,
        .names = &module_names_mixtral,
        .sliding_window = {.by_default = true},
        .max_length = 131072,
        .kv_heads = 8,
        .norm_epsilon = 1e-5,
        .rope_theta = 1e6,
        .activation = "silu",
        .expert_ffn_key = "intermediate_size",
        .renormalize = {.by_default = true},
    },
    {
        .name = "Qwen2ForCausalLM",
        .model_type = "qwen2",
        LIKE_LLAMA,
        .qkv_bias = {.by_default = true},
        .sliding_window = {.key = "use_sliding_window"},
        .max_length = 32768,
        .kv_heads = 32,
        .window = 4096,
        .first_windowed_layer = 28,
        .first_windowed_layer_key = "max_window_layers",
    },
    {
        .name = "Qwen2MoeForCausalLM",
        .model_type = "qwen2_moe",
        LIKE_LLAMA,
        .qkv_bias = {.by_default = true, .key = "qkv_bias"},
        .sliding_window = {.key = "use_sliding_window"},
        .max_length = 32768,
        .kv_heads = 16,
        .window = 4096,
        .needs_layer_types = true,
        .expert_ffn_key = "moe_intermediate_size",
        .shared_ffn_key = "shared_expert_intermediate_size",
        .renormalize = {.key = "norm_topk_prob"},
    },
    {
        .name = "Qwen3ForCausalLM",
        .model_type = "qwen3",
        LIKE_LLAMA,
        .qkv_bias = {.key = "attention_bias"},
        .output_bias = {.key = "attention_bias"},
        .head_norm = {.by_default = true},
        .sliding_window = {.key = "use_sliding_window"},
        .max_length = 32768,
        .kv_heads = 32,
        .head_size = 128,
        .window = 4096,
        .first_windowed_layer = 28,
        .first_windowed_layer_key = "max_window_layers",
    },
    {
        .name = "Qwen3MoeForCausalLM",
        .model_type = "qwen3_moe",
        LIKE_LLAMA,
        .qkv_bias = {.key = "attention_bias"},
        .output_bias = {.key = "attention_bias"},
        .head_norm = {.by_default = true},
        .sliding_window = {.key = "use_sliding_window"},
        .max_length = 32768,
        .kv_heads = 4,
        .window = 4096,
        .expert_ffn_key = "moe_intermediate_size",
        .renormalize = {.key = "norm_topk_prob"},
    },
    {
        .name = "OPTForCausalLM",
        .model_type = "opt",
        .keys = &opt_keys,
        .names = &module_names_opt,
        .qkv_bias = {.by_default = true, .key = "enable_bias"},
        .output_bias = {.by_default = true, .key = "enable_bias"},
        .ffn_bias = {.by_default = true, .key = "enable_bias"},
        .layer_norm = true,
        .fixed = {{true, "do_layer_norm_before"},
                  {true, "layer_norm_elementwise_affine"},
                  {false, "_remove_final_layer_norm"}},
        .max_length = 2048,
        .norm_epsilon = 1e-5,
        .activation = "relu",
        .tied_embeddings = true,
    },
    {
        .name = "GPT2LMHeadModel",
        .model_type = "gpt2",
        .keys = &gpt2_keys,
        .names = &module_names_gpt2,
        .qkv_bias = {.by_default = true},
        .output_bias = {.by_default = true},
        .ffn_bias = {.by_default = true},
        .layer_norm = true,
        .fixed = {{true, "scale_attn_weights"},
                  {false, "scale_attn_by_inverse_layer_idx"},
                  {false, "add_cross_attention"}},
        .max_length = 1024,
        .ffn_factor = 4,
        .norm_epsilon = 1e-5,
        .activation = "gelu_new",
        .tied_embeddings = true,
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
