"""The weights that a seeded model's codes stand for, as a folder that transformers can load."""

import re
from pathlib import Path

import torch
from seeded_formats import PROJECTIONS, Model, Scheme
from seeded_model import Tensor, write_model

DTYPES = {
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F8_E4M3": torch.float8_e4m3fn,
    "I32": torch.int32,
    "I64": torch.int64,
}
AWQ_ORDER = [0, 2, 4, 6, 1, 3, 5, 7]

Stored = dict[str, torch.Tensor]


def _to_torch(tensor: Tensor) -> torch.Tensor:
    return torch.frombuffer(bytearray(tensor.data), dtype=DTYPES[tensor.dtype]).view(tensor.shape)


def _unpack(words: torch.Tensor, scheme: Scheme, count: int) -> torch.Tensor:
    """[n][words] becomes [n][count]."""
    fields = words.long()[..., None] >> torch.arange(0, 32, scheme.bits) & 2**scheme.bits - 1
    if scheme.layout == "awq":
        fields = fields[..., torch.tensor(AWQ_ORDER).argsort()]
    return fields.flatten(1)[:, :count]


def _fp8_weight(stored: Stored, scheme: Scheme) -> torch.Tensor:
    weight, scales = stored["weight"].float(), stored[scheme.scale_name].float()
    if scales.ndim:
        for axis, (length, tile) in enumerate(zip(weight.shape, scheme.tile, strict=True)):
            scales = scales.index_select(axis, torch.arange(length) // (tile or length))
    return weight * scales


def _integer_weight(stored: Stored, scheme: Scheme, rows: int, columns: int) -> torch.Tensor:
    if scheme.layout == "packed":
        codes, scales = _unpack(stored["weight_packed"], scheme, columns), stored["weight_scale"]
    elif scheme.layout == "gptq":
        codes, scales = _unpack(stored["qweight"].T, scheme, columns), stored["scales"].T
    else:
        codes, scales = _unpack(stored["qweight"], scheme, rows).T, stored["scales"].T

    zeros = torch.full(scales.shape, 2 ** (scheme.bits - 1))
    if not scheme.symmetric:
        words = stored["weight_zero_point"].T if scheme.layout == "packed" else stored["qzeros"]
        if scheme.zero_offset == "word":
            words = words.long() + {4: 0x11111111, 8: 0x01010101}[scheme.bits]
        zeros = (_unpack(words, scheme, rows).T + (scheme.zero_offset == "field")) % 2**scheme.bits

    in_order = torch.arange(columns) // (scheme.tile[1] or columns)
    groups = stored.get("g_idx", stored.get("weight_g_idx", in_order)).long()
    return (codes - zeros[:, groups]) * scales[:, groups].float()


def _through_fp8(weight: torch.Tensor) -> torch.Tensor:
    scales = weight.abs().amax(1, keepdim=True) / 448
    return (weight / scales).clamp(-448, 448).to(torch.float8_e4m3fn).float() * scales


def write_dequantized(model: Model, folder: Path) -> Path:
    if not model.schemes and not model.while_loading:
        return model.write(folder)

    modules: dict[str, Stored] = {}
    for name, tensor in model.module_tensors().items():
        module, _, suffix = name.rpartition(".")
        modules.setdefault(module, {})[suffix] = _to_torch(tensor)

    tensors = model.wide_tensors()
    for module, stored in modules.items():
        scheme, shape = model.scheme(module), tensors[f"{module}.weight"].shape
        if model.while_loading and re.search(PROJECTIONS, module):
            weight = _through_fp8(stored["weight"])
        elif not scheme:
            continue
        elif scheme.layout == "fp8":
            weight = _fp8_weight(stored, scheme)
        else:
            weight = _integer_weight(stored, scheme, *shape)
        tensors[f"{module}.weight"] = Tensor("F32", shape, weight.contiguous().numpy().tobytes())
    config = {key: value for key, value in model.config.items() if key != "quantization_config"}
    return write_model(folder, config, tensors)
