"""Compares Tenon with the `tokenizers` library on real models, and at length on the small ones.

Needs what record.py needs, and the network.
Usage: python tests/text/compare.py build/tests/text/test_recorded [ORG/NAME...]
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import library_cases, write_cases
from huggingface_hub import snapshot_download
from record import record
from tokenizers import Tokenizer

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
FILES = ["tokenizer.json", "tokenizer_config.json", "vocab.json", "merges.txt"]
RANDOM_TEXTS = 5000


def main(program: str, *models: str) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        record(root, RANDOM_TEXTS)
        for model in models or MODELS:
            folder = root / model.replace("/", "--")
            shutil.copytree(snapshot_download(model, allow_patterns=FILES), folder)
            tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            write_cases(folder, library_cases(tokenizer, RANDOM_TEXTS))
        if not models:
            older = root / "gpt2-without-tokenizer-json"
            shutil.copytree(root / "openai-community--gpt2", older)
            (older / "tokenizer.json").unlink()
        return subprocess.run([program, root], check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
