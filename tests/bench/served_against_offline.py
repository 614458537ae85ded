#!/usr/bin/env python3
"""Compares `tenon serve` with `tenon bench throughput` on the same prompts and settings.

    tests/bench/served_against_offline.py build/tenon tests/bench/models/llama-3.1-8b

The model needs only config.json. Flags that this script does not know go to both engines, such as
--kv-cache-dtype fp8. Each side starts a fresh engine, so both pay for capturing their graphs.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path
from typing import Any

Report = dict[str, Any]


def read_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("program")
    parser.add_argument("model", type=Path)
    parser.add_argument("--streams", type=int, default=256, help="requests at once")
    parser.add_argument("--waves", type=int, default=2, help="requests for each stream")
    parser.add_argument("--input-len", type=int, default=256)
    parser.add_argument("--output-len", type=int, default=256)
    parser.add_argument("--only", choices=["offline", "served"])
    return parser.parse_known_args()


def report_of(command: list[str]) -> Report:
    done = subprocess.run([*command, "--json"], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def await_address(server: subprocess.Popen[str]) -> str:
    log = ""
    for line in server.stderr:
        log += line
        if "notice: serving " in line:
            return re.search(r"listening on (\S+)", log)[1]
    sys.exit(log)


def metric(page: str, name: str) -> int:
    return int(re.search(rf"^{name}{{.*}} (\d+)$", page, re.MULTILINE)[1])


def process_status(pid: int, key: str) -> float:
    """In MB."""
    found = re.search(rf"{key}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else float("nan")


def main_thread_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/task/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run_offline(program: str, engine: list[str], load: list[str]) -> float:
    report = report_of([program, "bench", "throughput", *engine, *load])
    print(
        f"offline  {report['output_tokens_per_second']:9.1f} output tokens/s"
        f" in {report['elapsed_time']:.2f} s, {report['steps']} steps,"
        f" {report['graph_replays']} replayed; {report['backend']} on {report['device']},"
        f" cache in {report['kv_cache_dtype']}",
        flush=True,
    )
    return report["output_tokens_per_second"]


def run_served(program: str, engine: list[str], load: list[str]) -> float:
    command = [program, "serve", *engine, "--port", "0", "--log-level", "notice"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = await_address(server)
            memory_before = process_status(server.pid, "VmRSS")
            report = report_of([program, "bench", "serve", "--base-url", address, *load])
            memory_added = process_status(server.pid, "VmRSS") - memory_before
            http_share = main_thread_seconds(server.pid) / report["duration"]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            page = direct.open(f"{address}/metrics").read().decode()
        finally:
            server.terminate()
    print(
        f"served   {report['output_throughput']:9.1f} output tokens/s"
        f" in {report['duration']:.2f} s, {metric(page, 'tenon_steps_total')} steps,"
        f" {metric(page, 'tenon_graph_replays_total')} replayed;"
        f" {report['max_concurrent_requests']} streams at once\n"
        f"         medians: {report['median_ttft_ms']:.1f} ms to the first token,"
        f" {report.get('median_itl_ms', 0):.2f} ms between tokens\n"
        f"         HTTP thread {http_share:.0%} and client {report['client_cpu_share']:.0%}"
        f" of a core; the server grew by {memory_added:.0f} MB"
    )
    return report["output_throughput"]


def main() -> None:
    args, further_flags = read_arguments()
    vocab_size = json.loads((args.model / "config.json").read_text())["vocab_size"]
    engine = [str(args.model), "--load-format", "dummy", "--generation-config", "vllm"]
    engine += ["--max-num-seqs", str(args.streams), *further_flags]
    load = ["--input-len", str(args.input_len), "--output-len", str(args.output_len)]
    load += ["--num-prompts", str(args.streams * args.waves)]
    client = ["--vocab-size", str(vocab_size), "--max-concurrency", str(args.streams)]

    offline = run_offline(args.program, engine, load) if args.only != "served" else None
    served = run_served(args.program, engine, load + client) if args.only != "offline" else None
    if offline and served:
        print(f"served is {served / offline:.1%} of offline")


if __name__ == "__main__":
    main()
