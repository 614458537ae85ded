"""Rewrites recorded.json from transformers. Needs torch and transformers; Tenon takes no part."""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from cases import CASES, MODELS, NEW_TOKENS, PROMPTS, RECORDED_PATH, Case
from reference import Reference, allowance
from seeded_model import seeded_weights, write_model


def contenders(logprobs: torch.Tensor, near_tie: float) -> dict[int, float]:
    """The best token first, then any that nearly tie with it."""
    values, tokens = logprobs.sort(descending=True)
    close = values >= values[0] - near_tie
    pairs = zip(tokens[close].tolist(), values[close].tolist(), strict=True)
    return {token: round(value, 9) for token, value in pairs}


def record(case: Case, folder: Path) -> dict[str, Any]:
    exact = Reference(folder, "float64")
    outputs = [exact.greedy(prompt, NEW_TOKENS, case.cache) for prompt in PROMPTS]
    truth = exact.force(PROMPTS, outputs, case.cache)
    peer = Reference(folder, case.dtype).force(PROMPTS, outputs, case.cache)
    allowed = allowance(truth, peer, torch.tensor(outputs).view(-1, 1))
    print(f"{case}: {allowed}")
    return {
        "allowed_error": float(f"{allowed.logprob:.3g}"),
        "steps": [
            [contenders(row, allowed.near_tie) for row in rows] for rows in truth.split(NEW_TOKENS)
        ],
    }


def main() -> None:
    torch.set_num_threads(1)
    recorded: dict[str, Any] = {
        "recorded_with": f"transformers {transformers.__version__}, torch {torch.__version__}"
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, config in MODELS.items():
            write_model(Path(scratch, name), config, seeded_weights(config))
        for case in CASES:
            recorded[str(case)] = record(case, Path(scratch, case.model))
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in recorded.items())
    RECORDED_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
