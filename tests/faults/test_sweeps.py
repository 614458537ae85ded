"""Whichever call or allocation fails, the error names it and nothing crashes or leaks."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

from fuzz.seeds_checkpoint import tiny_model
from program import BUILD_DIR, SOURCE_DIR
from seeded_model import Tensor, write_model
from torch_writer import write_torch_file

PLUGINS = BUILD_DIR / "tests/faults/.libs"
TOKENIZERS = SOURCE_DIR / "tests/text/recorded"
TEMPLATE = "{% for m in messages %}{{ m.content | upper }}{% endfor %}"
# The two completions that grow need four blocks, so one of them is swapped out.
CROWDED = {"num_gpu_blocks_override": 3, "block_size": 16, "preemption_mode": "swap"}
CROWDED |= {"admission_lookahead": 0, "swap_space": 0.001}
TAKES_MEMORY = {"device.reserve", "device.transfer_alloc", "device.activation_create"}
TAKES_MEMORY |= {"gemm.prepare", "cache.create"}


@dataclass(frozen=True)
class Run:
    victim: str
    status: int
    digest: int
    objects_left: int
    completions_left: int
    sentence: str


def calls_that_can_fail() -> set[str]:
    """As the header declares them."""
    header = (SOURCE_DIR / "include/tenon/backend.h").read_text()
    tables = re.findall(r"typedef struct (tenon_\w+_ops) \{(.*?)\} \1;", header, re.DOTALL)
    members = dict(re.findall(r"const (tenon_\w+_ops) \*(\w+);", header))
    return {
        f"{members[table]}.{call}"
        for table, body in tables
        for call in re.findall(r"tenon_status \(\*(\w+)\)", body)
    }


class SweepCase(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name: str, tokenizer: str = "", **more: Tensor) -> Path:
        sizes = {"vocab_size": 700 if tokenizer else 16, "max_position_embeddings": 32}
        model = tiny_model(name, **sizes)
        self.tensors = model.tensors() | more
        folder = write_model(self.folder / name, model.config | {"eos_token_id": 2}, self.tensors)
        if tokenizer:
            shutil.copytree(TOKENIZERS / tokenizer, folder, dirs_exist_ok=True)
            (folder / "chat_template.jinja").write_text(TEMPLATE)
        return folder

    def sweep(self, workload: str, fault: str, model: Path, **engine: object) -> list[Run]:
        """The runs with a fault. Those that went on must have given the tokens of one without."""
        plugin = "cpu" if fault == "host-memory" else "failing"
        threads = engine.pop("threads", 1)
        engine = {"model": model, "max_num_seqs": 4} | CROWDED | engine
        sections = {
            "engine": engine,
            "backend": {"backend": PLUGINS / f"{plugin}.so", "probe_isolation": "never"},
            f"plugin:{plugin}": {"threads": threads},
            "server": {"host": "127.0.0.1", "port": 0, "api_key": "a,b", "allowed_origins": "*"},
        }
        ini = self.folder / "tenon.ini"
        with ini.open("w") as file:
            for section, values in sections.items():
                print(
                    f"[{section}]", *(f"{k} = {v}" for k, v in values.items()), sep="\n", file=file
                )
        command = [BUILD_DIR / "tests/faults/sweep", workload, fault, ini]
        # Every run frees all that it took, so a longer quarantine would only cost page faults.
        environment = {"ASAN_OPTIONS": "quarantine_size_mb=8"} | dict(os.environ)
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
        self.assertEqual(done.returncode, 0, done.stdout[-500:] + done.stderr)

        rows = (line.split("\t") for line in done.stdout.splitlines())
        first, *faulty, last = (Run(row[0], *map(int, row[1:5]), row[5]) for row in rows)
        self.assertEqual(first, Run("", 0, first.digest, 0, 0, ""))
        self.assertEqual(last, first)
        self.assert_none([run for run in faulty if run.objects_left or run.completions_left])
        if workload == "generate":
            self.assert_none([r for r in faulty if not r.status and r.digest != first.digest])
        print(workload, fault, model.name, len(faulty), "faults")
        return faulty

    def assert_none(self, runs: list[Run]) -> None:
        self.assertEqual(len(runs), 0, "".join(sorted({f"\n{run}" for run in runs})))


class FailingCalls(SweepCase):
    def check(self, fault: str) -> list[Run]:
        """The runs of an engine."""
        model = self.write("llama")
        engine_runs = []
        for rank_count in (1, 2):
            # Closing marks each queue and waits for it, with nobody left to tell of a failure.
            generating = self.sweep("generate", fault, model, tensor_parallel_size=rank_count)
            engine_runs += generating[: -2 * rank_count]
        runs = engine_runs + self.sweep("conform", fault, model)
        self.assert_none(
            [run for run in runs if f"planned fault in {run.victim}" not in run.sentence]
        )
        self.assertEqual({run.victim for run in runs}, calls_that_can_fail())
        return engine_runs

    def test_a_device_that_faults(self) -> None:
        self.check("device")

    def test_a_device_that_is_short_of_memory_once(self) -> None:
        runs = self.check("device-memory")
        for victim, advice in (
            ("device.reserve", r"max_num_batched_tokens, \d+, max_num_seqs, 4, .*: lower them$"),
            ("gemm.prepare", r"the weights need about [\d.]+ GiB there: set quantization to fp8"),
            ("device.activation_create", r"max_num_seqs, 4, .*: lower them$"),
            ("cache.create", r"3 blocks needs [\d.]+ GiB: lower num_gpu_blocks_override$"),
        ):
            # The last of them is the engine's, after those of the graph check.
            self.assertRegex([run.sentence for run in runs if run.victim == victim][-1], advice)
        takers = [run for run in runs if run.victim in TAKES_MEMORY]
        self.assert_none([run for run in takers if "lower " not in run.sentence])


class FailingAllocations(SweepCase):
    def check(self, model: Path, workload: str = "generate", **engine: object) -> None:
        runs = self.sweep(workload, "host-memory", model, **engine)
        self.assertGreater(len(runs), 10)
        self.assert_none([run for run in runs if "memory" not in run.sentence])

    def test_a_chat_model_with_a_scales_file(self) -> None:
        scales = {"format": "tenon-kv-scales", "version": 1, "dtype": "float8_e4m3fn"}
        scales |= {"key_scales": [[1, 1]], "value_scales": [[1, 1]], "key_offsets": [[[0] * 8] * 2]}
        (path := self.folder / "scales.json").write_text(json.dumps(scales))
        model = self.write("llama", "llama3")
        self.check(model, kv_cache_dtype="fp8", quantization_param_path=path)

    def test_the_other_formats_of_tokenizers(self) -> None:
        self.check(self.write("mistral-window", "tokenizer_model"))
        self.check(self.write("qwen2-yarn", "merges_txt"))

    def test_quantized_weights(self) -> None:
        for name in ("mixtral-gptq-routers", "fp8-static", "w4a16-act-order-odd-sizes"):
            self.check(self.write(name))
        self.check(self.write("qwen2-moe"), quantization="fp8", threads=2)

    def test_a_torch_file(self) -> None:
        model = self.write("gpt2")
        write_torch_file(model / "pytorch_model.bin", self.tensors)
        self.check(model, load_format="pt")

    def test_two_ranks(self) -> None:
        self.check(self.write("llama"), tensor_parallel_size=2)

    def test_the_server(self) -> None:
        self.check(self.write("llama"), "serve")


if __name__ == "__main__":
    unittest.main()
