"""A small model for each weight format, and for the families beyond Llama's."""

from dataclasses import replace

from seeded_formats import PROJECTIONS, ROUTERS, Model, Scheme
from seeded_model import Config

VOCAB_SIZE = 301

DENSE = {
    "dtype": "float16",
    "vocab_size": VOCAB_SIZE,
    "num_hidden_layers": 2,
    "hidden_size": 256,
    "intermediate_size": 384,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "max_position_embeddings": 1024,
}
BFLOAT16 = {"dtype": "bfloat16"}
# The last block or group of a row is cut short, and in the second case the last word too.
RAGGED = {"hidden_size": 192, "intermediate_size": 272}
ODD = {"hidden_size": 192, "intermediate_size": 203}

LLAMA = DENSE | {"model_type": "llama"}
QWEN2 = DENSE | {"model_type": "qwen2"}
QWEN3 = DENSE | {"model_type": "qwen3", "head_dim": 128}
MIXTRAL = DENSE | {
    "model_type": "mixtral",
    "intermediate_size": 128,
    "num_local_experts": 5,
    "num_experts_per_tok": 2,
}
QWEN2_MOE = DENSE | {
    "model_type": "qwen2_moe",
    "num_experts": 7,
    "num_experts_per_tok": 3,
    "moe_intermediate_size": 128,
    "shared_expert_intermediate_size": 256,
}
QWEN3_MOE = DENSE | {
    "model_type": "qwen3_moe",
    "num_experts": 6,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 128,
    "norm_topk_prob": True,
}
OPT = {
    "model_type": "opt",
    "dtype": "float16",
    "vocab_size": VOCAB_SIZE,
    "num_hidden_layers": 2,
    "hidden_size": 192,
    "ffn_dim": 448,
    "num_attention_heads": 3,
    "max_position_embeddings": 1024,
}
GPT2 = {
    "model_type": "gpt2",
    "dtype": "float16",
    "vocab_size": VOCAB_SIZE,
    "n_layer": 2,
    "n_embd": 128,
    "n_head": 2,
}

BY_TENSOR = Scheme("fp8", tile=(0, 0), inputs="dynamic", scale_dtype="F32")
BY_CHANNEL = Scheme("fp8", inputs="dynamic", scale_dtype="BF16")
BY_BLOCK = replace(BY_TENSOR, tile=(128, 128), scale_name="weight_scale_inv")
COMPRESSED_BLOCK = replace(BY_BLOCK, inputs="wide", scale_name="weight_scale")
STATIC = replace(BY_TENSOR, inputs="static")
GPTQ = Scheme("gptq", tile=(1, 128))
GPTQ_SORTED = Scheme("gptq", tile=(1, 32), symmetric=False, zero_offset="field", act_order=True)
GPTQ_WORDWISE = Scheme("gptq", tile=(1, 64), symmetric=False, zero_offset="word")
AWQ = Scheme("awq", tile=(1, 64), symmetric=False)
W4A16 = Scheme("packed", tile=(1, 128), scale_dtype="BF16")

AUTO_FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic"}
AUTO_FP8_BLOCKS = AUTO_FP8 | {"weight_block_size": [128, 128]}
AUTO_GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128, "desc_act": False}
AUTO_GPTQ_SORTED = AUTO_GPTQ | {"group_size": 32, "sym": False, "desc_act": True}
AUTO_AWQ = {"quant_method": "awq", "bits": 4, "group_size": 64, "zero_point": True}

FLOAT8 = {"type": "float", "num_bits": 8}
FP8_BLOCK_GROUP = {"weights": FLOAT8 | {"strategy": "block", "block_structure": [128, 128]}}
FP8_DYNAMIC_GROUP = {
    "weights": FLOAT8 | {"strategy": "channel"},
    "input_activations": FLOAT8 | {"strategy": "token", "dynamic": True},
}


def _integer_group(**weights: object) -> Config:
    return {"weights": {"type": "int", "num_bits": 4, "strategy": "group"} | weights}


def _compressed(layout: str, *groups: Config) -> Config:
    return {
        "quant_method": "compressed-tensors",
        "format": layout,
        "config_groups": {f"group_{index}": group for index, group in enumerate(groups)},
    }


COMPRESSED_W4A16 = _compressed("pack-quantized", _integer_group(group_size=128))


def _quantized(
    config: Config,
    settings: Config,
    scheme: Scheme,
    exceptions: dict[str, Scheme | None] | None = None,
    **options: bool,
) -> Model:
    schemes = (exceptions or {}) | {PROJECTIONS: scheme}
    return Model(config | {"quantization_config": settings}, schemes, **options)


