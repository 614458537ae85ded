"""What is said of an NVIDIA driver that is too old, with a mock in the place of libcuda."""

import re
import sys
import unittest

from program import BUILD_DIR, ProgramTest

SKIPPED = 77
MOCK = BUILD_DIR / "tests/backend/.libs/old_libcuda.so"
FIRST_DRIVERS = {12: 525, 13: 580}  # from NVIDIA's table of compatibility


class OldDriver(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.write("driver/libcuda.so.1", MOCK.read_bytes())
        self.environment["LD_LIBRARY_PATH"] = str(self.folder / "driver")
        built = re.search(r"this plugin for CUDA (\d+)\.(\d+)", self.problem(11, 8))
        self.major, self.minor = int(built[1]), int(built[2])

    def problem(self, major: int, minor: int, **variables: str) -> str:
        """Status 1 shows that the CPU was not taken instead."""
        version = str(1000 * major + 10 * minor)
        report = self.probe(status=1, OLD_DRIVER_VERSION=version, **variables)
        (gpu,) = (device for device in report["devices"] if device["name"] == "Mock H100")
        self.assertIn(gpu["problem"], report["error"])
        return gpu["problem"]

    def test_an_older_major_version_is_named_with_the_driver_to_install(self) -> None:
        for major in range(11, self.major):
            problem = self.problem(major, 4)
            self.assert_mentions(problem, "driver is too old", f"is for CUDA {major}.4")
            self.assertIn(f"install driver {FIRST_DRIVERS[self.major]} or later", problem)
            self.assertEqual(f"build Tenon with CUDA {major}" in problem, major >= 12)

    def test_an_older_minor_version_will_do_except_for_ptx(self) -> None:
        self.assertRegex(self.problem(self.major, 0), r"libcuda.so.1 is too old to have cu\w+")
        if self.minor > 0:
            problem = self.problem(self.major, 0, OLD_DRIVER_HAS_BLACKWELL="1")
            self.assertIn(f"install a driver for CUDA {self.major}.{self.minor} or later", problem)


if __name__ == "__main__":
    if not (BUILD_DIR / ".libs/cuda-sm80.so").exists():
        print("configured without CUDA")
        sys.exit(SKIPPED)
    unittest.main()
