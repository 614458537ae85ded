"""Writes Hugging Face model folders with seeded weights, using only the standard library."""

import hashlib
import json
import math
import re
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import NormalDist
from typing import Any

from tensor_shapes import Config, expert_count, tensor_shapes

# Logits this wide give a clear favourite at most positions, yet far from a certain one.
LOGIT_DEVIATION = 2.0
EXPERT_MARK = 10.0
MARK_WEIGHT = 0.25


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


@cache
def _levels(spread: NormalDist, dtype: str) -> list[bytes]:
    return [_encode(spread.inv_cdf((level + 0.5) / 256), dtype) for level in range(256)]


def seeded_tensor(seed: str, shape: tuple[int, ...], spread: NormalDist, dtype: str) -> Tensor:
    """Each random byte picks one of 256 quantiles, which is quick enough for a wide model."""
    picks = seeded_bytes(seed, math.prod(shape))
    levels = _levels(spread, dtype)
    width = len(levels[0])
    data = bytearray(len(picks) * width)
    for place in range(width):
        data[place::width] = picks.translate(bytes(level[place] for level in levels))
    return Tensor(dtype, shape, data)


def _spread(name: str, shape: tuple[int, ...]) -> NormalDist:
    if len(shape) == 1 and name.endswith(".weight"):
        return NormalDist(1, 0.2)
    if name.endswith(".bias"):
        return NormalDist(0, 0.3)
    gain = 1 if re.search(r"\.\d+\.", name) else LOGIT_DEVIATION
    return NormalDist(0, gain / math.sqrt(shape[1]))


def seeded_weights(config: Config, dtype: str = "F32") -> dict[str, Tensor]:
    """A tensor's name is its seed."""
    return {
        name: seeded_tensor(name, shape, _spread(name, shape), dtype)
        for name, shape in tensor_shapes(config).items()
    }


def steer_routers(config: Config, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """An embedding and routers under which each token marks its experts in columns of their own.

    The choice then has a margin that no rounding can cross. The first expert gets every token, and
    the last one none.
    """
    count, table_name = expert_count(config), "model.embed_tokens.weight"
    if not count:
        return {}
    table = seeded_tensor(table_name, tensors[table_name].shape, NormalDist(), "F32")
    for token in range(config["vocab_size"]):
        others = sorted(range(1, count - 1), key=lambda e: seeded_bytes(f"{token} {e}", 4))
        chosen = [0, *others][: config["num_experts_per_tok"]]
        marks = [EXPERT_MARK * (expert in chosen) for expert in range(count)]
        struct.pack_into(f"<{count}f", table.data, 4 * token * table.shape[1], *marks)

    steered = {table_name: table}
    for name in filter(lambda name: name.endswith(".gate.weight"), tensors):
        router = steered[name] = seeded_tensor(
            name, tensors[name].shape, NormalDist(0, 5e-3), "F32"
        )
        for expert in range(count):
            struct.pack_into("<f", router.data, 4 * expert * (router.shape[1] + 1), MARK_WEIGHT)
    return steered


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
