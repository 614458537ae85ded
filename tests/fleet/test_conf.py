"""Loads every file in conf/: with Tenon, or with its own validator where that is installed."""

import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from program import BUILD_DIR, PROGRAM, SOURCE_DIR, ProgramTest

CONF = SOURCE_DIR / "conf"
MODEL = SOURCE_DIR / "tests/bench/models/llama-3.1-8b-fp8"
NODES = {
    "cuda:9.0": ("cuda-sm90", "fp8_e4m3fn"),
    "cuda:8.0": ("cuda-sm80", "fp8_e4m3fn"),
    "cuda:8.9": ("cuda-sm80", "fp8_e4m3fn"),
    "rocm:gfx942": ("rocm-gfx942", "fp8_e4m3fnuz"),
}


def number_after(name: str, pattern: str) -> int:
    (found,) = set(re.findall(pattern + r"(\d+)", (CONF / name).read_text()))
    return int(found)


class Conf(ProgramTest):
    def validate(self, program: str, *words: str | Path) -> str:
        path = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")
        if not path:
            self.skipTest(f"{program} is not installed")
        done = subprocess.run([path, *words], capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def test_no_file_is_without_a_test_here(self) -> None:
        for path in CONF.iterdir():
            if path.name != "local.mk":
                self.assertIn(f'"{path.name}"', Path(__file__).read_text())

    def test_the_ini_files_load_and_so_do_the_fleets_commented_keys(self) -> None:
        for name in ["tenon.ini", "fleet.ini"]:
            self.tenon("config", "--config", CONF / name)
        text = re.sub(r"(?m)^;(?=\S)", "", (CONF / "fleet.ini").read_text())
        shown = self.tenon("config", "--config", self.write("all.ini", text)).stdout
        self.assertIn(".scales.json", shown)

    def test_the_fleet_file_serves_each_kind_of_node_and_never_a_cpu(self) -> None:
        words = ["--config", CONF / "fleet.ini", "--model", MODEL, "--assume-device"]
        self.assertIsNone(self.probe(*words, "cpu", status=1)["backend"])
        for device, (plugin, cache) in NODES.items():
            with self.subTest(device):
                if not (BUILD_DIR / f".libs/{plugin}.so").exists():
                    self.skipTest(f"{plugin} is not built")
                report = self.probe(*words, device)
                self.assertEqual((report["backend"], report["kv_cache_dtype"]), (plugin, cache))
                self.assertEqual(report["model"]["max_model_len"], 32768)

    def test_the_files_agree_on_the_port_and_on_the_time_to_stop(self) -> None:
        port = number_after("fleet.ini", "port = ")
        self.assertEqual(number_after("haproxy.cfg", r"server \w+ \S+:"), port)
        self.assertEqual(number_after("kubernetes.yaml", "containerPort: "), port)
        self.assertEqual(number_after("Containerfile", "EXPOSE "), port)
        draining = number_after("fleet.ini", "shutdown_timeout = ")
        self.assertGreater(number_after("tenon.service", "TimeoutStopSec="), draining)
        grace = number_after("kubernetes.yaml", "terminationGracePeriodSeconds: ")
        self.assertGreater(grace, draining + number_after("kubernetes.yaml", 'sleep, "'))

    def test_the_image_is_built_with_the_packages_of_the_quick_start(self) -> None:
        script = (SOURCE_DIR / "quickstart.sh").read_text()
        packages = re.search(r"build_packages=\((.*?)\)", script, re.DOTALL)[1].split()
        self.assertLessEqual(set(packages), set((CONF / "Containerfile").read_text().split()))

    def test_systemd_has_no_complaint(self) -> None:
        unit = (CONF / "tenon.service").read_text().replace("=tenon serve", f"={PROGRAM} serve")
        path = self.write("tenon.service", unit)
        # An unknown key is only a warning.
        self.assertNotIn(path.name, self.validate("systemd-analyze", "verify", "--man=no", path))

    def test_haproxy_has_no_complaint(self) -> None:
        self.validate("haproxy", "-c", "-dW", "-f", CONF / "haproxy.cfg")

    def test_hadolint_has_no_complaint(self) -> None:
        self.validate("hadolint", CONF / "Containerfile")

    def test_the_manifests_keep_to_the_schemas_of_kubernetes(self) -> None:
        report = self.validate("kubernetes-validate", "--strict", CONF / "kubernetes.yaml")
        self.assertEqual(report.count(" passed for "), 4, report)


if __name__ == "__main__":
    unittest.main(verbosity=2)
