"""A small seeded model with a byte tokenizer, and `tenon` run on it."""

import json
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from model.seeded_model import Tensor, seeded_tokens, seeded_weights, write_model
from program import BUILD_DIR, PROGRAM

Results = list[dict[str, Any]]  # as --json prints them

# The first runs each step inside its calls. With the second, steps overlap and replay graphs.
BACKENDS = {"cpu": "cpu", "lagging": str(BUILD_DIR / "tests/engine/.libs/lagging.so")}

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "vocab_size": 256,
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 64,
    "max_position_embeddings": 512,
    "eos_token_id": None,
}


def prompt(seed: object, length: int, vocab_size: int = CONFIG["vocab_size"]) -> list[int]:
    return seeded_tokens(str(seed), length, vocab_size)


def byte_tokenizer() -> dict[str, Any]:
    """Token i is byte i."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    vocab = {chr(byte): byte for byte in printable}
    vocab |= {chr(256 + place): byte for place, byte in enumerate(others)}
    level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
    model = {"type": "BPE", "vocab": vocab, "merges": []}
    return {"added_tokens": [], "pre_tokenizer": level, "decoder": level, "model": model}


@dataclass(frozen=True)
class Run:
    output: str
    log: str

    @property
    def results(self) -> Results:
        return [json.loads(line) for line in self.output.split("\n")[:-1]]

    @property
    def tokens(self) -> list[list[int]]:
        return [result["token_ids"] for result in self.results]

    @property
    def stats(self) -> dict[str, Any]:
        (line,) = (line for line in self.log.splitlines() if line.startswith("{"))
        return json.loads(line)


class EngineCase(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.use_model()

    def use_model(self, tensors: dict[str, Tensor] | None = None, **changes: object) -> None:
        config = CONFIG | changes
        folder = Path(tempfile.mkdtemp(dir=self.folder), "model")
        self.model = write_model(folder, config, tensors or seeded_weights(config))

    def add_tokenizer(self) -> None:
        (self.model / "tokenizer.json").write_text(json.dumps(byte_tokenizer()))

    def tenon(self, *words: object, backend: str = "cpu", status: int = 0, **flags: object) -> Run:
        """A list repeats its flag."""
        command = [PROGRAM, *map(str, words), "--model", str(self.model)]
        command += ["--backend", BACKENDS[backend], "--plugin-option", f"{backend}.threads=1"]
        for name, value in flags.items():
            values = value if isinstance(value, list) else [value]
            command += [f"--{name.replace('_', '-')}={each}" for each in values]
        done = subprocess.run(command, capture_output=True, timeout=120)
        self.assertEqual(done.returncode, status, done.stderr)
        return Run(done.stdout.decode(), done.stderr.decode())

    def generate(self, prompts: list[list[int]], **flags: object) -> Run:
        ids = [",".join(map(str, tokens)) for tokens in prompts]
        flags = {"temperature": 0, "max_tokens": 24} | flags
        flags = {name: value for name, value in flags.items() if value is not None}
        return self.tenon("generate", "--json", "--stats", prompt_ids=ids, **flags)

    def assert_agree(self, run: Run, expected: Results) -> None:
        """Exactly, since the cpu plugin gives a row the same bits in any batch."""
        self.assertEqual(run.tokens, [result["token_ids"] for result in expected])
        for field in ("logprobs", "prompt_logprobs", "finish_reason"):
            self.assertEqual(*([r.get(field) for r in side] for side in (run.results, expected)))
        self.assertEqual(run.stats["blocks_used"], 0)
