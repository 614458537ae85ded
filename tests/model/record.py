"""Rewrites recorded.json from transformers. Needs torch and transformers; Tenon takes no part.

Given the names of models, it keeps what is recorded for the others.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from cases import ACCELERATOR_CASES, ALL_MODELS, CASES, NEW_TOKENS, PROMPTS, RECORDED_PATH, Case
from dequantize import write_dequantized
from reference import Reference, allowance
from tensor_shapes import expert_count


def contenders(logprobs: torch.Tensor, near_tie: float) -> dict[int, float]:
    """The best token first, then any that nearly tie with it."""
    values, tokens = logprobs.sort(descending=True)
    close = values >= values[0] - near_tie
    pairs = zip(tokens[close].tolist(), values[close].tolist(), strict=True)
    return {token: round(value, 9) for token, value in pairs}


def check_steering(exact: Reference) -> None:
    """From now on, the first expert of every layer must get all tokens, and the last one none."""

    def check(router: torch.nn.Module, _: object, results: tuple[torch.Tensor, ...]) -> None:
        chosen = results[-1]
        if not (chosen == 0).any(1).all() or (chosen == router.num_experts - 1).any():
            raise ValueError("the routers are not steered; raise EXPERT_MARK")

    routers = [module for name, module in exact.model.named_modules() if name.endswith(".gate")]
    if not routers:
        raise ValueError("transformers has renamed its routers")
    for router in routers:
        router.register_forward_hook(check)


def record(case: Case, folder: Path) -> dict[str, Any]:
    exact = Reference(folder, "float64")
    model = ALL_MODELS[case.model]
    if model.steered and expert_count(model.config):
        check_steering(exact)
    outputs = [exact.greedy(prompt, NEW_TOKENS, case.cache) for prompt in PROMPTS]
    truth = exact.force(PROMPTS, outputs, case.cache)
    peer = Reference(folder, case.dtype).force(PROMPTS, outputs, case.cache, case.fp8_inputs)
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
    before = json.loads(RECORDED_PATH.read_text())
    with tempfile.TemporaryDirectory() as scratch:
        for name, model in ALL_MODELS.items():
            write_dequantized(model, Path(scratch, name))
        for case in CASES + ACCELERATOR_CASES:
            is_kept = len(sys.argv) > 1 and case.model not in sys.argv[1:]
            folder = Path(scratch, case.model)
            recorded[str(case)] = before[str(case)] if is_kept else record(case, folder)
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in recorded.items())
    RECORDED_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
