"""The formats' own packages write checkpoints and say what they mean, and Tenon must agree.

Beside torch and transformers it needs these, of which only the packing code is used:

    pip install --target DIR pydantic loguru psutil
    BUILD_CUDA_EXT=0 pip install --target DIR --no-deps --no-build-isolation \\
        compressed-tensors accelerate auto-gptq autoawq

Then run it with PYTHONPATH=DIR.
"""

import argparse
import importlib
import importlib.util
import json
import re
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType

import torch
import transformers
from cases import NEW_TOKENS, PROMPTS
from format_cases import GPT2, OPT, QWEN2
from greedy_run import generate
from reference import Reference, judge
from safetensors.torch import save_file
from seeded_formats import Model
from seeded_model import Config

Weights = dict[str, torch.Tensor]
# Writes a checkpoint of the model into a folder, and returns the weights that it stands for.
Writer = Callable[[transformers.PreTrainedModel, Path], Weights]


def import_inner(name: str) -> ModuleType:
    """Without the packages' __init__ files, which need an older transformers."""
    top, *inner = name.split(".")
    folder = Path(importlib.util.find_spec(top).submodule_search_locations[0])
    for depth in range(len(inner)):
        package = ModuleType(".".join([top, *inner[:depth]]))
        package.__path__ = [str(folder.joinpath(*inner[:depth]))]
        package.__spec__ = importlib.machinery.ModuleSpec(package.__name__, None, is_package=True)
        package.__spec__.submodule_search_locations = package.__path__
        sys.modules.setdefault(package.__name__, package)
    return importlib.import_module(name)


def projections(model: torch.nn.Module) -> dict[str, torch.nn.Linear]:
    modules = model.named_modules()
    return {n: m for n, m in modules if isinstance(m, torch.nn.Linear) and n != "lm_head"}


