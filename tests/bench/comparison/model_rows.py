"""Whole models with dummy weights, through `tenon bench latency` and `throughput`."""

import math
from collections.abc import Iterator
from functools import cache, partial

from .models import Model
from .row import Figure, Json, NotMeasured, Row
from .setup import Setup
from .watch import gpu_busy_samples

FOLDERS = {"BF16": "llama-3.1-8b", "FP8": "llama-3.1-8b-fp8", "GPTQ": "llama-3.1-8b-gptq"}
STEP_ROWS = 8192
TIMED_STEPS = 32
LARGEST_BLOCK = 256
WAVE_SECONDS = 180  # the time allowed for each wave of a throughput run

# Output tokens a second by length, from TensorRT-LLM's docs/source/performance/perf-overview.md.
TENSORRT_LLM = {"H100": {1000: 15220, 128: 28312}, "H200": {1000: 17744, 128: 27911}}


def remarks(report: Json) -> list[str]:
    counts = [f"{report[key]} {key}" for key in ("preemptions", "prefix_hit_tokens") if report[key]]
    return counts + ([] if report["graph_replays"] else ["no graph"])


def latency(setup: Setup, model: Model, dtype: str, batch: int, *lengths: int, warmup: int) -> Json:
    cache_bytes = batch * (sum(lengths) + LARGEST_BLOCK) * model.token_bytes(dtype)
    flags = ["--batch-size", batch, "--input-len", lengths[0], "--output-len", lengths[1]]
    flags += ["--num-iters", 1, "--num-iters-warmup", warmup, "--kv-cache-dtype", dtype]
    flags += ["--max-model-len", sum(lengths), "--kv-cache-memory-bytes", cache_bytes]
    flags += ["--max-num-batched-tokens", STEP_ROWS, "--max-num-seqs", 256]
    return setup.tenon.bench("latency", model.folder, *flags)


# ---- One decode step ----


def step_report(setup: Setup, model: Model, dtype: str, batch: int, context: int) -> Json:
    # The first sequences decode while the last are still filled, so they get ahead.
    ramp = math.ceil(batch * context / (STEP_ROWS - batch))
    output_length = ramp + TIMED_STEPS
    return latency(
        setup, model, dtype, batch, context - output_length // 2, output_length, warmup=0
    )


def our_step(setup: Setup, weights: str, dtype: str, batch: int, context: int) -> Figure:
    model = setup.model(FOLDERS[weights])
    report = step_report(setup, model, dtype, batch, context)
    ms, reached = report["decode_step_ms"], report["decode_context"]
    if not ms or abs(reached / context - 1) > 0.02:
        raise NotMeasured(f"the whole batch decoded at a context of {reached}, not {context}")
    rates = model.rates(ms / 1e3, 1, batch, batch * reached * model.token_bytes(dtype))
    return Figure(ms, rates, ", ".join(remarks(report)))


def pytorch_step(setup: Setup, weights: str, batch: int, context: int) -> Figure:
    config = setup.model(FOLDERS["BF16"]).config
    return Figure(setup.peers.measure("step", config, weights == "FP8", batch, context))


def steps(setup: Setup) -> Iterator[Row]:
    for weights, dtype, batch, context, goal in (
        ("BF16", "auto", 1, 1024, 1.1),
        ("BF16", "auto", 64, 1536, 1 / 1.15),
        ("GPTQ", "auto", 1, 1024, 2.5),
        ("FP8", "auto", 1, 1024, 1.2),
        ("FP8", "fp8", 64, 1536, 1.35),
        ("FP8", "fp8", 256, 1536, 1.5),
    ):
        ours = f"{weights} weights" + (" and cache" if dtype == "fp8" else "")
        theirs = "FP8" if weights == "FP8" else "BF16"
        yield Row(
            f"Llama-3.1-8B decode step, {ours}, against PyTorch with {theirs} weights",
            f"{batch} x {context:,}",
            goal,
            "ms",
            partial(our_step, setup, weights, dtype, batch, context),
            partial(pytorch_step, setup, theirs, batch, context),
        )


def weight_memory(setup: Setup) -> Iterator[Row]:
    def ours(model: Model) -> Figure:
        return Figure(step_report(setup, model, "auto", 1, 1024)["weight_memory_bytes"] / 1e9)

    family = "Llama-3.1-8B, device memory for weights, against the checkpoint's size"
    for weights in ("GPTQ", "FP8"):
        model = setup.model(FOLDERS[weights])
        checkpoint = partial(Figure, model.checkpoint_bytes() / 1e9)
        yield Row(family, weights, 1 / 1.05, "GB", partial(ours, model), checkpoint)


