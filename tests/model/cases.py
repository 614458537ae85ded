"""The small models of `make check`, and the number formats in which they are recorded."""

from dataclasses import dataclass
from pathlib import Path

from format_cases import FLOAT32_MODELS, FORMAT_MODELS, VOCAB_SIZE
from seeded_formats import Model
from seeded_model import Config, seeded_tokens

RECORDED_PATH = Path(__file__).with_name("recorded.json")
NEW_TOKENS = 12
PROMPTS = [seeded_tokens(f"prompt {count}", count, VOCAB_SIZE) for count in (1, 6, 21, 70, 150)]


def _config(family: str, heads: int, **fields: object) -> Config:
    return {
        "architectures": [f"{family}ForCausalLM"],
        "model_type": family.lower(),
        "vocab_size": VOCAB_SIZE,
        "num_hidden_layers": 2,
        "hidden_size": 192,
        "intermediate_size": 272,
        "num_attention_heads": heads,
        "max_position_embeddings": 256,
        **fields,
    }


# Trained lengths are short, so that every part of each RoPE scaling acts on these prompts.
MODELS = {
    "llama": _config("Llama", 3, torch_dtype="float32"),
    "llama-llama3-rope": _config(
        "Llama",
        4,
        num_key_value_heads=1,
        head_dim=128,
        tie_word_embeddings=True,
        rms_norm_eps=1e-3,
        rope_theta=500000.0,
        rope_scaling={
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        },
    ),
    "llama-biases-linear-rope": _config(
        "Llama",
        6,
        num_key_value_heads=2,
        head_dim=80,
        attention_bias=True,
        mlp_bias=True,
        rope_scaling={"type": "linear", "factor": 2.5},
    ),
    "mistral-window": _config("Mistral", 4, num_key_value_heads=2, head_dim=96, sliding_window=24),
    "qwen2-yarn": _config(
        "Qwen2",
        7,
        hidden_size=448,
        num_key_value_heads=1,
        tie_word_embeddings=True,
        sliding_window=8,
        use_sliding_window=False,
        max_window_layers=0,
        rope_theta=1e6,
        rope_scaling={"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64},
    ),
    "qwen2-upper-windows": _config(
        "Qwen2",
        3,
        num_key_value_heads=3,
        num_hidden_layers=3,
        sliding_window=17,
        use_sliding_window=True,
        max_window_layers=1,
    ),
    "qwen3-layer-types": _config(
        "Qwen3",
        4,
        num_key_value_heads=2,
        head_dim=128,
        dtype="bfloat16",
        sliding_window=32,
        use_sliding_window=True,
        layer_types=["sliding_attention", "full_attention"],
        rope_parameters={"rope_type": "default", "rope_theta": 1e6},
    ),
    "qwen3-biases-tuned-yarn": _config(
        "Qwen3",
        2,
        num_key_value_heads=1,
        head_dim=256,
        attention_bias=True,
        rope_parameters={
            "rope_type": "yarn",
            "rope_theta": 5e4,
            "factor": 2.0,
            "original_max_position_embeddings": 128,
            "beta_fast": 8.0,
            "beta_slow": 2.0,
            "mscale": 2.0,
            "mscale_all_dim": 0.5,
            "truncate": False,
        },
    ),
}
ALL_MODELS = {name: Model(c) for name, c in MODELS.items()} | FORMAT_MODELS | FLOAT32_MODELS


@dataclass(frozen=True)
class Case:
    model: str
    dtype: str = "float32"
    cache: str = "auto"
    fp8_inputs: bool = False  # the peer rounds them as FP8 hardware does

    def __str__(self) -> str:
        return f"{self.model} {self.dtype} {self.cache}" + " with FP8 inputs" * self.fp8_inputs


# FP8 caches go with 16-bit models. In float32, one value that rounds the other way outweighs all
# other error, and whether transformers has such a value is luck.
CASES = [
    *(Case(model) for model in ALL_MODELS),
    Case("llama-biases-linear-rope", "float16"),
    Case("mistral-window", "float16"),
    Case("qwen2-yarn", "bfloat16"),
    Case("qwen3-layer-types", "bfloat16"),
    Case("fp8-static", "bfloat16"),
    Case("gptq-act-order", "float16"),
    Case("qwen2-moe-fp8", "float16"),
    Case("gpt2", "bfloat16"),
    Case("opt", "float16", "fp8_e4m3fn"),
    Case("llama", "float16", "fp8_e4m3fn"),
    Case("llama-llama3-rope", "bfloat16", "fp8_e4m3fnuz"),
    Case("qwen2-upper-windows", "float16", "fp8_e5m2"),
    Case("qwen3-layer-types", "float16", "fp8_e5m2fnuz"),
]

# Recorded too, for plugins with FP8 hardware.
ACCELERATOR_CASES = [
    Case("fp8-static", "bfloat16", fp8_inputs=True),
    Case("qwen2-moe-fp8", "float16", fp8_inputs=True),
    Case("qwen2-moe", "float16"),
]
