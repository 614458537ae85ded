"""Times cuBLAS products, and PyTorch's grouped products and attention, as lines of JSON."""

import argparse
import json
import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from measure import (
    FP8,
    batch_by_length,
    device_name,
    fastest_decode,
    fp8_linear,
    head_sizes,
    median_seconds,
    random_tensor,
)
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import linear, scaled_dot_product_attention

ROTATION_BYTES = 256 << 20  # several times any L2 cache
ATTENTION_LIBRARIES = {"cudnn": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}

Result = dict[str, Any]


def measure(kernel: Callable[..., Tensor], inputs: list[Tensor], flops: int) -> Result:
    """Rotates through copies of the inputs, so that each call reads them from memory."""
    device, input_bytes = inputs[0].device.type, sum(tensor.nbytes for tensor in inputs)
    count = max(2, math.ceil(ROTATION_BYTES / input_bytes)) if device == "cuda" else 1
    copies = [inputs] + [[tensor.clone() for tensor in inputs] for _ in range(count - 1)]

    def work() -> None:
        for copy in copies:
            kernel(*copy)

    seconds = median_seconds(work, device) / count
    return {
        "microseconds": round(seconds * 1e6, 2),
        "tflops": round(flops / seconds / 1e12, 1),
        "input_terabytes_per_second": round(input_bytes / seconds / 1e12, 3),
    }


@cache
def compiled_rounding(device: str) -> Callable[[Tensor, Tensor], Tensor]:
    """One kernel for flat input of any length, tuned on a long one."""

    @torch.compile(dynamic=True, fullgraph=True)
    def round_to_fp8(x: Tensor, scale: Tensor) -> Tensor:
        return (x.float() * scale.reciprocal()).clamp(-448, 448).to(FP8)

    round_to_fp8(random_tensor(device, 1 << 24), torch.ones((), device=device))
    return round_to_fp8


def rounding_fp8_linear(x: Tensor, weight: Tensor, x_scale: Tensor, weight_scale: Tensor) -> Tensor:
    narrow = compiled_rounding(x.device.type)(x.flatten().detach(), x_scale)
    return fp8_linear(narrow.view(x.shape), weight, x_scale, weight_scale)


def products(config: dict[str, Any], args: argparse.Namespace) -> Iterator[Result]:
    hidden, ffn = config["hidden_size"], config["intermediate_size"]
    heads, kv_heads, head_size = head_sizes(config)
    shapes = {
        "qkv": ((heads + 2 * kv_heads) * head_size, hidden),
        "o": (hidden, heads * head_size),
        "gate_up": (2 * ffn, hidden),
        "down": (hidden, ffn),
    }
    ones = partial(torch.ones, device=args.device)
    for name, (n, k) in shapes.items():
        weight = random_tensor(args.device, n, k)
        narrow = weight.to(FP8)
        for rows in args.rows:
            x = random_tensor(args.device, rows, k)
            # In FP8 the rows may stay in L2, as Tenon's do and as they would after their rounding.
            bare, rounding = partial(fp8_linear, x.to(FP8)), partial(rounding_fp8_linear, x)
            peers = {
                "bfloat16": (linear, [x, weight]),
                "fp8_tensor_scales": (bare, [narrow, ones(()), ones(())]),
                "fp8_row_scales": (bare, [narrow, ones(rows, 1), ones(1, n)]),
                "fp8_with_rounding": (rounding, [narrow, ones(()), ones(())]),
            }
            for peer in args.products:
                case = {"kernel": name, "peer": peer, "n": n, "k": k, "rows": rows}
                yield case | measure(*peers[peer], 2 * rows * n * k)


def grouped_bfloat16(x: Tensor, weights: Tensor, ends: Tensor) -> Tensor:
    return torch._grouped_mm(x, weights.mT, offs=ends)


def grouped_fp8(x: Tensor, weights: Tensor, ends: Tensor, *scales: Tensor) -> Tensor:
    return torch._scaled_grouped_mm(x, weights.mT, *scales, offs=ends, out_dtype=torch.bfloat16)


