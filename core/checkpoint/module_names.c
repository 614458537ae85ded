#include "checkpoint/module_names.h"

#define LLAMA_NAMES                                                                                \
    .embedding = "model.embed_tokens", .final_norm = "model.norm", .layers = "model.layers",       \
    .attention_norm = "input_layernorm", .ffn_norm = "post_attention_layernorm",                   \
    .query = "self_attn.q_proj", .key = "self_attn.k_proj", .value = "self_attn.v_proj",           \
    .output = "self_attn.o_proj", .ffn = {"mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"}

const routed_names module_names_routed = {
    .router = "mlp.gate",
    .experts = "mlp.experts",
    .expert = {"gate_proj", "up_proj", "down_proj"},
};

static const routed_names mixtral_routed = {
    .router = "block_sparse_moe.gate",
    .experts = "block_sparse_moe.experts",
    .expert = {.gate = "w1", .up = "w3", .down = "w2"},
};

const module_names module_names_llama = {LLAMA_NAMES};

const module_names module_names_mixtral = {LLAMA_NAMES, .own_routed = &mixtral_routed};

const module_names module_names_opt = {
    .embedding = "model.decoder.embed_tokens",
    .positions = "model.decoder.embed_positions",
    .unused_positions = 2,
    .final_norm = "model.decoder.final_layer_norm",
    .layers = "model.decoder.layers",
    .attention_norm = "self_attn_layer_norm",
    .ffn_norm = "final_layer_norm",
    .query = "self_attn.q_proj",
    .key = "self_attn.k_proj",
    .value = "self_attn.v_proj",
    .output = "self_attn.out_proj",
    .ffn = {.up = "fc1", .down = "fc2"},
};

const module_names module_names_gpt2 = {
    .embedding = "transformer.wte",
    .positions = "transformer.wpe",
    .final_norm = "transformer.ln_f",
    .layers = "transformer.h",
    .attention_norm = "ln_1",
    .ffn_norm = "ln_2",
    .query = "attn.c_attn",
    .output = "attn.c_proj",
    .ffn = {.up = "mlp.c_fc", .down = "mlp.c_proj"},
    .is_transposed = true,
};
