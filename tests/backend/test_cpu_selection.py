"""The rows of the selection table that end on the CPU, or nowhere."""

import unittest

from selection import FN_TYPES, FNUZ_TYPES, SelectionTest


class Cpu(SelectionTest):
    def test_no_gpu_runs_on_the_cpu_in_all_four_types(self) -> None:
        self.check_row("cpu", "cpu", "emulated", FN_TYPES | FNUZ_TYPES)

    def test_a_gpu_that_no_plugin_drives_does_not_drop_to_the_cpu(self) -> None:
        self.assertIn("--allow-cpu-fallback", self.plan("rocm:gfx906", "auto", status=1)["error"])
        report = self.plan("rocm:gfx906", "auto", "--allow-cpu-fallback")
        self.assertEqual(report["backend"], "cpu")
        self.assertIn("warning: ", report["log"])


if __name__ == "__main__":
    unittest.main()