def grouped_products(config: dict[str, Any], args: argparse.Namespace) -> Iterator[Result]:
    """Every expert gets the same number of rows, already sorted and, for FP8, already rounded."""
    experts = config.get("num_experts") or config.get("num_local_experts")
    if not experts:
        return
    hidden = config["hidden_size"]
    ffn = config.get("moe_intermediate_size") or config["intermediate_size"]
    ones = partial(torch.ones, device=args.device)
    for name, (n, k) in {"expert_gate_up": (2 * ffn, hidden), "expert_down": (hidden, ffn)}.items():
        weights = random_tensor(args.device, experts, n, k)
        for rows in args.expert_rows:
            x = random_tensor(args.device, experts * rows, k)
            ends = rows * torch.arange(1, experts + 1, dtype=torch.int32, device=args.device)
            narrow = [x.to(FP8), weights.to(FP8), ends, ones(experts * rows), ones(experts, n)]
            peers = {
                "bfloat16": (grouped_bfloat16, [x, weights, ends]),
                "fp8_row_scales": (grouped_fp8, narrow),
            }
            for peer in args.grouped:
                case = {"kernel": name, "peer": peer, "n": n, "k": k, "experts": experts}
                timing = measure(*peers[peer], 2 * experts * rows * n * k)
                yield case | {"rows_per_expert": rows} | timing


def attention(config: dict[str, Any], args: argparse.Namespace, phase: str) -> Iterator[Result]:
    heads, kv_heads, head_size = head_sizes(config)
    for batch, length in getattr(args, phase):
        query = random_tensor(
            args.device, batch, heads, length if phase == "prefill" else 1, head_size
        )
        keys, values = (
            random_tensor(args.device, batch, kv_heads, length, head_size) for _ in range(2)
        )
        for peer in args.attention:
            with sdpa_kernel(ATTENTION_LIBRARIES[peer]):
                if phase == "prefill":
                    kernel = partial(scaled_dot_product_attention, is_causal=True, enable_gqa=True)
                    flops = 2 * query.numel() * length  # the causal half
                else:
                    kernel, flops = fastest_decode(query, keys, values), 4 * query.numel() * length
                timing = measure(kernel, [query, keys, values], flops)
            case = {"kernel": phase, "peer": peer, "batch": batch, "length": length}
            yield case | {"heads": heads, "kv_heads": kv_heads} | timing


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    product_peers = ["bfloat16", "fp8_tensor_scales", "fp8_row_scales", "fp8_with_rounding"]
    grouped_peers = ["bfloat16", "fp8_row_scales"]
    sizes = {"type": batch_by_length, "nargs": "*", "metavar": "BATCHxLENGTH"}
    parser.add_argument("model", type=Path, help="a folder with a config.json")
    parser.add_argument("--rows", type=int, nargs="*", default=[1, 16, 64, 256, 4096])
    parser.add_argument("--expert-rows", type=int, nargs="*", default=[16, 384])
    parser.add_argument("--prefill", **sizes, default=[(8, 1024), (2, 4096), (1, 16384)])
    parser.add_argument(
        "--decode", **sizes, default=[(1, 1024), (1, 32768), (64, 1536), (256, 1536)]
    )
    parser.add_argument("--products", nargs="*", choices=product_peers, default=product_peers[:2])
    parser.add_argument("--grouped", nargs="*", choices=grouped_peers, default=grouped_peers)
    parser.add_argument("--attention", nargs="*", choices=ATTENTION_LIBRARIES, default=["cudnn"])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    args = parser.parse_args()

    torch.manual_seed(0)
    config = json.loads((args.model / "config.json").read_text())
    tables = [products(config, args), grouped_products(config, args)]
    tables += [attention(config, args, phase) for phase in ("prefill", "decode")]
    for table in tables:
        for result in table:
            print(json.dumps({"device": device_name(args.device)} | result), flush=True)


if __name__ == "__main__":
    main()
