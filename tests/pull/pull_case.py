"""What the tests of tenon pull share: a hub on loopback, and a home that starts empty."""

import os
import random
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from mock_hub import NAME, MockHub

PROGRAM = os.environ["TEST_PROGRAM"]
BUILD_DIR = Path(os.environ["TEST_BUILD_DIR"])
WEIGHTS = random.Random(0).randbytes(300_000)
NEEDED = {
    "config.json": b"{}",
    "tokenizer.json": b"[]",
    "tokenizer_config.json": b"",
    "model.safetensors": WEIGHTS,
}
UNNEEDED = dict.fromkeys(
    [
        "README.md",
        "pytorch_model.bin",
        "consolidated.safetensors",
        "vocab.json",
        "onnx/config.json",
    ],
    b"x",
)


def files_in(folder: Path) -> dict[str, bytes]:
    found = (path for path in folder.rglob("*") if not path.is_dir())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


class PullCase(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.home = Path(scratch.name)
        self.cache = self.home / ".cache/huggingface/hub"
        self.repository = self.cache / "models--org--model"
        self.hub = MockHub(NEEDED | UNNEEDED)
        self.addCleanup(self.hub.stop)

    def start(self, *arguments: str, command: str = "pull", **variables: str) -> subprocess.Popen:
        """Home is also the working directory, and the place for temporary files."""
        environment = dict.fromkeys(["HOME", "TMPDIR", "TENON_CONFIG_DIR"], str(self.home))
        return subprocess.Popen(
            [PROGRAM, command, *(arguments or [NAME])],
            env=environment | {"HF_ENDPOINT": self.hub.url()} | variables,
            cwd=self.home,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process: subprocess.Popen, expected: dict[str, bytes] = NEEDED) -> Path:
        output, self.log = process.communicate(timeout=60)
        self.assertEqual(process.returncode, 0, self.log)
        folder = Path(output.strip())
        self.assertEqual(files_in(folder), expected)
        self.assertEqual(list(folder.parents[1].rglob("*.incomplete")), [])
        return folder

    def assert_fails(self, process: subprocess.Popen, words: str, status: int = 1) -> None:
        output, log = process.communicate(timeout=60)
        self.assertEqual((process.returncode, output), (status, ""), log)
        self.assertIn(words, log)

    def weight_offsets(self) -> list[int]:
        return [start for name, start in self.hub.downloads if name == "model.safetensors"]


def main() -> None:
    if "#define HAVE_PULL" not in (BUILD_DIR / "config.h").read_text():
        print("skipped: this build has no libcurl")
        sys.exit(77)
    unittest.main(verbosity=2)
