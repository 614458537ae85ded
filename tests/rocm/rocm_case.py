"""Runs the tenon program with the stand-in in the place of the HIP runtime."""

import sys
import unittest
from typing import NoReturn

from program import BUILD_DIR, ProgramTest

PLUGIN = "rocm-gfx942"
SKIPPED = 77

# So few compute units that a decode lane holds several sequences.
STAND_IN = {"LD_LIBRARY_PATH": str(BUILD_DIR / "stand_in"), "STAND_IN_COMPUTE_UNITS": "4"}


class StandInTest(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment |= STAND_IN


def main() -> NoReturn:
    if not (BUILD_DIR / f".libs/{PLUGIN}.so").exists():
        print("configured without ROCm")
        sys.exit(SKIPPED)
    sys.exit(not unittest.main(exit=False, verbosity=2).result.wasSuccessful())