def write_compressed(preset: str, model: transformers.PreTrainedModel, folder: Path) -> Weights:
    from compressed_tensors import ModelCompressor, quantization
    from compressed_tensors.quantization.utils import calculate_qparams

    config = quantization.QuantizationConfig(
        config_groups={preset: ["Linear"]}, ignore=["lm_head", r"re:.*\.0\.mlp\.down_proj"]
    )
    quantization.apply_quantization_config(model, config)
    for module in projections(model).values():
        if not hasattr(module, "weight_scale"):
            continue
        rows, groups = (*module.weight_scale.shape, 1)[:2]
        tiles = module.weight.data.view(rows, module.out_features // rows, groups, -1)
        scheme = module.quantization_scheme.weights
        scales, zeros = calculate_qparams(tiles.amin((1, 3)), tiles.amax((1, 3)), scheme)
        module.weight_scale.data = scales.view(module.weight_scale.shape)
        if hasattr(module, "weight_zero_point"):
            module.weight_zero_point.data = zeros.view(module.weight_scale.shape)
        if hasattr(module, "input_scale"):
            module.input_scale.data.fill_(0.1)

    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(folder)
    compressor.update_config(str(folder))
    compressor.decompress_model(model)
    return model.state_dict()


def grid(
    weight: torch.Tensor, groups: torch.Tensor, bits: int, symmetric: bool
) -> list[torch.Tensor]:
    """Scales and zeros, [rows][groups], with a step to spare at each end."""
    parts = [weight[:, groups == group] for group in groups.unique()]
    low, high = (torch.stack([f(part, 1) for part in parts], 1) for f in (torch.amin, torch.amax))
    if symmetric:
        high = torch.maximum(high, -low)
        low = -high
    scales = ((high - low) / (2**bits - 3)).half().float()
    zeros = torch.full_like(scales, 2 ** (bits - 1)) if symmetric else (1 - low / scales).round()
    return [scales, zeros]


def write_packed(
    model: transformers.PreTrainedModel,
    folder: Path,
    pack: Callable[[torch.nn.Linear], tuple[torch.nn.Module, torch.Tensor]],
    file_name: str,
) -> Weights:
    stored, meant = model.state_dict(), model.state_dict()
    for name, linear in projections(model).items():
        packed, meant[f"{name}.weight"] = pack(linear)
        del stored[f"{name}.weight"]
        stored |= packed.state_dict(prefix=f"{name}.")
    model.config.save_pretrained(folder)
    save_file({name: tensor.contiguous() for name, tensor in stored.items()}, folder / file_name)
    return meant


def write_gptq(settings: Config, model: transformers.PreTrainedModel, folder: Path) -> Weights:
    """In the layout of AutoGPTQ's own save_quantized, with its settings in a file of their own."""
    layer = import_inner("auto_gptq.nn_modules.qlinear.qlinear_cuda").QuantLinear
    bits, group_size = settings["bits"], settings["group_size"]

    def pack(linear: torch.nn.Linear) -> tuple[torch.nn.Module, torch.Tensor]:
        columns, rows = linear.in_features, linear.out_features
        packed = layer(bits, group_size, columns, rows, bias=True, weight_dtype=torch.float32)
        groups = packed.g_idx[torch.randperm(columns)] if settings["desc_act"] else packed.g_idx
        packed.pack(linear, *grid(linear.weight.data, groups, bits, settings["sym"]), groups)
        bias, packed.bias = packed.bias, None
        weight = packed(torch.eye(columns)).T
        packed.bias = bias
        return packed, weight

    meant = write_packed(model, folder, pack, f"gptq_model-{bits}bit-{group_size}g.safetensors")
    (folder / "quantize_config.json").write_text(json.dumps(settings))
    return meant


def write_awq(model: transformers.PreTrainedModel, folder: Path) -> Weights:
    gemm, group_size = import_inner("awq.modules.linear.gemm"), 64

    def pack(linear: torch.nn.Linear) -> tuple[torch.nn.Module, torch.Tensor]:
        groups = torch.arange(linear.in_features) // group_size
        scales, zeros = (x.T.contiguous() for x in grid(linear.weight.data, groups, 4, False))
        packed = gemm.WQLinear_GEMM.from_linear(linear, 4, group_size, False, scales, zeros)
        weight = gemm.dequantize_gemm(packed.qweight, packed.qzeros, scales, 4, group_size)
        return packed, weight.T

    meant = write_packed(model, folder, pack, "model.safetensors")
    settings = {"zero_point": True, "q_group_size": group_size, "w_bit": 4, "version": "GEMM"}
    (folder / "quant_config.json").write_text(json.dumps(settings))
    return meant


def write_torch(
    model: transformers.PreTrainedModel, folder: Path, protocol: int = 2, is_zip: bool = True
) -> Weights:
    """With tied tensors, parameters, a view into a larger storage, and one stored by columns."""
    stored = model.state_dict(keep_vars=True)
    first, second = [name for name, tensor in stored.items() if tensor.ndim == 2][2:4]
    stored[first] = torch.stack([stored[first] + 1, stored[first]]).detach()[1]
    stored[second] = stored[second].detach().T.contiguous().T
    model.config.save_pretrained(folder)
    path = folder / "pytorch_model.bin"
    torch.save(stored, path, pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
    return model.state_dict()


def gptq(bits: int, group_size: int, sym: bool, desc_act: bool) -> Writer:
    settings = {"bits": bits, "group_size": group_size, "sym": sym, "desc_act": desc_act}
    return partial(write_gptq, settings)


PRESETS = ("FP8", "FP8_DYNAMIC", "FP8_BLOCK", "W4A16", "W4A16_ASYM", "W8A16")
WRITERS: dict[str, tuple[Config, Writer]] = {
    **{f"compressed-tensors {name}": (QWEN2, partial(write_compressed, name)) for name in PRESETS},
    "AutoGPTQ 4 bits": (QWEN2, gptq(4, 128, sym=True, desc_act=False)),
    "AutoGPTQ 4 bits, zeros, act-order": (QWEN2, gptq(4, 32, sym=False, desc_act=True)),
    "AutoGPTQ 8 bits, zeros, no groups": (QWEN2, gptq(8, -1, sym=False, desc_act=False)),
    "AutoAWQ": (QWEN2, write_awq),
    "torch.save zip": (OPT, write_torch),
    "torch.save zip, protocol 4": (QWEN2, partial(write_torch, protocol=4)),
    "torch.save legacy": (GPT2, partial(write_torch, is_zip=False)),
}


def check(program: str, config: Config, write: Writer, scratch: Path) -> str:
    source, stored, meant = scratch / "source", scratch / "stored", scratch / "meant"
    Model(config).write(source)
    load = partial(transformers.AutoModelForCausalLM.from_pretrained, source, dtype=torch.float32)
    uneven, model = load(), load()
    for linear in projections(uneven).values():  # so that no two scales agree
        linear.weight *= 0.5 + torch.rand(linear.weight.shape)
    weights = write(uneven, stored)
    model.load_state_dict({name: weights[name] for name in model.state_dict()})
    model.save_pretrained(meant)

    run = generate(program, stored, PROMPTS, NEW_TOKENS, "--backend", "cpu", "--dtype", "float32")
    if run.status:
        return f"FAIL: {run.log.splitlines()[-1]}"
    outputs = [result["token_ids"] for result in run.results]
    truth, peer = (
        Reference(meant, d).force(PROMPTS, outputs, "auto") for d in ("float64", "float32")
    )
    verdict = judge(truth, peer, run.results)
    figures = f"error {verdict.error:.2e}, allowed {verdict.allowed.logprob:.2e}"
    return f"{'ok' if verdict.matches else 'FAIL'}: {figures}"


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("program", help="the tenon program")
    parser.add_argument("pattern", nargs="?", default="", help="only the writers that match")
    args = parser.parse_args()

    torch.manual_seed(0)
    outcomes = []
    for name in filter(re.compile(args.pattern).search, WRITERS):
        with tempfile.TemporaryDirectory() as scratch:
            outcomes.append(check(args.program, *WRITERS[name], Path(scratch)))
        print(f"{name:36}{outcomes[-1]}", flush=True)
    return 0 if outcomes and all(outcome.startswith("ok") for outcome in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
