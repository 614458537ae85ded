"""Checks backends against transformers, with graphs on and off.

Runs the given models and a wide seeded one in each cache type, or with --formats a small seeded
model of every weight format and family. Each result is judged by forcing transformers along the
same tokens, in float64 and in the model's dtype. Where a backend may round the inputs of FP8
weights, transformers in the model's dtype may do so too, and the verdict says if it had to.
"""

import argparse
import itertools
import json
import os
import re
import sys
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from cases import MODELS
from format_cases import FORMAT_MODELS
from greedy_run import Run, generate
from seeded_formats import Model
from seeded_model import seeded_tokens, seeded_weights, write_model

CUDA_PATHS = ["cuda-sm90", "cuda-sm80:max_capability=8.0", "cuda-sm80:max_capability=8.9"]
PROMPT_LENGTHS = (1, 9, 47, 300, 700)
NEW_TOKENS = 24
# Small, so that many processes share a device, and so that prefill chunks mix with decodes.
LIMITS = (
    *("--max-model-len", "1024", "--max-num-batched-tokens", "512", "--max-num-seqs", "8"),
    *("--num-gpu-blocks-override", "256", "--swap-space", "0"),
)

DENSE_FAMILIES = {
    name: Model(MODELS[name] | {"max_position_embeddings": 1024, "dtype": "bfloat16"})
    for name in ("mistral-window", "qwen2-upper-windows", "qwen3-layer-types")
}
SMALL_MODELS = FORMAT_MODELS | DENSE_FAMILIES


@dataclass(frozen=True)
class Trial:
    folder: Path
    dtype: str
    backend: str  # NAME or NAME:OPTION=VALUE
    cache: str
    graphs: bool
    seeded: str | None = None  # a key of SMALL_MODELS

    def prompts(self) -> list[list[int]]:
        vocab_size = json.loads((self.folder / "config.json").read_text())["vocab_size"]
        return [seeded_tokens(f"prompt {count}", count, vocab_size) for count in PROMPT_LENGTHS]

    def run(self, program: str) -> Run:
        name, _, option = self.backend.partition(":")
        flags = ["--backend", name, "--dtype", self.dtype, "--kv-cache-dtype", self.cache]
        flags += ["--plugin-option", f"{name}.{option}"] if option else []
        flags += [] if self.graphs else ["--enforce-eager"]
        flags += SMALL_MODELS[self.seeded].flags if self.seeded else []
        return generate(
            program, self.folder, self.prompts(), NEW_TOKENS, "--stats", *LIMITS, *flags
        )


def write_wide_model(folder: Path, hidden_size: int) -> Path:
    """At 4096, two layers of Llama-3.1-8B's shape."""
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "dtype": "bfloat16",
        "num_hidden_layers": 2,
        "hidden_size": hidden_size,
        "intermediate_size": hidden_size * 7 // 2,
        "num_attention_heads": hidden_size // 128,
        "num_key_value_heads": hidden_size // 512,
        "vocab_size": 8200,
        "rope_theta": 500000.0,
    }
    return write_model(folder, config, seeded_weights(config, "BF16"))


def graph_replays(run: Run) -> int | None:
    found = re.search(r"graph_replays\W+(\d+)", run.log)
    return int(found[1]) if found else None


def fault(trial: Trial, run: Run) -> str | None:
    """What is wrong with a run, apart from its numbers."""
    if run.status:
        return f"exit status {run.status}"
    if [len(result["token_ids"]) for result in run.results] != [NEW_TOKENS] * len(PROMPT_LENGTHS):
        return "incomplete results"
    backend, cache = run.results[0]["backend"], run.results[0]["kv_cache_dtype"]
    wanted_cache = trial.dtype if trial.cache == "auto" else trial.cache
    if backend != trial.backend.partition(":")[0] or not cache.startswith(wanted_cache):
        return f"ran on {backend} with {cache}"
    replays = graph_replays(run)
    if replays is None or (replays > 0) != trial.graphs:
        return f"graph_replays is {replays}"
    return None


def may_round_inputs(trial: Trial, run: Run) -> bool:
    """Only on FP8 hardware, and only if the checkpoint asks for it."""
    is_native = re.search(r"backend .*, native", run.log)
    return bool(is_native and trial.seeded and SMALL_MODELS[trial.seeded].has_fp8_inputs)


