"""`make dist` takes every file of the project, whichever plugins this build has."""

import subprocess
import sys
import unittest

from program import BUILD_DIR, SOURCE_DIR, ProgramTest

SKIPPED = 77
CHECKOUT_ONLY = {".ci/run", ".gitignore"}


class Tarball(ProgramTest):
    def test_every_file_that_git_has_is_distributed(self) -> None:
        unpacked = self.folder / "tenon"
        environment = {k: v for k, v in self.environment.items() if not k.startswith("MAKE")}
        command = ["make", "-s", "-C", BUILD_DIR, "distdir", f"distdir={unpacked}"]
        subprocess.run(command, env=environment, check=True)
        listing = subprocess.check_output(["git", "ls-files", "-z"], cwd=SOURCE_DIR, text=True)
        tracked = set(listing.split("\0")[:-1]) - CHECKOUT_ONLY
        self.assertIn("plugins/cuda/probe.c", tracked)
        missing = sorted(name for name in tracked if not (unpacked / name).exists())
        self.assertFalse(missing, "name these in a local.mk, as sources or in EXTRA_DIST")


if __name__ == "__main__":
    if not (SOURCE_DIR / ".git").exists():
        print("This needs a git checkout.")
        sys.exit(SKIPPED)
    unittest.main()
