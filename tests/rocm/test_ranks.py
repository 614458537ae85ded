"""The GPU plugins' shared collectives, on several devices of the stand-in and its RCCL."""

import json

from program import BUILD_DIR
from rocm_case import PLUGIN, StandInTest, main

TYPES = ["--dtype", "bfloat16", "--kv-cache-dtype", "fp8_e4m3fnuz", "--head-size", "64"]


class Ranks(StandInTest):
    def test_conformance_on_three_of_four_devices(self) -> None:
        words = ["--cases", "ranks.graph,ranks.in_flight,ranks.gpt2", "--device", "rocm:1"]
        words += ["--tensor-parallel-size", "3", "--quick", "--json", *TYPES]
        result = self.tenon("conform", "--backend", PLUGIN, *words, STAND_IN_GPUS="4")
        self.assertNotIn("stand-in HIP", result.stderr)
        self.assertEqual(json.loads(result.stdout)["passed"], 3)

    def test_too_few_devices(self) -> None:
        words = ["--backend", PLUGIN, "--tensor-parallel-size", "2"]
        self.assertEqual(self.probe(*words, STAND_IN_GPUS="2")["device"], "rocm:0")
        for pin, gpus in (("auto", "1"), ("rocm:1", "2")):
            log = self.probe(*words, "--device", pin, status=1, STAND_IN_GPUS=gpus)["log"]
            self.assert_mentions(log, "tensor_parallel_size is 2", "has 1 of its architecture")

    def test_only_several_ranks_need_the_library(self) -> None:
        for library in (BUILD_DIR / "stand_in").glob("libamdhip64.so*"):
            (self.folder / library.name).symlink_to(library)
        variables = {"LD_LIBRARY_PATH": str(self.folder), "STAND_IN_GPUS": "2"}
        words = ["conform", "--backend", PLUGIN, "--cases", "embed.rows,ranks.chain", *TYPES]
        self.assertIn("librccl.so.1", self.tenon(*words, **variables).stdout)
        result = self.tenon(*words, "--tensor-parallel-size", "2", status=1, **variables)
        self.assert_mentions(result.stdout, "librccl.so.1", "LD_LIBRARY_PATH")


if __name__ == "__main__":
    main()
