"""Writes Hugging Face model folders with seeded weights, using only the standard library."""

import hashlib
import json
import math
import struct
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Any

Config = dict[str, Any]

# Logits this wide give a clear favourite at most positions, yet far from a certain one.
LOGIT_DEVIATION = 2.0


@dataclass(frozen=True)
class Tensor:
    dtype: str  # as safetensors names it
    shape: tuple[int, ...]
    data: bytes


def seeded_bytes(seed: str, count: int) -> bytes:
    return hashlib.shake_128(seed.encode()).digest(count)


def seeded_tokens(seed: str, count: int, vocab_size: int) -> list[int]:
    words = struct.unpack(f"<{count}I", seeded_bytes(seed, 4 * count))
    return [word % vocab_size for word in words]


def _encode(value: float, dtype: str) -> bytes:
    """Rounds to a number that all three types hold, so a model is the same in each of them."""
    step = 2.0 ** max(math.frexp(value)[1] - 8, -24)
    value = round(value / step) * step
    single = struct.pack("<f", value)
    return {"F32": single, "BF16": single[2:], "F16": struct.pack("<e", value)}[dtype]


def seeded_tensor(seed: str, shape: tuple[int, ...], spread: NormalDist, dtype: str) -> Tensor:
    """Each random byte picks one of 256 quantiles, which is quick enough for a wide model."""
    picks = seeded_bytes(seed, math.prod(shape))
    levels = [_encode(spread.inv_cdf((level + 0.5) / 256), dtype) for level in range(256)]
    width = len(levels[0])
    data = bytearray(len(picks) * width)
    for place in range(width):
        data[place::width] = picks.translate(bytes(level[place] for level in levels))
    return Tensor(dtype, shape, data)


def _tensor_shapes(config: Config) -> dict[str, tuple[int, ...]]:
    hidden, ffn, heads = (
        config[key] for key in ("hidden_size", "intermediate_size", "num_attention_heads")
    )
    head_size = config.get("head_dim", hidden // heads)
    queries, keys = heads * head_size, config.get("num_key_value_heads", heads) * head_size
    output_bias, ffn_bias = config.get("attention_bias", False), config.get("mlp_bias", False)
    qkv_bias = output_bias or config["model_type"] == "qwen2"
    linears = {
        "self_attn.q_proj": (queries, hidden, qkv_bias),
        "self_attn.k_proj": (keys, hidden, qkv_bias),
        "self_attn.v_proj": (keys, hidden, qkv_bias),
        "self_attn.o_proj": (hidden, queries, output_bias),
        "mlp.gate_proj": (ffn, hidden, ffn_bias),
        "mlp.up_proj": (ffn, hidden, ffn_bias),
        "mlp.down_proj": (hidden, ffn, ffn_bias),
    }
    norms = {"input_layernorm": hidden, "post_attention_layernorm": hidden}
    if config["model_type"] == "qwen3":
        norms |= {"self_attn.q_norm": head_size, "self_attn.k_norm": head_size}

    table = (config["vocab_size"], hidden)
    shapes = {"model.embed_tokens.weight": table, "model.norm.weight": (hidden,)}
    if not config.get("tie_word_embeddings"):
        shapes["lm_head.weight"] = table
    for layer in range(config["num_hidden_layers"]):
        for name, (rows, columns, has_bias) in linears.items():
            shapes[f"model.layers.{layer}.{name}.weight"] = (rows, columns)
            if has_bias:
                shapes[f"model.layers.{layer}.{name}.bias"] = (rows,)
        for name, width in norms.items():
            shapes[f"model.layers.{layer}.{name}.weight"] = (width,)
    return shapes


def _spread(name: str, shape: tuple[int, ...]) -> NormalDist:
    if name.endswith("norm.weight"):
        return NormalDist(1, 0.2)
    if name.endswith(".bias"):
        return NormalDist(0, 0.3)
    gain = 1 if name.startswith("model.layers.") else LOGIT_DEVIATION
    return NormalDist(0, gain / math.sqrt(shape[1]))


def seeded_weights(config: Config, dtype: str = "F32") -> dict[str, Tensor]:
    """A tensor's name is its seed."""
    return {
        name: seeded_tensor(name, shape, _spread(name, shape), dtype)
        for name, shape in _tensor_shapes(config).items()
    }


def write_safetensors(path: Path, tensors: dict[str, Tensor]) -> None:
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    start = 0
    for name, tensor in tensors.items():
        end = start + len(tensor.data)
        header[name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": [start, end]}
        start = end
    text = json.dumps(header).encode()  # unpadded, so the data has any alignment
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.writelines(tensor.data for tensor in tensors.values())


def write_model(folder: Path, config: Config, tensors: dict[str, Tensor], shards: int = 1) -> Path:
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    if shards == 1:
        write_safetensors(folder / "model.safetensors", tensors)
        return folder

    # Dealt in turn, so the parts of each fused weight lie in different files.
    weight_map = {}
    for shard in range(shards):
        file_name = f"model-{shard + 1:05}-of-{shards:05}.safetensors"
        names = list(tensors)[shard::shards]
        write_safetensors(folder / file_name, {name: tensors[name] for name in names})
        weight_map |= dict.fromkeys(names, file_name)
    index = {"metadata": {}, "weight_map": weight_map}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    return folder
