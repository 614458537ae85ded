"""Rewrites recorded.json from transformers, without Tenon. Run it with PYTHONPATH=tests/model.

The allowed errors are twice the largest that transformers makes in the model's dtype."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
import uneven_model as uneven
from reference import FP8_TYPES, Reference
from tokenizers import Tokenizer

SCALES = torch.tensor([uneven.KEY_SCALES, uneven.VALUE_SCALES], dtype=torch.float64)
OFFSETS = torch.tensor(uneven.KEY_OFFSETS, dtype=torch.float64)

# As in tests/model/cases.py, an FP8 cache goes with a 16-bit model.
CASES = {"auto": "float32"} | dict.fromkeys(FP8_TYPES, "float16")


class ScaledCache(transformers.DynamicCache):
    """Notes each head's largest magnitude, and its keys. With an FP8 type, rounds to it under
    SCALES."""

    def __init__(self, cache: str, has_offsets: bool) -> None:
        super().__init__()
        self.stored = FP8_TYPES.get(cache)
        self.scales = SCALES * (2 if cache == "fp8_e4m3fnuz" else 1)
        self.maxima = torch.zeros_like(SCALES)
        self.has_offsets = has_offsets
        self.seen_keys: list[torch.Tensor] = []  # [layer][head][token][element]

    def store(self, states: torch.Tensor, side: int, layer: int) -> torch.Tensor:
        self.maxima[side, layer] = states.abs().amax(dim=(0, 2, 3))
        if not self.stored:
            return states
        dtype = states.dtype
        if self.has_offsets and side == 0:
            states = states - OFFSETS[layer, :, None]
        scale, limit = self.scales[side, layer].view(-1, 1, 1), torch.finfo(self.stored).max
        rounded = (states / scale).clamp(-limit, limit).to(self.stored)
        return (rounded.double() * scale).to(dtype)

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, layer: int, *args: object, **kwargs: object
    ) -> tuple[torch.Tensor, torch.Tensor]:
        self.seen_keys.append(keys[0].double())
        keys, values = self.store(keys, 0, layer), self.store(values, 1, layer)
        return super().update(keys, values, layer, *args, **kwargs)


@torch.inference_mode()
def measure(
    reference: Reference, ids: list[int], window: int, cache: str, has_offsets: bool = False
) -> tuple[float, torch.Tensor, torch.Tensor]:
    """The mean log-probability, the maxima and all keys. `ids` starts with BOS, and so does each
    window."""
    logprobs, maxima, keys = [], [], []
    for part in torch.tensor(ids[1:]).split(window - 1):
        past = ScaledCache(cache, has_offsets)
        with reference.precision():
            tokens = torch.cat([torch.tensor(ids[:1]), part])
            logits = reference.model(tokens[None], past_key_values=past).logits[0, :-1]
        wide = logits.to(torch.promote_types(logits.dtype, torch.float32))
        logprobs.append(wide.log_softmax(-1).gather(1, part[:, None]).double())
        maxima.append(past.maxima)
        keys.append(torch.stack(past.seen_keys))
    return torch.cat(logprobs).mean().item(), torch.stack(maxima).amax(0), torch.cat(keys, dim=2)


def centre(keys: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Each head's mean key, the largest magnitude it leaves, and the most at any rotation."""
    means = keys.mean(dim=2, keepdim=True)
    lengths = torch.hypot(*keys.chunk(2, dim=3)).repeat(1, 1, 1, 2)
    remaining, reach = (keys - means).abs(), lengths + means.abs()
    return means[:, :, 0], remaining.amax(dim=(2, 3)), reach.amax(dim=(2, 3))


def record_centred(truth: torch.Tensor, peer: torch.Tensor) -> dict[str, Any]:
    """Both errors are relative to the head's remaining maximum."""
    (means, maxima, reach), (peer_means, peer_maxima, _) = centre(truth), centre(peer)
    return {
        "means": means.tolist(),
        "maxima": maxima.tolist(),
        "reach": reach.tolist(),
        "allowed_mean_error": 2 * ((peer_means - means) / maxima[..., None]).abs().max().item(),
        "allowed_maximum_error": 2 * (peer_maxima / maxima - 1).abs().max().item(),
    }


def record_scores(
    folder: Path, ids: list[int], cache: str, has_offsets: bool = False
) -> dict[str, Any]:
    means, peer_means = (
        [measure(model, ids, window, cache, has_offsets)[0] for window in uneven.WINDOWS]
        for model in (Reference(folder, "float64"), Reference(folder, CASES[cache]))
    )
    return {
        "dtype": CASES[cache],
        "mean_logprobs": means,
        "allowed_error": 2 * max(abs(a - b) for a, b in zip(means, peer_means, strict=True)),
    }


def record(folder: Path) -> dict[str, Any]:
    ids = Tokenizer.from_file(str(uneven.TOKENIZER_PATH)).encode(uneven.TEXT).ids
    (_, truth, keys), (_, peer, peer_keys) = (
        measure(Reference(folder, dtype), ids, uneven.WINDOWS[-1], "auto")
        for dtype in ("float64", "float32")
    )
    return {
        "recorded_with": f"transformers {transformers.__version__}, torch {torch.__version__}",
        "tokens": len(ids) - 1,
        "maxima": truth.tolist(),
        "allowed_relative_error": 2 * (peer / truth - 1).abs().max().item(),
        "centred_keys": record_centred(keys, peer_keys),
        "scores": {cache: record_scores(folder, ids, cache) for cache in CASES},
        "scores_with_offsets": {c: record_scores(folder, ids, c, True) for c in FP8_TYPES},
    }


def main() -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        result = record(uneven.write_uneven_model(Path(scratch, "model")))
    text = json.dumps(result, indent=1)
    a_line_a_list = re.sub(r"\[[^][]*\]", lambda row: json.dumps(json.loads(row[0])), text)
    uneven.RECORDED_PATH.write_text(a_line_a_list + "\n")


if __name__ == "__main__":
    main()
