#!/usr/bin/env python3
"""The server's processor time for a prompt of one repeated character, a queue, and a refusal.

    tests/server/measure_growth.py build/tenon TOKENIZER [FLAG...]

TOKENIZER is a folder or a hub name. The model is tiny, so that the time is the server's own.
"""

import json
import random
import resource
import sys
import tempfile
import time
from pathlib import Path

from running_server import CHAT, COMPLETIONS, Call, Server

CHARACTERS = ["a", " ", "\n", "1", "<", "é", "\u0301", "🪚"]
PROMPT_BYTES = [100_000, 1_000_000, 5_000_000]
QUEUE_LENGTHS = [4096, 40960]
BATCH = 4  # prompts on one connection, since a machine has few ports and files
SLOTS = 4
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "vocab_size": 152064,
    "num_hidden_layers": 1,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_attention_heads": 1,
    "max_position_embeddings": 512,
}
ENDLESS = {"prompt": [1], "ignore_eos": True, "n": SLOTS, "max_tokens": 100_000}


def processor_seconds(server: Server) -> float:
    return time.clock_gettime(~server.process.pid << 3 | 2)  # as clock_getcpuclockid gives it


def start(program: str, folder: Path, config: dict[str, object], *flags: str) -> Server:
    (folder / "config.json").write_text(json.dumps(CONFIG | config))
    engine = ["--backend=cpu", "--plugin-option=cpu.threads=1", "--load-format=dummy"]
    return Server(program, "serve", folder, *engine, *flags).ready()


def prompt_seconds(server: Server, path: str, text: str) -> float:
    """The text is parsed, rendered and tokenized before its length in tokens can refuse it."""
    body = {"messages": [{"role": "user", "content": text}]} if path == CHAT else {"prompt": text}
    before = processor_seconds(server)
    reply = server.call(path, json.dumps(body | {"max_tokens": 1}, ensure_ascii=False).encode())
    assert reply.status == 200 or b"max_model_len" in reply.body, reply.body  # a template may trim
    return processor_seconds(server) - before


def measure_prompts(server: Server) -> None:
    print(f"ms for a prompt of {PROMPT_BYTES} bytes, the least of three")
    for path in (COMPLETIONS, CHAT):
        for character in CHARACTERS:
            texts = [character * (size // len(character.encode())) for size in PROMPT_BYTES]
            least = [min(prompt_seconds(server, path, text) for _ in range(3)) for text in texts]
            figures = [f"{1000 * seconds:9.1f}" for seconds in least]
            print(f"{path:21} {character!a:13}", *figures, flush=True)


def fill_queue(server: Server, length: int) -> list[Call]:
    body = {"prompt": [[2, 3, 4]] * BATCH, "max_tokens": 1}
    calls = [server.send(COMPLETIONS, body) for _ in range(length // BATCH)]
    server.await_metric("vllm:num_requests_waiting", length)
    return calls


def measure_queue(server: Server, length: int) -> None:
    """Until the queue is served, an endless request holds every slot, and its steps count too."""
    holder = server.send(COMPLETIONS, ENDLESS)
    server.await_metric("vllm:num_requests_running", SLOTS)
    times = [processor_seconds(server)]
    calls = fill_queue(server, length)
    times.append(processor_seconds(server))

    for call in random.Random(1).sample(calls, len(calls)):
        call.close()
    server.await_metric("vllm:num_requests_waiting", 0)
    times.append(processor_seconds(server))

    calls = fill_queue(server, length)
    times.append(processor_seconds(server))
    holder.close()
    assert {call.reply().status for call in calls} == {200}
    times.append(processor_seconds(server))
    arrive, leave, _, serve = (1000 * (b - a) for a, b in zip(times, times[1:], strict=False))
    print(f"{length} prompts: {arrive:.0f} ms to arrive, {leave:.0f} to leave, {serve:.0f} to run")


def measure_refusals(server: Server) -> None:
    for limit, body, headers in (
        ("request size", b" " * (17 << 20), {}),
        ("nesting", b'{"prompt": ' + b"[" * 60_000, {}),
        ("values", b'{"prompt": [' + b"1," * 8_000_000 + b"1]}", {}),
        ("headers", b"{}", {"Filler": "x" * 40_000}),
    ):
        before = processor_seconds(server)
        status = server.call(COMPLETIONS, body, **headers).status
        print(f"beyond {limit}: {status} in {1000 * (processor_seconds(server) - before):.1f} ms")


def main(program: str, tokenizer: str, *flags: str) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as folder:
        with start(program, Path(folder), {}, f"--tokenizer={tokenizer}", *flags) as server:
            measure_prompts(server)
            measure_refusals(server)
        config = {"vocab_size": 64, "max_position_embeddings": 1 << 17}
        limits = [f"--max-num-seqs={SLOTS}", f"--max-queued-requests={QUEUE_LENGTHS[-1]}"]
        for length in QUEUE_LENGTHS:
            with start(program, Path(folder), config, *limits) as server:
                measure_queue(server, length)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
