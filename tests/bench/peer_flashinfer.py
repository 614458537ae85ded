#!/usr/bin/env python3
"""FlashInfer's paged decode over an E4M3 cache, on tensor cores, as an optional peer.

    pip install flashinfer-python
    tests/bench/peer_flashinfer.py    # compiles its kernels, once; compare.py then times them

With FLASHINFER_CUDA_ARCH_LIST=9.0a for both, compiling leaves the GPU alone.
"""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from measure import FP8, head_sizes, random_tensor
from peer_kernels import measure
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

HEAD_SIZE = 128
LAYOUTS, PAGE_SIZES = ("HND", "NHD"), (16, 64)
WORKSPACE_BYTES = 256 << 20
TOLERANCE = 0.02  # of the result's norm: bfloat16 rounds by 0.002, and a wrong page table gives 1.4


def kernel_library() -> Any:  # noqa: ANN401
    """The one that the wrapper below loads."""
    from flashinfer.jit import gen_batch_prefill_module

    return gen_batch_prefill_module(
        backend="fa2",  # fa3 takes an FP8 cache only with FP8 queries
        dtype_q=torch.bfloat16,
        dtype_kv=FP8,
        dtype_o=torch.bfloat16,
        dtype_idx=torch.int32,
        head_dim_qk=HEAD_SIZE,
        head_dim_vo=HEAD_SIZE,
        pos_encoding_mode=0,
        use_sliding_window=False,
        use_logits_soft_cap=False,
        use_fp16_qk_reduction=False,
    )


def paged(cache: Tensor, layout: str, page_size: int, table: Tensor) -> Tensor:
    """Cuts [batch][kv_heads][length][head_size] into pages, and puts page i at table[i]."""
    pages = cache.view(torch.uint8).unflatten(2, (-1, page_size)).transpose(1, 2).flatten(0, 1)
    if layout == "NHD":
        pages = pages.transpose(1, 2)
    return pages[table.argsort()].contiguous().view(FP8)


def planned_decode(
    query: Tensor, kv_heads: int, layout: str, page_size: int, table: Tensor
) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    from flashinfer import BatchDecodeWithPagedKVCacheWrapper

    batch, heads, head_size = query.shape
    workspace = torch.zeros(WORKSPACE_BYTES, dtype=torch.uint8, device=query.device)
    wrapper = BatchDecodeWithPagedKVCacheWrapper(
        workspace, layout, use_tensor_cores=True, backend="fa2"
    )
    first_pages = torch.arange(batch + 1, dtype=torch.int32) * (len(table) // batch)
    last_page_lengths = torch.full((batch,), page_size, dtype=torch.int32)
    sizes = (heads, kv_heads, head_size, page_size)
    types = {"q_data_type": query.dtype, "kv_data_type": FP8}
    wrapper.plan(first_pages, table, last_page_lengths, *sizes, **types)
    return lambda query, keys, values: wrapper.run(query, (keys, values))


def flashinfer_decode(
    device: str, config: dict[str, Any], batch: int, length: int
) -> dict[str, Any]:
    """The microseconds of its best layout and page size, and which those are."""
    from flashinfer import __version__ as version

    if not kernel_library().is_compiled:  # that takes longer than a measurement may
        raise RuntimeError("its kernels are not compiled; run tests/bench/peer_flashinfer.py")
    heads, kv_heads, head_size = head_sizes(config)
    query = random_tensor(device, batch, heads, head_size)
    cache = [random_tensor(device, batch, kv_heads, length, head_size).to(FP8) for _ in range(2)]
    groups = query.view(batch, kv_heads, -1, head_size)
    expected = scaled_dot_product_attention(groups, *(part.bfloat16() for part in cache))
    expected = expected.reshape(query.shape).float()

    times = {}
    for layout, page_size in itertools.product(LAYOUTS, PAGE_SIZES):
        variant = f"{version}, {layout} pages of {page_size}"
        table = torch.randperm(batch * length // page_size, dtype=torch.int32).to(device)
        inputs = [query, *(paged(part, layout, page_size, table) for part in cache)]
        decode = planned_decode(query, kv_heads, layout, page_size, table)
        error = float((decode(*inputs).float() - expected).norm() / expected.norm())
        if not error <= TOLERANCE:
            raise RuntimeError(f"{variant}: {error:.1%} off PyTorch's attention")
        times[variant] = measure(decode, inputs, 4 * query.numel() * length)["microseconds"]
    best = min(times, key=times.__getitem__)
    return {"microseconds": times[best], "variant": best}


if __name__ == "__main__":
    library = kernel_library()
    if not library.is_compiled:
        library.build(need_lock=True)
    print(library.get_library_path())