def report(runs: dict[Trial, Future[Run]], device: str | None) -> int:
    """Prints a line for each trial, and returns how many failed."""
    # Importing takes seconds, which the processes that are already running put to use.
    import torch
    from dequantize import write_dequantized
    from reference import Reference, judge

    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cuda.enable_cudnn_sdp(False)  # it would build a plan for every length
    failures = 0
    groups = itertools.groupby(runs, lambda trial: (trial.folder, trial.dtype, trial.seeded))
    for (folder, dtype, seeded), trials in groups:
        wide = write_dequantized(SMALL_MODELS[seeded], folder / dtype) if seeded else folder
        exact, peer = (Reference(wide, precision, device) for precision in ("float64", dtype))
        print(f"\n{folder.name} in {dtype}")
        print(f"{'backend':29}{'cache':13}{'replays':>7}   error allowed  upsets  margin allowed")
        for trial in trials:
            run = runs[trial].result()
            line = f"{trial.backend:29}{trial.cache:13}{graph_replays(run) or 'none':>7}"
            if problem := fault(trial, run):
                failures += 1
                print(f"{line}  FAIL: {problem}", *run.log.splitlines()[-3:], sep="\n    ")
                continue
            outputs = [result["token_ids"] for result in run.results]
            cache = run.results[0]["kv_cache_dtype"]
            forced = (trial.prompts(), outputs, cache)
            truth = exact.force(*forced)
            verdict, remark = judge(truth, peer.force(*forced), run.results), ""
            if not verdict.matches and may_round_inputs(trial, run):
                verdict = judge(truth, peer.force(*forced, fp8_inputs=True), run.results)
                remark = " with FP8 inputs"
            failures += not verdict.matches
            print(
                f"{line}{verdict.error:8.4f}{verdict.allowed.logprob:8.4f}{verdict.upsets:8}"
                f"{verdict.margin:8.4f}{verdict.allowed.near_tie:8.4f}",
                (" ok" if verdict.matches else " FAIL") + remark,
                flush=True,
            )
    return failures


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the tenon program")
    parser.add_argument("models", type=Path, nargs="*", help="model folders")
    parser.add_argument("--backends", nargs="+", default=CUDA_PATHS, metavar="NAME[:OPTION=VALUE]")
    parser.add_argument(
        "--formats",
        nargs="*",
        metavar="PATTERN",
        help=f"those that match, or all of: {', '.join(SMALL_MODELS)}",
    )
    parser.add_argument("--dtypes", nargs="+", help="bfloat16, or with --formats each model's own")
    parser.add_argument("--caches", nargs="+", help="auto and both FP8 types; with --formats auto")
    parser.add_argument("--graphs", nargs="+", choices=["on", "off"], default=["on", "off"])
    parser.add_argument("--wide", type=int, help="its hidden size: 4096, or with --formats 0")
    parser.add_argument("--jobs", type=int, default=min(14, len(os.sched_getaffinity(0))))
    parser.add_argument("--device", help="where transformers runs; by default, a GPU if present")
    args = parser.parse_args()
    has_formats = args.formats is not None
    pattern = "|".join(args.formats or [])
    args.formats = [name for name in SMALL_MODELS if has_formats and re.search(pattern, name)]
    if has_formats and not args.formats:
        parser.error(f"no model matches {pattern}")
    args.caches = args.caches or (["auto"] if has_formats else ["auto", "fp8_e4m3", "fp8_e5m2"])
    if args.wide is None:
        args.wide = 0 if has_formats else 4096
    if args.wide % 512 or not (args.wide or args.models or args.formats):
        parser.error("--wide must be a multiple of 512, and can be 0 only if a model is given")
    return args


def main() -> int:
    args, start = parse_arguments(), time.monotonic()
    runs: dict[Trial, Future[Run]] = {}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as pool:

        def submit(folder: Path, seeded: str | None = None) -> None:
            graphs = [choice == "on" for choice in args.graphs]
            dtypes = args.dtypes or [SMALL_MODELS[seeded].config["dtype"] if seeded else "bfloat16"]
            for choices in itertools.product(dtypes, args.backends, args.caches, graphs):
                trial = Trial(folder, *choices, seeded)
                runs[trial] = pool.submit(trial.run, args.program)

        for folder in args.models:
            submit(folder)
        for name in args.formats:
            submit(SMALL_MODELS[name].write(Path(scratch, name)), name)
        if args.wide:
            submit(write_wide_model(Path(scratch, "wide"), args.wide))
        failures = report(runs, args.device)
    print(f"\n{len(runs) - failures} passed, {failures} failed, {time.monotonic() - start:.0f} s")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
