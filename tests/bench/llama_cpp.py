#!/usr/bin/env python3
"""Compares the cpu plugin with llama.cpp on one BF16 Llama checkpoint, in prefill and decode.

    pip install gguf llama-cpp-python --no-binary llama-cpp-python    # builds for this processor
    tests/bench/llama_cpp.py build/tenon FOLDER --threads 4

Both get the same weight type, a float16 cache and the same threads, and must first agree on some
greedy tokens. They take turns, and each figure is the best of its rounds. llama.cpp runs with and
without flash attention, and is given the better. The range of the rounds' own ratios shows how
steady the machine was.
"""

import argparse
import importlib
import json
import os
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np

sys.path.pop(0)  # or this script would hide the package of the same name
llama = importlib.import_module("llama_cpp")

CHECKED_PROMPT, CHECKED_TOKENS = list(range(1000, 1032)), 4


class Times(NamedTuple):
    prefill_ms: float
    decode_ms: float


def bfloat16_tensors(path: Path) -> dict[str, np.ndarray]:
    """As their bits."""
    content = np.memmap(path, np.uint8, "r")
    start = 8 + struct.unpack("<Q", content[:8])[0]
    header = json.loads(content[8:start].tobytes())
    header.pop("__metadata__", None)
    if {entry["dtype"] for entry in header.values()} != {"BF16"}:
        sys.exit(f"{path} must hold BF16 tensors alone")
    return {
        name: content[start:][slice(*entry["data_offsets"])].view(np.uint16).reshape(entry["shape"])
        for name, entry in header.items()
    }


def write_gguf(folder: Path, dtype: str, path: Path) -> None:
    config = json.loads((folder / "config.json").read_text())
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, bits in bfloat16_tensors(folder / "model.safetensors").items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbours, not halves
            halves = bits.reshape(-1, 2, head_size // 2, bits.shape[1])
            bits = halves.swapaxes(1, 2).reshape(bits.shape)
        own_name = names.get_name(name, try_suffixes=(".weight",))
        if bits.ndim == 2 and dtype == "bfloat16":
            stored = np.array(bits).view(np.uint8)
            writer.add_tensor(own_name, stored, raw_dtype=gguf.GGMLQuantizationType.BF16)
        else:
            values = (np.array(bits, np.uint32) << 16).view(np.float32)
            writer.add_tensor(own_name, values.astype(dtype) if bits.ndim == 2 else values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class Peer:
    def __init__(self, path: Path, args: argparse.Namespace, flash_attention: bool) -> None:
        self.args = args
        self.model = llama.llama_model_load_from_file(
            bytes(path), llama.llama_model_default_params()
        )
        self.vocab_size = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(self.model))
        params = llama.llama_context_default_params()
        params.n_ctx = params.n_batch = args.input_len + args.output_len + len(CHECKED_PROMPT)
        params.n_threads = params.n_threads_batch = args.threads
        params.flash_attn_type = int(flash_attention)
        self.context = llama.llama_init_from_model(self.model, params)

    def generate(self, tokens: list[int], count: int) -> tuple[list[int], list[float]]:
        """The greedy tokens, and the milliseconds of each."""
        llama.llama_memory_clear(llama.llama_get_memory(self.context), False)
        generated, times = [], []
        for _ in range(count):
            started_at = time.perf_counter()
            array = (llama.llama_token * len(tokens))(*tokens)
            if llama.llama_decode(self.context, llama.llama_batch_get_one(array, len(tokens))):
                sys.exit("llama_decode failed")
            logits = llama.llama_get_logits_ith(self.context, -1)
            tokens = [int(np.ctypeslib.as_array(logits, (self.vocab_size,)).argmax())]
            times.append(1e3 * (time.perf_counter() - started_at))
            generated += tokens
        return generated, times

    def measure(self) -> Times:
        prompt = np.random.default_rng(0).integers(self.vocab_size, size=self.args.input_len)
        first, *later = self.generate(prompt.tolist(), self.args.output_len)[1]
        return Times(first, statistics.median(later))


def tenon(args: argparse.Namespace, command: str, *flags: object) -> dict[str, Any]:
    words = [args.program, *command.split(), args.model, *flags, "--json", "--backend", "cpu"]
    words += ["--dtype", args.dtype, "--kv-cache-dtype", "float16", "--log-level", "warning"]
    words += ["--plugin-option", f"cpu.threads={args.threads}"]
    return json.loads(subprocess.check_output(list(map(str, words))))


def measure_tenon(args: argparse.Namespace) -> Times:
    lengths = ["--input-len", args.input_len, "--output-len", args.output_len]
    report = tenon(args, "bench latency", "--batch-size", 1, "--num-iters", 1, *lengths)
    return Times(report["time_to_first_token_ms"], report["decode_step_ms"])


def check_agreement(args: argparse.Namespace, peers: list[Peer]) -> None:
    flags = ["--prompt-ids", ",".join(map(str, CHECKED_PROMPT)), "--max-tokens", CHECKED_TOKENS]
    ours = tenon(args, "generate", *flags, "--temperature", 0, "--ignore-eos")["token_ids"]
    for peer in peers:
        if (theirs := peer.generate(CHECKED_PROMPT, CHECKED_TOKENS)[0]) != ours:
            sys.exit(f"Tenon generates {ours}, but llama.cpp {theirs}")


@llama.llama_log_callback
def log_errors(level: int, text: bytes, context: object) -> None:
    if level == 4:  # GGML_LOG_LEVEL_ERROR
        sys.stderr.write(text.decode(errors="replace"))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("program")
    parser.add_argument("model", type=Path, help="a folder, such as SmolLM2-135M-Instruct's")
    parser.add_argument("--dtype", choices=["bfloat16", "float16", "float32"], default="bfloat16")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--input-len", type=int, default=512)
    parser.add_argument("--output-len", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    llama.llama_log_set(log_errors, None)
    llama.llama_backend_init()
    with tempfile.NamedTemporaryFile(suffix=".gguf") as file:
        write_gguf(args.model, args.dtype, Path(file.name))
        peers = [Peer(Path(file.name), args, flash_attention) for flash_attention in (False, True)]
    check_agreement(args, peers)
    ours, theirs = [], []
    for _ in range(args.rounds):
        ours.append(measure_tenon(args))
        theirs.append(Times(*map(min, *(peer.measure() for peer in peers))))

    print(f"llama-cpp-python {llama.__version__}, {llama.llama_print_system_info().decode()}")
    print(f"{args.dtype} weights, {args.threads} threads")
    for index, name in enumerate([f"prefill of {args.input_len} tokens", "decode step after it"]):
        our_ms, their_ms = (min(times[index] for times in side) for side in (ours, theirs))
        ratios = [their[index] / our[index] for our, their in zip(ours, theirs, strict=True)]
        print(
            f"{name}: Tenon {our_ms:.2f} ms, llama.cpp {their_ms:.2f} ms, {their_ms / our_ms:.2f}x"
            f" (rounds: {min(ratios):.2f} to {max(ratios):.2f}, median"
            f" {statistics.median(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
