"""Runs each fuzz target on its seeds, and on every input that once broke it."""

import subprocess
import tempfile
import unittest
from pathlib import Path

from program import BUILD_DIR
from seeds import FINDINGS_DIR, SEEDS, write_seeds


class Replay(unittest.TestCase):
    def verdicts(self, target: str, paths: list[Path]) -> dict[str, str]:
        command = [BUILD_DIR / "tests/fuzz/replay", target, *paths]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        self.assertEqual(done.returncode, 0, done.stdout[-200:] + done.stderr)
        return dict(line.rsplit(": ", 1) for line in done.stdout.splitlines())

    def test_seeds_are_accepted(self) -> None:
        """A seed that is refused no longer leads the fuzzer into its parser."""
        for target in SEEDS:
            with self.subTest(target), tempfile.TemporaryDirectory() as folder:
                paths = write_seeds(target, Path(folder))
                self.assertEqual(self.verdicts(target, paths), {str(p): "accepted" for p in paths})

    def test_findings_end_as_their_names_say(self) -> None:
        """They are named TARGET/WHAT.accepted or TARGET/WHAT.refused."""
        for folder in FINDINGS_DIR.iterdir():
            with self.subTest(folder.name):
                paths = sorted(folder.iterdir())
                expected = {str(path): path.suffix[1:] for path in paths}
                self.assertEqual(self.verdicts(folder.name, paths), expected)


if __name__ == "__main__":
    unittest.main()
