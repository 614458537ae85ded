"""The suite on each of the three CUDA code paths that this machine's GPU can run."""

import json
import sys
import unittest

from claims import check_claims
from program import ProgramTest

SKIPPED = 77
DTYPES = {"float16", "bfloat16"}
CACHE_DTYPES = DTYPES | {"fp8_e4m3fn", "fp8_e5m2"}


class Cuda(ProgramTest):
    def check(self, plugin: str, capability: str, *words: str) -> None:
        devices = self.probe("--allow-cpu-fallback")["devices"]
        present = [
            float(d["architecture"])
            for d in devices
            if d["device"].startswith("cuda:") and not d["problem"]
        ]
        newest = float(capability) if plugin == "cuda-sm90" else float("inf")
        if not any(float(capability) <= gpu <= newest for gpu in present):
            self.skipTest(f"no GPU runs {plugin} as {capability}")
        report = json.loads(self.tenon("conform", "--backend", plugin, "--json", *words).stdout)
        check_claims(self, report, DTYPES, CACHE_DTYPES, ["ranks."])  # NCCL is optional

    def test_sm90(self) -> None:
        self.check("cuda-sm90", "9.0")

    def test_sm80_as_8_0(self) -> None:
        self.check("cuda-sm80", "8.0", "--plugin-option", "cuda-sm80.max_capability=8.0")

    def test_sm80_as_8_9(self) -> None:
        self.check("cuda-sm80", "8.9", "--plugin-option", "cuda-sm80.max_capability=8.9")


if __name__ == "__main__":
    result = unittest.main(exit=False, verbosity=2).result
    if not result.wasSuccessful():
        sys.exit(1)
    sys.exit(SKIPPED if len(result.skipped) == result.testsRun else 0)