FORMAT_MODELS = {
    "fp8-static": _quantized(LLAMA | BFLOAT16, AUTO_FP8 | {"activation_scheme": "static"}, STATIC),
    "fp8-dynamic": _quantized(QWEN2, AUTO_FP8, BY_TENSOR, {r"\.0\.mlp": None}),
    "fp8-blocks": _quantized(QWEN3 | RAGGED | BFLOAT16, AUTO_FP8_BLOCKS, BY_BLOCK),
    "fp8-channels": _quantized(
        LLAMA | RAGGED, _compressed("float-quantized", FP8_DYNAMIC_GROUP), BY_CHANNEL
    ),
    "fp8-blocks-wide-inputs": _quantized(
        LLAMA, _compressed("float-quantized", FP8_BLOCK_GROUP), COMPRESSED_BLOCK
    ),
    "fp8-modelopt": _quantized(QWEN2, {"quant_method": "modelopt", "quant_algo": "FP8"}, STATIC),
    "fp8-fbgemm": _quantized(
        LLAMA | BFLOAT16,
        {"quant_method": "fbgemm_fp8", "activation_scale_ub": 1200.0},
        Scheme("fp8", scale_dtype="F32"),
        {r"self_attn": None},
    ),
    "fp8-while-loading": Model(QWEN2_MOE, while_loading=True),
    "gptq": _quantized(LLAMA, AUTO_GPTQ, GPTQ),
    "gptq-act-order": _quantized(QWEN2 | RAGGED, AUTO_GPTQ_SORTED, GPTQ_SORTED),
    "gptq-8-bit-v2": _quantized(
        LLAMA | BFLOAT16,
        AUTO_GPTQ | {"bits": 8, "group_size": -1, "sym": False, "checkpoint_format": "gptq_v2"},
        Scheme("gptq", bits=8, symmetric=False),
    ),
    "gptq-overrides-and-head": _quantized(
        LLAMA,
        AUTO_GPTQ
        | {"group_size": 64, "sym": False, "lm_head": True}
        | {"meta": {"quantizer": ["gptqmodel:2.2.0"]}}
        | {"dynamic": {"+:.*down_proj": {"bits": 8, "group_size": 96}}},
        GPTQ_WORDWISE,
        {"down_proj": replace(GPTQ_WORDWISE, bits=8, tile=(1, 96)), "lm_head": GPTQ_WORDWISE},
    ),
    "awq": _quantized(QWEN2 | RAGGED, AUTO_AWQ, AWQ),
    "w4a16": _quantized(LLAMA | BFLOAT16, COMPRESSED_W4A16, W4A16),
    "w4a16-act-order-odd-sizes": _quantized(
        LLAMA | ODD,
        _compressed(
            "pack-quantized", _integer_group(group_size=32, symmetric=False, actorder="group")
        ),
        Scheme("packed", tile=(1, 32), symmetric=False, act_order=True),
    ),
    "mixed-within-a-weight": _quantized(
        LLAMA,
        _compressed(
            "mixed-precision", FP8_DYNAMIC_GROUP, _integer_group(num_bits=8, strategy="channel")
        ),
        BY_CHANNEL,
        {"k_proj": None, "up_proj|down_proj": Scheme("packed", bits=8)},
    ),
    "mixed-blocks-and-groups": _quantized(
        LLAMA | {"hidden_size": 192},
        _compressed(
            "mixed-precision", FP8_BLOCK_GROUP, *(_integer_group(group_size=g) for g in (96, 128))
        ),
        COMPRESSED_BLOCK,
        {"down_proj": W4A16, "mlp": replace(W4A16, tile=(1, 96))},
    ),
    "qwen2-moe": Model(QWEN2_MOE | {"num_hidden_layers": 3, "mlp_only_layers": [1]}),
    "qwen3-moe-fused": Model(QWEN3_MOE | BFLOAT16 | {"decoder_sparse_step": 2}, fused=True),
    "mixtral": Model(MIXTRAL | {"sliding_window": 40}),
    "qwen2-moe-fp8": _quantized(QWEN2_MOE | {"norm_topk_prob": True}, AUTO_FP8, BY_TENSOR),
    "qwen3-moe-fp8-blocks-fused": _quantized(
        QWEN3_MOE | BFLOAT16, AUTO_FP8_BLOCKS, BY_BLOCK, fused=True
    ),
    "mixtral-fp8-static": _quantized(MIXTRAL, AUTO_FP8 | {"activation_scheme": "static"}, STATIC),
    "mixtral-gptq-act-order": _quantized(MIXTRAL, AUTO_GPTQ_SORTED, GPTQ_SORTED),
    "qwen3-moe-awq": _quantized(QWEN3_MOE, AUTO_AWQ, AWQ),
    "qwen2-moe-w4a16": _quantized(QWEN2_MOE | BFLOAT16, COMPRESSED_W4A16, W4A16),
    "opt": Model(OPT),
    "opt-gelu-gptq": _quantized(
        OPT | {"activation_function": "gelu", "enable_bias": False}, AUTO_GPTQ, GPTQ
    ),
    "gpt2": Model(GPT2),
}

# Their routers are random, so in 16 bits a row may go to other experts than in float64.
FLOAT32_MODELS = {
    "mixtral-fused": Model(MIXTRAL, fused=True, steered=False),
    "qwen2-moe-fp8-routers": _quantized(
        QWEN2_MOE, AUTO_FP8, BY_TENSOR, {ROUTERS: BY_TENSOR}, steered=False
    ),
    "mixtral-gptq-routers": _quantized(
        MIXTRAL, AUTO_GPTQ_SORTED, GPTQ_SORTED, {ROUTERS: GPTQ_SORTED}, steered=False
    ),
}
