"""Answers compare.py: a line of JSON names a measurement, and a line of JSON gives its result."""

import gc
import json
import os
import sys
import traceback
from argparse import Namespace
from typing import Any

import peer_kernels
import pytorch_step
import torch
from measure import FP8, fp8_linear, median_seconds, random_tensor
from peer_flashinfer import flashinfer_decode

Config = dict[str, Any]


def limits(device: str) -> dict[str, float]:
    """Bytes a second of a streaming read, and operations a second of a large product."""
    side, words = (8192, 1 << 30) if device == "cuda" else (256, 1 << 24)
    stream, one = torch.rand(words, device=device), torch.ones((), device=device)
    left, right = (random_tensor(device, side, side) for _ in range(2))
    narrow, flops = (left.to(FP8), right.to(FP8)), 2 * side**3
    return {
        "read": stream.nbytes / median_seconds(stream.sum, device),
        "16-bit": flops / median_seconds(lambda: left @ right.t(), device),
        "FP8": flops / median_seconds(lambda: fp8_linear(*narrow, one, one), device),
    }


def attention(device: str, config: Config, phase: str, batch: int, length: int) -> float:
    library = "cudnn" if device == "cuda" else "flash"
    args = Namespace(device=device, attention=[library], **{phase: [(batch, length)]})
    return next(peer_kernels.attention(config, args, phase))["microseconds"]


def products(device: str, config: Config, peer: str, rows: int) -> dict[str, float]:
    args = Namespace(device=device, products=[peer], rows=[rows])
    return {each["kernel"]: each["microseconds"] for each in peer_kernels.products(config, args)}


def grouped_products(device: str, config: Config, rows: int) -> float:
    args = Namespace(device=device, grouped=["fp8_row_scales"], expert_rows=[rows])
    return sum(each["microseconds"] for each in peer_kernels.grouped_products(config, args))


def step(device: str, config: Config, fp8: bool, batch: int, context: int) -> float:
    return 1e3 * pytorch_step.step_seconds(pytorch_step.Model(config, fp8, device), batch, context)


MEASUREMENTS = {
    f.__name__: f for f in (limits, attention, flashinfer_decode, products, grouped_products, step)
}


def answer(device: str, name: str, arguments: list[Any]) -> dict[str, Any]:
    try:
        return {"result": MEASUREMENTS[name](device, *arguments)}
    except Exception as failure:
        traceback.print_tb(failure.__traceback__)
        return {"error": f"{type(failure).__name__}: {failure}"}


@torch.no_grad()
def main() -> None:
    # Libraries print too, so the answers get standard output to themselves.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    gc.freeze()  # so that a collection need not walk all of torch
    torch.manual_seed(0)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        reply = answer(sys.argv[1], name, arguments)
        gc.collect()
        torch.cuda.empty_cache()  # Tenon runs next. After a device fault, this ends the worker.
        print(json.dumps(reply), file=answers, flush=True)


if __name__ == "__main__":
    main()
