"""From the start of the program to its first token, on a checkpoint in the page cache."""

import json
import math
import select
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import NormalDist

from seeded_model import seeded_tensor

from .models import Model
from .row import Figure, Json, NotMeasured, Row
from .setup import Setup
from .watch import anonymous_bytes

SHARDS = 8
BLOCK_ELEMENTS = 1_000_003  # a prime, so that no two rows of a matrix are alike
BFLOAT16_ONE = b"\x80\x3f"
POLL_SECONDS = 0.02


def write_shard(model: Model, block: memoryview, path: Path, names: list[str]) -> None:
    header, start = {}, 0
    for name in names:
        end = start + 2 * math.prod(model.shapes[name])
        header[name] = {"dtype": "BF16", "shape": model.shapes[name], "data_offsets": [start, end]}
        start = end
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for name in names:
            count = math.prod(model.shapes[name])
            source = block if len(model.shapes[name]) == 2 else BFLOAT16_ONE * count
            for left in range(2 * count, 0, -len(source)):
                file.write(source[:left])


def write_checkpoint(model: Model, folder: Path) -> None:
    """Every matrix repeats one random block, so writing is as fast as copying memory."""
    block = memoryview(seeded_tensor("block", (BLOCK_ELEMENTS,), NormalDist(0, 0.02), "BF16").data)
    shards = {
        folder / f"model-{shard + 1:05}-of-{SHARDS:05}.safetensors": [*model.shapes][shard::SHARDS]
        for shard in range(SHARDS)
    }
    with ThreadPoolExecutor(SHARDS) as writers:
        list(writers.map(partial(write_shard, model, block), shards, shards.values()))
    index = {"weight_map": {name: path.name for path, names in shards.items() for name in names}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    (folder / "config.json").write_text(json.dumps(model.config))


def first_token(setup: Setup, folder: Path) -> Json:
    prompt = ["--prompt-ids", ",".join(map(str, range(1, 33))), "--max-tokens", 1, "--ignore-eos"]
    command = setup.tenon.command("generate", folder, *prompt, *setup.tenon.engine_flags)
    started_at, peak = time.monotonic(), 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while not select.select([process.stdout], [], [], POLL_SECONDS)[0]:
            peak = max(peak, anonymous_bytes(process.pid))
            if time.monotonic() - started_at > setup.tenon.timeout:
                process.kill()
        seconds, output = time.monotonic() - started_at, process.stdout.read()
    if process.returncode != 0 or len(json.loads(output)["token_ids"]) != 1:
        raise NotMeasured(f"generate gave no token, with status {process.returncode}")
    return {"s": seconds, "GB": peak / 1e9}


def startup(setup: Setup) -> Iterator[Row]:
    def run() -> Json:
        try:
            with tempfile.TemporaryDirectory(dir=setup.scratch) as folder:
                write_checkpoint(setup.model("llama-3.1-8b"), Path(folder))
                return first_token(setup, Path(folder))
        except OSError as failure:
            raise NotMeasured(f"{failure}; --scratch names another folder") from None

    def ours(unit: str) -> Figure:
        return Figure(setup.tenon.memory.once("startup", run)[unit])

    for what, budget, unit in (("wall time", 8, "s"), ("anonymous host memory", 1, "GB")):
        family = f"Start to first token, {what} against {budget} {unit}"
        yield Row(family, "8B in BF16", 1, unit, partial(ours, unit), partial(Figure, budget))
