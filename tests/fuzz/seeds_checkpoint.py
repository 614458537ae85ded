"""Seeds for the targets that read a checkpoint, from the models of tests/model."""

import json
import math
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

from cases import ALL_MODELS
from seeded_formats import Model
from seeded_model import Config, Tensor, write_safetensors
from torch_writer import View, write_torch_file

# The files of one input, by name. What is neither bytes nor text is written as JSON.
Files = dict[str, object]

TINY = {
    "vocab_size": 8,
    "num_hidden_layers": 1,
    "n_layer": 1,
    "max_position_embeddings": 4,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 8,
    "num_experts": 2,
    "num_local_experts": 2,
    "num_experts_per_tok": 1,
    "decoder_sparse_step": 1,
    "mlp_only_layers": [],
    "layer_types": ["sliding_attention"],
    "n_embd": 16,
    "hidden_size": 16,
    "ffn_dim": 16,
    "intermediate_size": 16,
    "moe_intermediate_size": 16,
    "shared_expert_intermediate_size": 16,
}
MATRIX = Tensor("F32", (2, 3), bytes(range(24)))
LOOSE_TENSORS = {
    "matrix": MATRIX,
    "scalar": Tensor("F16", (), b"\x00\x3c"),
    "empty": Tensor("I32", (0, 4), b""),
}


def tiny_model(name: str, **sizes: int) -> Model:
    """One of ALL_MODELS, with as few weights as will do."""
    model, sizes = ALL_MODELS[name], TINY | sizes
    config: Config = {key: sizes.get(key, value) for key, value in model.config.items()}
    if config["model_type"] == "gpt2":
        config["n_positions"] = sizes["max_position_embeddings"]
    if model.fused and model.schemes:  # fused parts must hold whole blocks
        config["moe_intermediate_size"] = 128
    return replace(model, config=config, steered=False)


def _written(write: Callable[..., None], *arguments: object) -> bytes:
    with tempfile.NamedTemporaryFile() as file:
        write(Path(file.name), *arguments)
        return file.read()


def _header_and_data(tensors: dict[str, Tensor]) -> Files:
    whole = _written(write_safetensors, tensors)
    end = 8 + int.from_bytes(whole[:8], "little")
    return {"header": json.loads(whole[8:end]), "data": whole[end:]}


def safetensors() -> Iterator[Files]:
    yield {"model.safetensors": _written(write_safetensors, LOOSE_TENSORS)}
    yield _header_and_data(LOOSE_TENSORS)
    yield {
        "model.safetensors.index.json": {"weight_map": {"x": "a", "y": "b"}},
        "a": _written(write_safetensors, {"x": MATRIX}),
        "b": _written(write_safetensors, {"y": MATRIX}),
    }
    for model in map(tiny_model, ALL_MODELS):
        yield {"config.json": model.config} | _header_and_data(model.tensors())


def torch() -> Iterator[Files]:
    views = LOOSE_TENSORS | {
        "turned": View(MATRIX, (3, 2), (1, 3)),
        "row": View(MATRIX, (3,), (1,), 3),
    }
    model = tiny_model("gpt2")
    for is_zip in (True, False):
        yield {"pytorch_model.bin": _written(write_torch_file, views, is_zip)}
        whole = _written(write_torch_file, model.tensors(), is_zip)
        yield {"config.json": model.config, "pytorch_model.bin": whole}
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 8):
        yield {"pytorch_model.bin": _written(write_torch_file, views)}


def model_config() -> Iterator[Files]:
    for model in ALL_MODELS.values():
        yield {"config.json": model.config}
    sampling = {"temperature": 0.6, "top_p": 0.9, "top_k": 20, "repetition_penalty": 1.1}
    llama = {"config.json": ALL_MODELS["llama"].config | {"eos_token_id": 2}}
    yield llama | {"generation_config.json": sampling | {"eos_token_id": [1, 2], "do_sample": True}}
    yield llama | {"quantize_config.json": {"bits": 4, "group_size": 64, "desc_act": False}}
    yield llama | {"quant_config.json": {"w_bit": 4, "q_group_size": 64, "zero_point": True}}
    modelopt = {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}
    yield llama | {"hf_quant_config.json": {"quantization": modelopt}}


def scales() -> Iterator[Files]:
    own = {"format": "tenon-kv-scales", "version": 1, "model_type": "llama"}
    own |= {"dtype": "float8_e4m3fn", "key_scales": [[0.5, 1], [2, 3e-3]]}
    own |= {"value_scales": [[0.25, 4], [1e-2, 7]]}
    yield {"scales.json": own}
    yield {"scales.json": own | {"key_offsets": [[[0.5, -2]] * 2] * 2}}
    for rank_count in (1, 2, 4):
        ranks = {rank: {0: 0.02, 1: 0.04 + rank} for rank in range(rank_count)}
        cache = {"dtype": "float8_e4m3fn", "scaling_factor": ranks}
        yield {"scales.json": {"model_type": "llama", "kv_cache": cache}}
    for names, shape in (
        (("k_scale", "v_scale"), ()),
        (("k_scale", "v_scale"), (2, 1, 1)),
        (("kv_scale",), (1,)),
        (("k_proj.output_scale", "v_proj.output_scale"), (1,)),
    ):
        tensor = Tensor("F16", shape, b"\x00\x38" * math.prod(shape))
        paths = (f"model.layers.{layer}.self_attn.{name}" for layer in (0, 1) for name in names)
        yield _header_and_data(dict.fromkeys(paths, tensor))
