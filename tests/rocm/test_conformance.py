"""The conformance suite on the plugin's own host code and kernel source."""

import json
import sys
from typing import Any

from program import SOURCE_DIR
from rocm_case import PLUGIN, StandInTest, main

sys.path.append(str(SOURCE_DIR / "tests/conform"))
from claims import check_claims  # noqa: E402

DTYPES = {"float16", "bfloat16"}
CACHE_DTYPES = DTYPES | {"fp8_e4m3fnuz", "fp8_e5m2fnuz"}


class Conformance(StandInTest):
    def conform(self, *words: str, **variables: str) -> dict[str, Any]:
        result = self.tenon("conform", "--backend", PLUGIN, "--json", *words, **variables)
        self.assertNotIn("stand-in HIP", result.stderr)
        return json.loads(result.stdout)

    def test_every_case_and_claim(self) -> None:
        check_claims(self, self.conform("--quick"), DTYPES, CACHE_DTYPES, ["far_blocks"])

    def test_the_grids_of_a_whole_mi300x(self) -> None:
        words = ["--quick", "--cases", "attention.long_decode,graph.routed", "--head-size", "128"]
        words += ["--dtype", "bfloat16", "--kv-cache-dtype", "fp8_e4m3fnuz"]
        self.assertEqual(self.conform(*words, STAND_IN_COMPUTE_UNITS="304")["passed"], 2)

    def test_experts_with_enough_rows_for_the_wide_kernel(self) -> None:
        report = self.conform("--cases", "routed.integer", "--dtype", "float16")
        self.assertEqual(report["passed"], 1)

    def test_fp8_inputs_where_one_step_alone_has_a_lucky_reference(self) -> None:
        for seed in ("38", "47"):
            words = ["--quick", "--cases", "graph.fp8", "--head-size", "64", "--seed", seed]
            self.assertEqual(self.conform(*words)["passed"], 1)

    def test_blocks_beyond_4_gib(self) -> None:
        words = ["--dtype", "float16", "--kv-cache-dtype", "fp8_e5m2fnuz", "--head-size", "64"]
        self.assertEqual(self.conform("--cases", "far_blocks", *words)["passed"], 2)


if __name__ == "__main__":
    main()
