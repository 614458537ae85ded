"""Tests that write one model folder, and run the program on it."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path
from typing import Any

from greedy_run import Run, generate
from seeded_model import Config, Tensor, write_model


class FolderCase(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name, "model")

    def replace_folder(self, config: Config, tensors: dict[str, Tensor], shards: int = 1) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        write_model(self.folder, config, tensors, shards)

    def generate(self, *flags: str) -> Run:
        program = os.environ["TEST_PROGRAM"]
        return generate(program, self.folder, [[1, 2, 3]], 8, "--backend", "cpu", *flags)

    def result(self, *flags: str) -> dict[str, Any]:
        run = self.generate(*flags)
        self.assertEqual(run.status, 0, run.log)
        return run.results[0]

    def assert_refused(self, *phrases: str, flags: tuple[str, ...] = (), status: int = 1) -> None:
        """A fault of the files names their folder, unless a module is already being loaded."""
        run = self.generate(*flags)
        self.assertEqual((run.status, run.results), (status, []), run.log)
        if status == 1 and "error: loading " not in run.log:
            self.assertIn(str(self.folder), run.log)
        for phrase in phrases:
            self.assertIn(phrase, run.log)
