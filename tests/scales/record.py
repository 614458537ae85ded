"""Rewrites recorded.json from transformers, without Tenon. Run it with PYTHONPATH=tests/model.

The allowed errors are twice the largest that transformers makes in the model's dtype."""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
import uneven_model as uneven
from reference import FP8_TYPES, Reference
from tokenizers import Tokenizer

SCALES = torch.tensor([uneven.KEY_SCALES, uneven.VALUE_SCALES], dtype=torch.float64)

# As in tests/model/cases.py, an FP8 cache goes with a 16-bit model.
CASES = {"auto": "float32"} | dict.fromkeys(FP8_TYPES, "float16")


class ScaledCache(transformers.DynamicCache):
    """Notes each head's largest magnitude. With an FP8 type, rounds to it under SCALES."""

    def __init__(self, cache: str) -> None:
        super().__init__()
        self.stored = FP8_TYPES.get(cache)
        self.scales = SCALES * (2 if cache == "fp8_e4m3fnuz" else 1)
        self.maxima = torch.zeros_like(SCALES)

    def store(self, states: torch.Tensor, side: int, layer: int) -> torch.Tensor:
        self.maxima[side, layer] = states.abs().amax(dim=(0, 2, 3))
        if not self.stored:
            return states
        scale, limit = self.scales[side, layer].view(-1, 1, 1), torch.finfo(self.stored).max
        rounded = (states / scale).clamp(-limit, limit).to(self.stored)
        return (rounded.double() * scale).to(states.dtype)

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, layer: int, *args: object, **kwargs: object
    ) -> tuple[torch.Tensor, torch.Tensor]:
        keys, values = self.store(keys, 0, layer), self.store(values, 1, layer)
        return super().update(keys, values, layer, *args, **kwargs)


@torch.inference_mode()
def measure(
    reference: Reference, ids: list[int], window: int, cache: str
) -> tuple[float, torch.Tensor]:
    """The mean log-probability, and the maxima. `ids` starts with BOS, and so does each window."""
    logprobs, maxima = [], []
    for part in torch.tensor(ids[1:]).split(window - 1):
        past = ScaledCache(cache)
        with reference.precision():
            tokens = torch.cat([torch.tensor(ids[:1]), part])
            logits = reference.model(tokens[None], past_key_values=past).logits[0, :-1]
        wide = logits.to(torch.promote_types(logits.dtype, torch.float32))
        logprobs.append(wide.log_softmax(-1).gather(1, part[:, None]).double())
        maxima.append(past.maxima)
    return torch.cat(logprobs).mean().item(), torch.stack(maxima).amax(0)


def record(folder: Path) -> dict[str, Any]:
    ids = Tokenizer.from_file(str(uneven.TOKENIZER_PATH)).encode(uneven.TEXT).ids
    exact = Reference(folder, "float64")
    truth, peer = (
        measure(model, ids, uneven.WINDOWS[-1], "auto")[1]
        for model in (exact, Reference(folder, "float32"))
    )
    result: dict[str, Any] = {
        "recorded_with": f"transformers {transformers.__version__}, torch {torch.__version__}",
        "tokens": len(ids) - 1,
        "maxima": truth.tolist(),
        "allowed_relative_error": 2 * (peer / truth - 1).abs().max().item(),
        "scores": {},
    }
    for cache, dtype in CASES.items():
        means, peer_means = (
            [measure(model, ids, window, cache)[0] for window in uneven.WINDOWS]
            for model in (exact, Reference(folder, dtype))
        )
        result["scores"][cache] = {
            "dtype": dtype,
            "mean_logprobs": means,
            "allowed_error": 2 * max(abs(a - b) for a, b in zip(means, peer_means, strict=True)),
        }
    return result


def main() -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        result = record(uneven.write_uneven_model(Path(scratch, "model")))
    uneven.RECORDED_PATH.write_text(json.dumps(result, indent=1) + "\n")


if __name__ == "__main__":
    main()
