#!/usr/bin/env python3
"""Fuzzes one parser with libFuzzer. Run it in a build folder: see docs/building.md."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("", "model")]

from seeds import SEEDS, SOURCE_DIR, write_seeds

# Where a target's parser is, whose string literals make its dictionary.
PARSERS = {
    "safetensors": ["checkpoint/tensor.c", "checkpoint/quantization*.c", "checkpoint/format*.c"],
    "torch": ["checkpoint/torch_file.c"],
    "model_config": ["checkpoint/*config.c", "checkpoint/[aq]*.c", "checkpoint/rope.c"],
    "scales": ["checkpoint/kv_scales*.c"],
    "tokenizer": ["text/*.c"],
    "template": ["text/jinja/*.c"],
    "request": ["server/*.c", "text/grammar/*.c"],
    "schema": ["text/grammar/*.c"],
    "ini": ["config/*.c"],
}


def write_dictionary(target: str, path: Path) -> None:
    sources = (file for pattern in PARSERS[target] for file in SOURCE_DIR.glob(f"core/{pattern}"))
    words = {
        word for file in sources for word in re.findall(r'"[\w$<>|/.:-]{1,40}"', file.read_text())
    }
    path.write_text("".join(f"{word}\n" for word in sorted(words) if not word.endswith('.h"')))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=SEEDS)
    parser.add_argument(
        "options", nargs=argparse.REMAINDER, help="libFuzzer's, which win over ours"
    )
    arguments = parser.parse_args()

    subprocess.run(["make", "tests/fuzz/fuzz", "cpu.la"], check=True)
    work = Path("fuzz", arguments.target)
    write_seeds(arguments.target, work / "corpus")
    write_dictionary(arguments.target, work / "words")
    options = [
        f"--target={arguments.target}",
        f"-dict={work}/words",
        f"-artifact_prefix={work}/",
        "-max_total_time=600",
        "-timeout=20",
        "-print_final_stats=1",
    ]
    os.environ |= {
        "TEST_SOURCE_DIR": str(SOURCE_DIR),
        "TENON_PLUGIN_PATH": str(Path(".libs").resolve()),
    }
    os.execv("tests/fuzz/fuzz", ["tests/fuzz/fuzz", *options, *arguments.options, work / "corpus"])


if __name__ == "__main__":
    main()
