"""Watches a running program from outside."""

import os
import re
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

EDGE_SECONDS = 1.5  # left out at both ends: a sample looks back, and the program takes time to exit


@contextmanager
def gpu_busy_samples() -> Iterator[Callable[[float], list[int]]]:
    """Gives a function for the samples of the last seconds: percent of the time in any kernel."""
    if not shutil.which("nvidia-smi"):
        yield lambda seconds: []
        return

    card = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    command = ["nvidia-smi", f"--id={card}", "--query-gpu=utilization.gpu"]
    command += ["--format=csv,noheader,nounits", "--loop-ms=200"]
    samples: list[tuple[float, int]] = []

    def collect() -> None:
        for line in sampler.stdout:
            if line.strip().isdigit():
                samples.append((time.monotonic(), int(line)))

    def last_seconds(seconds: float) -> list[int]:
        now = time.monotonic()
        return [busy for at, busy in samples if EDGE_SECONDS < now - at < seconds - EDGE_SECONDS]

    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sampler:
        collector = threading.Thread(target=collect)
        collector.start()
        try:
            yield last_seconds
        finally:
            sampler.kill()
            collector.join()


def anonymous_bytes(pid: int) -> int:
    """Resident memory that no file backs, or 0 if the process has ended."""
    for name, key in (("status", "RssAnon"), ("smaps", "Anonymous")):  # sandboxes lack the first
        try:
            text = Path(f"/proc/{pid}/{name}").read_text()
        except OSError:
            return 0
        if sizes := re.findall(rf"^{key}:\s+(\d+) kB", text, re.MULTILINE):
            return 1024 * sum(map(int, sizes))
    return 0
