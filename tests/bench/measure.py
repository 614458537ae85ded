"""What the peers' benchmarks share: shapes, timing, FP8 products and decode attention."""

import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

FP8 = torch.float8_e4m3fn
REPEATS = 11

Attention = Callable[[Tensor, Tensor, Tensor], Tensor]


def batch_by_length(text: str) -> tuple[int, int]:
    batch, length = map(int, text.split("x"))
    return batch, length


def head_sizes(config: dict[str, Any]) -> tuple[int, int, int]:
    """Query heads, KV heads, and the size of one."""
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    return heads, config.get("num_key_value_heads") or heads, head_size


def device_name(device: str) -> str:
    return torch.cuda.get_device_name() if device == "cuda" else device


def _host_seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _replay_seconds(graph: torch.cuda.CUDAGraph) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    graph.replay()  # keeps the GPU busy, so that the time to launch the next one is hidden
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3


def median_seconds(work: Callable[[], object], device: str) -> float:
    """Of `work` replayed as one CUDA graph. The CPU is only for trying the scripts out."""
    if device != "cuda":
        work()
        return _host_seconds(work)

    # Compilers and libraries set themselves up on first use, which a capture cannot hold.
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(2):
            work()
    with torch.cuda.graph(graph, stream=stream):
        work()
    return statistics.median(_replay_seconds(graph) for _ in range(REPEATS))


def random_tensor(device: str, *shape: int, deviation: float = 1) -> Tensor:
    return torch.empty(shape, dtype=torch.bfloat16, device=device).normal_(0, deviation)


def fp8_linear(x: Tensor, weight: Tensor, x_scale: Tensor, weight_scale: Tensor) -> Tensor:
    return torch._scaled_mm(x, weight.t(), x_scale, weight_scale, out_dtype=torch.bfloat16)


def _decode_by_head(query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    return scaled_dot_product_attention(query, keys, values, enable_gqa=True)


def _decode_by_group(query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """The same result, with the query heads of a KV head posing as its rows."""
    batch, kv_heads, _, head_size = keys.shape
    return scaled_dot_product_attention(query.view(batch, kv_heads, -1, head_size), keys, values)


def fastest_decode(query: Tensor, keys: Tensor, values: Tensor) -> Attention:
    """Libraries differ in which form they run best, and a peer deserves its best.

    The query is [batch][heads][1][head_size], and the others [batch][kv_heads][length][head_size].
    """

    def seconds(form: Attention) -> float:
        try:
            return median_seconds(lambda: form(query, keys, values), query.device.type)
        except RuntimeError as refusal:  # if both are refused, the caller's own run fails
            print(f"{form.__name__} cannot run: {refusal}", file=sys.stderr)
            return math.inf

    return min((_decode_by_head, _decode_by_group), key=seconds)
