"""Runs `tenon generate` on token ids, as a user would."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Run:
    status: int
    results: list[dict[str, Any]]  # one for each prompt
    log: str


def generate(
    program: str, folder: Path, prompts: list[list[int]], new_tokens: int, *flags: str
) -> Run:
    """Greedy and to full length, whatever the model's generation_config.json says."""
    command = [program, "generate", "--model", str(folder), "--json"]
    command += ["--max-tokens", str(new_tokens), "--ignore-eos"]
    command += ["--generation-config", "vllm", "--temperature", "0"]
    for prompt in prompts:
        command += ["--prompt-ids", ",".join(map(str, prompt))]
    done = subprocess.run(
        [*command, *flags], capture_output=True, text=True, errors="replace", timeout=600
    )
    return Run(
        done.returncode, [json.loads(line) for line in done.stdout.splitlines()], done.stderr
    )
