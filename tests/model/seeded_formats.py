"""Seeded models as quantizers store them, using only the standard library.

Nothing is quantized here: the stored codes are random, and dequantize.py says what they mean.
"""

import math
import re
import struct
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import NormalDist
from typing import Literal

from seeded_model import (
    Config,
    Tensor,
    seeded_bytes,
    seeded_tensor,
    seeded_weights,
    steer_routers,
    write_model,
)

Tensors = dict[str, Tensor]

PROJECTIONS = r"_proj$|\.w[123]$|\.fc[12]$"
ROUTERS = r"gate$"
FP8_DEVIATION = 150
INPUT_SCALE = NormalDist(0.15, 0.02)  # leaves room for inputs up to 40


@dataclass(frozen=True)
class Scheme:
    layout: Literal["fp8", "gptq", "awq", "packed"]
    bits: int = 4
    tile: tuple[int, int] = (1, 0)  # the rows and columns that share a scale; 0 is all of them
    symmetric: bool = True
    zero_offset: Literal["none", "field", "word"] = "none"
    act_order: bool = False
    inputs: Literal["wide", "static", "dynamic"] = "wide"
    scale_name: str = "weight_scale"
    scale_dtype: str = "F16"


@dataclass(frozen=True)
class Model:
    config: Config
    schemes: dict[str, Scheme | None] = field(default_factory=dict)  # the first match applies
    fused: bool = False  # one tensor for all experts
    steered: bool = True  # see steer_routers
    while_loading: bool = False  # run with --quantization fp8

    @property
    def flags(self) -> tuple[str, ...]:
        return ("--quantization", "fp8") if self.while_loading else ()

    @property
    def has_fp8_inputs(self) -> bool:
        return self.while_loading or any(s and s.inputs != "wide" for s in self.schemes.values())

    def scheme(self, module: str) -> Scheme | None:
        return next((s for pattern, s in self.schemes.items() if re.search(pattern, module)), None)

    def wide_tensors(self) -> Tensors:
        tensors = seeded_weights(self.config)
        return tensors | steer_routers(self.config, tensors) if self.steered else tensors

    def module_tensors(self) -> Tensors:
        tensors = {}
        for name, tensor in self.wide_tensors().items():
            module, _, suffix = name.rpartition(".")
            if suffix == "weight" and (scheme := self.scheme(module)):
                stored = _stored_module(module, *tensor.shape, scheme)
                tensors |= {f"{module}.{key}": value for key, value in stored.items()}
            else:
                tensors[name] = tensor
        return tensors

    def tensors(self) -> Tensors:
        return _fuse_experts(self.module_tensors()) if self.fused else self.module_tensors()

    def write(self, folder: Path) -> Path:
        return write_model(folder, self.config, self.tensors())


def _count(length: int, tile: int) -> int:
    return math.ceil(length / tile) if tile else 1


def _words(seed: str, *shape: int) -> Tensor:
    return Tensor("I32", shape, seeded_bytes(seed, 4 * math.prod(shape)))


def _scales(seed: str, shape: tuple[int, ...], mean: float, dtype: str) -> Tensor:
    return seeded_tensor(f"{seed} scales", shape, NormalDist(mean, mean / 5), dtype)


@cache
def _fp8_quantiles() -> bytes:
    values = [(code & 7 | 8 * (code > 7)) * 2.0 ** (max(code >> 3, 1) - 10) for code in range(0x7F)]
    spread = NormalDist(0, FP8_DEVIATION)
    levels = [spread.inv_cdf(0.5 + level / 256) for level in range(128)]
    codes = [min(range(0x7F), key=lambda code: abs(values[code] - x)) for x in levels]
    return bytes(codes + [0x80 | code for code in codes])


def _fp8_module(module: str, rows: int, columns: int, scheme: Scheme) -> Tensors:
    codes = seeded_bytes(module, rows * columns).translate(_fp8_quantiles())
    shape = (_count(rows, scheme.tile[0]), _count(columns, scheme.tile[1]))
    mean = 1 / FP8_DEVIATION / math.sqrt(columns)
    scales = _scales(module, shape if any(scheme.tile) else (), mean, scheme.scale_dtype)
    tensors = {"weight": Tensor("F8_E4M3", (rows, columns), codes), scheme.scale_name: scales}
    if scheme.inputs == "static":
        tensors["input_scale"] = seeded_tensor(_input_of(module), (), INPUT_SCALE, "F32")
    return tensors


def _input_of(module: str) -> str:
    """Calibration gives modules that read the same input the same scale and order."""
    return re.sub(r"\.([qkv]_proj|gate_proj|up_proj|w1|w3)$", "", module)


def _group_indices(module: str, columns: int, scheme: Scheme) -> Tensor:
    groups = [column // (scheme.tile[1] or columns) for column in range(columns)]
    if scheme.act_order:
        keys = struct.unpack(f"<{columns}I", seeded_bytes(_input_of(module), 4 * columns))
        groups = [group for _, group in sorted(zip(keys, groups, strict=True))]
    return Tensor("I32", (columns,), struct.pack(f"<{columns}i", *groups))


def _stored_module(module: str, rows: int, columns: int, scheme: Scheme) -> Tensors:
    if scheme.layout == "fp8":
        return _fp8_module(module, rows, columns, scheme)

    groups, fields = _count(columns, scheme.tile[1]), 32 // scheme.bits
    row_words, column_words = _count(rows, fields), _count(columns, fields)
    code_deviation = 2**scheme.bits / math.sqrt(12 if scheme.symmetric else 6)
    mean = 1 / code_deviation / math.sqrt(columns)
    if scheme.layout == "packed":
        tensors = {
            "weight_packed": _words(module, rows, column_words),
            "weight_scale": _scales(module, (rows, groups), mean, scheme.scale_dtype),
            "weight_shape": Tensor("I64", (2,), struct.pack("<2q", rows, columns)),
        }
        if not scheme.symmetric:
            tensors["weight_zero_point"] = _words(f"{module} zeros", row_words, groups)
        if scheme.act_order:
            tensors["weight_g_idx"] = _group_indices(module, columns, scheme)
        return tensors

    # A symmetric module gets random zeros too, which must go unread.
    tensors = {
        "qzeros": _words(f"{module} zeros", groups, row_words),
        "scales": _scales(module, (groups, rows), mean, scheme.scale_dtype),
    }
    if scheme.layout == "awq":
        return tensors | {"qweight": _words(module, columns, row_words)}
    return tensors | {
        "qweight": _words(module, column_words, rows),
        "g_idx": _group_indices(module, columns, scheme),
    }


def _fuse_experts(tensors: Tensors) -> Tensors:
    """As transformers 5 holds them. Takes experts in order, each with its gate before its up."""
    fused: Tensors = {}
    pieces: dict[str, list[Tensor]] = {}
    for name, tensor in tensors.items():
        name = name.replace("block_sparse_moe", "mlp")
        if found := re.fullmatch(r"(.*\.experts)\.\d+\.(\w+)\.weight(.*)", name):
            kind = "down_proj" if found[2] in ("down_proj", "w2") else "gate_up_proj"
            pieces.setdefault(f"{found[1]}.{kind}{found[3]}", []).append(tensor)
        else:
            fused[name] = tensor
    for name, parts in pieces.items():
        (rows, columns), pair = parts[0].shape, 2 if "gate_up" in name else 1
        shape = (len(parts) // pair, pair * rows, columns)
        fused[name] = Tensor(parts[0].dtype, shape, b"".join(part.data for part in parts))
    return fused
