"""gfx942's row of the selection table, and what the probe says of the devices that it finds."""

import ctypes.util
import sys

from program import BUILD_DIR, SOURCE_DIR
from rocm_case import PLUGIN, StandInTest, main

sys.path.append(str(SOURCE_DIR / "tests/backend"))
from selection import FNUZ_TYPES, SelectionTest  # noqa: E402

OWN_TYPES = {"fp8": "fp8_e4m3fnuz", "fp8_e4m3": "fp8_e4m3fnuz", "fp8_e5m2": "fp8_e5m2fnuz"}


class Assumed(SelectionTest):
    def test_gfx942_has_native_fnuz(self) -> None:
        self.check_row("rocm:gfx942", PLUGIN, "native", OWN_TYPES | FNUZ_TYPES)

    def test_nvidias_exact_type_is_refused_with_the_remedy(self) -> None:
        error = self.plan("rocm:gfx942", "fp8_e4m3fn", status=1)["error"]
        self.assertRegex(error, rf"{PLUGIN} on rocm:0: its FP8 is FNUZ; set kv_cache_dtype")

    def test_other_architectures_are_refused(self) -> None:
        for architecture in ["gfx90a", "gfx950", "gfx1100"]:
            error = self.plan(f"rocm:{architecture}", "auto", status=1)["error"]
            self.assertRegex(error, rf"{PLUGIN} on rocm:0: [^;]*gfx942")

    def test_the_probe_says_that_it_is_unproven_and_what_would_prove_it(self) -> None:
        text = self.tenon("probe", "--assume-device", "rocm:gfx942").stdout
        self.assert_mentions(
            text, "has not yet run on AMD hardware", f"tenon conform --backend {PLUGIN}"
        )


class Probed(StandInTest):
    def test_a_device_is_known_by_its_gcn_arch_name(self) -> None:
        report = self.probe("--backend", PLUGIN)
        self.assertEqual((report["backend"], report["device"]), (PLUGIN, "rocm:0"))
        self.assertEqual([device["architecture"] for device in report["devices"]], ["gfx942"])
        error = self.probe("--backend", PLUGIN, status=1, STAND_IN_ARCHITECTURE="gfx90a")["error"]
        self.assertIn("gfx942 (MI300) only", error)

    def test_one_build_runs_on_rocm_6_and_on_rocm_7(self) -> None:
        installed = ctypes.util.find_library("amdhip64")
        for major, other in [(6, 7), (7, 6)]:
            with self.subTest(major):
                if installed == f"libamdhip64.so.{other}":
                    self.skipTest(f"the real {installed} could be found first")
                runtime = (BUILD_DIR / "stand_in/libamdhip64.so").read_bytes()
                folder = self.write(f"rocm-{major}/libamdhip64.so.{major}", runtime).parent
                report = self.probe("--backend", PLUGIN, LD_LIBRARY_PATH=str(folder))
                self.assertEqual(report["devices"][0]["name"], "Stand-in for an MI300X")

    def test_an_old_runtime_is_named(self) -> None:
        error = self.probe("--backend", PLUGIN, status=1, STAND_IN_VERSION="50731921")["error"]
        self.assertIn("version 5.7; install ROCm 6", error)

    def test_a_runtime_without_a_gpu_is_named(self) -> None:
        error = self.probe("--backend", PLUGIN, status=1, STAND_IN_GPUS="0")["error"]
        self.assertIn("/dev/kfd", error)


if __name__ == "__main__":
    main()
