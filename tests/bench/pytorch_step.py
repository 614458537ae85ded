"""Times one decode step of a Llama-shaped model in PyTorch, as one CUDA graph.

Fused qkv and gate_up through cuBLAS, cuDNN attention over a contiguous BF16 cache, norm, RoPE and
SwiGLU through torch.compile, a BF16 output head and argmax. It has no paging and no scheduler.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch._inductor.config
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
from torch.nn.functional import linear, silu

DEVIATION = 0.02  # of the weights

# Each function is compiled once for a batch size, and then serves every layer.
compiled = torch.compile(dynamic=False, fullgraph=True)
torch._dynamo.config.recompile_limit = 64
torch._inductor.config.compile_threads = 1  # a pool of workers takes longer to start than to help


def narrow(x: Tensor, scale: Tensor | None) -> Tensor:
    """To the input type of the next product: FP8 if that has a scale."""
    if scale is None:
        return x.bfloat16()
    return (x.float() / scale).clamp(-448, 448).to(FP8)


@compiled
def add_norm(
    residual: Tensor, delta: Tensor, gain: Tensor, scale: Tensor | None
) -> tuple[Tensor, Tensor]:
    total = residual.float() + delta.float()
    normed = total * torch.rsqrt(total.square().mean(-1, keepdim=True) + 1e-5) * gain
    return total.bfloat16(), narrow(normed, scale)


@compiled
def rotate_and_store(
    qkv: Tensor, cos: Tensor, sin: Tensor, key_slot: Tensor, value_slot: Tensor
) -> Tensor:
    """The slots are [batch][kv_heads][head_size]. Returns the queries."""
    batch, kv_heads, head_size = key_slot.shape
    heads = qkv.view(batch, -1, head_size)

    def rotate(x: Tensor) -> Tensor:
        return (x * cos + x.roll(head_size // 2, -1) * sin).bfloat16()

    key_slot.copy_(rotate(heads[:, -2 * kv_heads : -kv_heads]))
    value_slot.copy_(heads[:, -kv_heads:])
    return rotate(heads[:, : -2 * kv_heads])


@compiled
def swiglu(gate_up: Tensor, scale: Tensor | None) -> Tensor:
    gate, up = gate_up.float().chunk(2, -1)
    return narrow(silu(gate) * up, scale)


quantize = compiled(narrow)


@dataclass(frozen=True)
class Layer:
    attention_gain: Tensor
    qkv: Tensor
    output: Tensor
    ffn_gain: Tensor
    gate_up: Tensor
    down: Tensor


class Model:
    def __init__(self, config: dict[str, Any], fp8: bool, device: str) -> None:
        hidden, ffn = config["hidden_size"], config["intermediate_size"]
        self.device = device
        self.heads, self.kv_heads, self.head_size = head_sizes(config)
        self.input_scale = torch.tensor(1 / 16, device=device) if fp8 else None
        self.weight_scale = torch.tensor(DEVIATION / 64, device=device)

        def matrix(rows: int, columns: int) -> Tensor:
            weight = random_tensor(device, rows, columns, deviation=DEVIATION)
            return narrow(weight, self.weight_scale if fp8 else None)

        def gain() -> Tensor:
            return torch.ones(hidden, dtype=torch.bfloat16, device=device)

        self.layers = [
            Layer(
                attention_gain=gain(),
                qkv=matrix((self.heads + 2 * self.kv_heads) * self.head_size, hidden),
                output=matrix(hidden, self.heads * self.head_size),
                ffn_gain=gain(),
                gate_up=matrix(2 * ffn, hidden),
                down=matrix(hidden, ffn),
            )
            for _ in range(config["num_hidden_layers"])
        ]
        self.final_gain = gain()
        self.embedding, self.head = (
            random_tensor(device, config["vocab_size"], hidden, deviation=DEVIATION)
            for _ in range(2)
        )

    def product(self, x: Tensor, weight: Tensor) -> Tensor:
        if self.input_scale is None:
            return linear(x, weight)
        return fp8_linear(x, weight, self.input_scale, self.weight_scale)


class Step:
    """Every sequence writes the last of its `context` positions, and attends to all of them."""

    def __init__(self, model: Model, batch: int, context: int) -> None:
        device, size = model.device, model.head_size
        self.model = model
        self.tokens = torch.randint(len(model.embedding), (batch,), device=device)
        self.no_delta = torch.zeros_like(model.embedding[self.tokens])
        self.caches = [
            [random_tensor(device, batch, model.kv_heads, context, size) for _ in ("K", "V")]
            for _ in model.layers
        ]
        # Detached views, so that the compiled function sees one position and not a whole cache.
        self.slots = [[cache[:, :, -1].detach() for cache in pair] for pair in self.caches]
        angles = (context - 1) * 1e4 ** (-torch.arange(0, size, 2, device=device) / size)
        self.cos = torch.cat([angles.cos(), angles.cos()])
        self.sin = torch.cat([-angles.sin(), angles.sin()])
        query = random_tensor(device, batch, model.heads, 1, size)
        self.attend = fastest_decode(query, *self.caches[0])

    def logits(self) -> Tensor:
        model, scale = self.model, self.model.input_scale
        residual, delta = model.embedding[self.tokens], self.no_delta
        for layer, caches, slots in zip(model.layers, self.caches, self.slots, strict=True):
            residual, x = add_norm(residual, delta, layer.attention_gain, scale)
            query = rotate_and_store(model.product(x, layer.qkv), self.cos, self.sin, *slots)
            x = self.attend(query.unsqueeze(2), *caches).flatten(1)
            delta = model.product(x if scale is None else quantize(x, scale), layer.output)
            residual, x = add_norm(residual, delta, layer.ffn_gain, scale)
            delta = model.product(swiglu(model.product(x, layer.gate_up), scale), layer.down)
        return linear(add_norm(residual, delta, model.final_gain, None)[1], model.head)

    def __call__(self) -> None:
        torch.argmax(self.logits(), -1, out=self.tokens)


def step_seconds(model: Model, batch: int, context: int) -> float:
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION if model.device == "cuda" else SDPBackend.MATH):
        step = Step(model, batch, context)
        seconds = median_seconds(step, model.device)
        if not step.logits().isfinite().all():
            raise ArithmeticError("the logits are not finite, so the time means nothing")
    return seconds


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a folder with a config.json")
    parser.add_argument("sizes", type=batch_by_length, nargs="+", metavar="BATCHxCONTEXT")
    parser.add_argument("--fp8", action="store_true", help="FP8 weights with tensor scales")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--json", action="store_true", help="one object a line")
    args = parser.parse_args()

    torch.manual_seed(0)
    model = Model(json.loads((args.model / "config.json").read_text()), args.fp8, args.device)
    weights, device = "fp8" if args.fp8 else "bfloat16", device_name(args.device)
    for batch, context in args.sizes:
        ms = 1e3 * step_seconds(model, batch, context)
        if args.json:
            result = {"device": device, "weights": weights, "batch": batch, "context": context}
            print(json.dumps(result | {"ms": round(ms, 3)}), flush=True)
        else:
            print(f"{device}, {weights} weights, {batch} x {context}: {ms:.2f} ms", flush=True)


if __name__ == "__main__":
    main()