# ---- Throughput ----


def sequences_held(setup: Setup, model: Model, length: int, flags: list[object]) -> int:
    """How many the cache holds at their full length."""
    load = ["--num-prompts", 1, "--input-len", 1, "--output-len", 1]
    report = setup.tenon.bench("throughput", model.folder, *load, *flags)
    return report["blocks"] // math.ceil(2 * length / report["block_size"])


def throughput(setup: Setup, model: Model, length: int, count: int, flags: list[object]) -> Json:
    load = ["--num-prompts", count, "--input-len", length, "--output-len", length]
    timeout = setup.tenon.timeout + setup.waves * WAVE_SECONDS
    return setup.tenon.bench("throughput", model.folder, *load, *flags, timeout=timeout)


def token_rate(model: Model, report: Json) -> Figure:
    tokens_read = report["generated_tokens"] * (report["input_len"] + report["output_len"] / 2)
    cache_bytes = tokens_read * model.token_bytes(report["kv_cache_dtype"])
    rows = report["prompt_tokens"] + report["generated_tokens"]
    rates = model.rates(report["elapsed_time"], report["steps"], rows, cache_bytes)
    run = f"{report['num_requests']:,} requests in {report['elapsed_time']:.1f} s"
    return Figure(report["output_tokens_per_second"], rates, ", ".join([run, *remarks(report)]))


def cache_throughput(setup: Setup) -> Iterator[Row]:
    model = setup.model("llama-7b")

    def rate(dtype: str) -> Figure:
        # An odd count would leave the 16-bit cache a last wave of one, which flatters FP8.
        count = sequences_held(setup, model, 1024, ["--kv-cache-dtype", "fp8"]) // 2 * 2
        flags = ["--kv-cache-dtype", dtype]
        return token_rate(model, throughput(setup, model, 1024, setup.waves * count, flags))

    family = "LLaMA-7B throughput, FP8 cache against our FP16"
    sides = partial(rate, "fp8"), partial(rate, "float16")
    yield Row(family, "1,024 in and out", 1.55 if setup.is_h200 else 1.7, "tokens/s", *sides)


def cache_latency(setup: Setup) -> Iterator[Row]:
    def seconds(dtype: str) -> Figure:
        report = latency(setup, setup.model("llama-7b"), dtype, 8, 1024, 128, warmup=1)
        return Figure(report["avg_latency"], note=", ".join(remarks(report)))

    family = "LLaMA-7B latency, batch 8, FP8 cache against our FP16"
    for label, dtype in (("E4M3", "fp8_e4m3"), ("E5M2", "fp8_e5m2")):
        sides = partial(seconds, dtype), partial(seconds, "float16")
        yield Row(family, f"{label}, 1,024 in and 128 out", 1, "s", *sides)


def published_throughput(setup: Setup, length: int) -> Iterator[Row]:
    model = setup.model(FOLDERS["FP8"])
    flags = ["--kv-cache-dtype", "fp8", "--gpu-memory-utilization", 0.95, "--max-model-len", 2048]

    @cache
    def run() -> tuple[Json, list[int]]:
        count = sequences_held(setup, model, length, flags) if length > 128 else 4096
        with gpu_busy_samples() as last_seconds:
            report = throughput(setup, model, length, setup.waves * count, flags)
            return report, last_seconds(report["elapsed_time"])

    def published() -> Figure:
        for card, rates in TENSORRT_LLM.items():
            if card in setup.card:
                return Figure(rates[length])
        raise NotMeasured(f"TensorRT-LLM's figures are for {' and '.join(TENSORRT_LLM)}")

    def busy() -> Figure:
        if not (samples := run()[1]):
            raise NotMeasured("nvidia-smi gave no utilization while it ran")
        return Figure(sum(samples) / len(samples))

    family, case = "Llama-3.1-8B throughput, FP8 weights and cache, ", f"{length:,} in and out"
    sides = (lambda: token_rate(model, run()[0])), published
    yield Row(family + "against TensorRT-LLM's published", case, 1, "tokens/s", *sides)
    yield Row(family + "GPU busy against 97%", case, 1, "% busy", busy, partial(Figure, 97))
