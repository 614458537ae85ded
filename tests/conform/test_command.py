"""tenon conform and tenon bench kernels, on the cpu plugin."""

import json
import os
import unittest
from pathlib import Path
from typing import Any

from claims import check_claims
from program import BUILD_DIR, ProgramTest

WIDE = {"float32", "float16", "bfloat16"}
FP8 = {"fp8_e4m3fn", "fp8_e5m2", "fp8_e4m3fnuz", "fp8_e5m2fnuz"}
CPU = ["--backend", "cpu"]
IS_SANITIZED = "-fsanitize" in os.environ["TEST_CC"]
SMALL = ["--rotation-bytes", "1M", "--json"]


class Conform(ProgramTest):
    def report(self, *words: str) -> dict[str, Any]:
        return json.loads(self.tenon("conform", *CPU, "--json", *words).stdout)

    @unittest.skipUnless(IS_SANITIZED, "the whole suite runs instead")
    def test_cpu_passes_every_case_in_small_shapes(self) -> None:
        words = ["--quick", "--head-size", "96", "--dtype", "bfloat16"]
        self.assertGreater(self.report(*words)["passed"], 50)

    @unittest.skipIf(IS_SANITIZED, "it takes minutes under the sanitizers")
    def test_cpu_passes_all_that_it_should_claim(self) -> None:
        check_claims(self, self.report(), WIDE, WIDE | FP8, ["graph", "cache.far", "attention.far"])

    def test_the_portable_kernels_pass(self) -> None:
        words = ["--quick", "--head-size", "80", "--plugin-option", "cpu.kernels=portable"]
        self.assertGreater(self.report(*words)["passed"], 50)

    def test_named_vector_kernels_pass_or_are_refused_as_linux_lists_the_processor(self) -> None:
        flags = set(Path("/proc/cpuinfo").read_text().split())
        needs = {
            "avx2": {"avx2", "fma", "f16c"},
            "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
        }
        for name, needed in needs.items():
            words = ["conform", *CPU, "--json", "--quick", "--head-size", "80", "--dtype=float16"]
            words += ["--plugin-option", f"cpu.kernels={name}"]
            least = 50
            if name == "avx512":  # where it runs, the other tests take it by default
                words, least = [*words, "--cases", "attention.mixed"], 0
            if needed <= flags:
                result = self.tenon(*words)
                self.assertIn(f"{name} kernels on", result.stderr)
                self.assertGreater(json.loads(result.stdout)["passed"], least)
            else:
                self.assertIn("this processor lacks", self.tenon(*words, status=2).stderr)

    def test_filters_repeat_one_result_exactly(self) -> None:
        def spent(*words: str) -> list[float]:
            results = self.report("--cases", "attention.mixed", "--dtype", "float32", *words)
            wanted = {"kv_cache_dtype": "float32", "head_size": 96}.items()
            return [r["tolerance_spent"] for r in results["results"] if wanted <= r.items()]

        alone = ["--kv-cache-dtype", "float32", "--head-size", "96"]
        self.assertEqual(len(spent(*alone)), 1)
        self.assertEqual(spent(*alone), spent())
        self.assertNotEqual(spent(*alone), spent(*alone, "--seed", "1"))

    def test_a_whole_name_selects_no_case_that_contains_it(self) -> None:
        for part, wanted in [("weights.fp8", 1), ("weights.fp", 3)]:
            results = self.report("--quick", "--cases", part)["results"]
            self.assertEqual(len({each["case"] for each in results} - {"*"}), wanted)

    def test_skips_are_listed_with_their_reason(self) -> None:
        result = self.tenon("conform", "cpu", "--cases", "graph.plain,device.memory")
        self.assert_mentions(
            result.stdout, "skip graph.plain: the plugin has no graphs", "1 passed"
        )

    def test_a_skip_gives_the_reason_for_what_was_skipped(self) -> None:
        fake = ["--backend", BUILD_DIR / "tests/backend/.libs/fake.so", "--cases", "weights.fp8"]
        for dtype in WIDE:
            words = ["conform", *fake, "--json", "--plugin-option", f"fake.native={dtype}"]
            reasons = {
                each["dtype"] or f"cache {each['kv_cache_dtype']}": each["detail"]
                for each in json.loads(self.tenon(*words, status=1).stdout)["results"]
            }
            wanted = {other: "no such model type" for other in WIDE - {dtype}}
            wanted |= {f"cache {other}": "no such cache type" for other in (WIDE | FP8) - {dtype}}
            self.assertEqual(reasons, wanted | {"cache None": "an unusual model"})

    def test_it_fails_if_nothing_ran(self) -> None:
        for words in (["--cases", "graph"], ["--head-size", "72"]):
            with self.subTest(words):
                result = self.tenon("conform", *CPU, *words, status=1)
                self.assert_mentions(result.stderr, "no case ran")

    def test_a_mistyped_part_is_refused_before_any_case(self) -> None:
        result = self.tenon("conform", *CPU, "--cases", "device.memory,atention", status=2)
        self.assert_mentions(result.stderr, '"atention"')
        self.assert_mentions(result.stdout, "0 passed")


class BenchKernels(ProgramTest):
    def rows(self, *words: str) -> dict[str, dict[str, Any]]:
        lines = self.tenon("bench", "kernels", *CPU, *SMALL, *words).stdout.splitlines()
        return {row["name"]: row for row in map(json.loads, lines)}

    def test_attention_runs_in_each_cache_type_and_counts_its_bytes(self) -> None:
        rows = self.rows("--context-len", "100", "--batch-size", "3")
        self.assertEqual({name.split("/")[1] for name in rows}, FP8 | {"bfloat16"})
        row = rows["decode/fp8_e5m2/3x100/32q8kv128"]
        moved = row["terabytes_per_second"] * row["microseconds"] * 1e6
        self.assertAlmostEqual(moved, 3 * 100 * 2 * 8 * 128 + 2 * 3 * 32 * 128 * 2, delta=1)

    def test_products_run_in_each_format_and_count_their_arithmetic(self) -> None:
        rows = self.rows("--rows", "5", "--weight-rows", "300", "--weight-columns", "512")
        formats = {name.split("/")[1] for name in rows}
        self.assertEqual(formats, {"bfloat16", "fp8_tensor", "fp8_row", "fp8_block", "int4"})
        for row in rows.values():
            flops = row["teraflops"] * row["microseconds"] * 1e6
            self.assertAlmostEqual(flops, 2 * 5 * 300 * 512, delta=1)

    def test_cases_choose_among_the_usual_rows(self) -> None:
        names = ["decode/bfloat16/1x1024/32q8kv128", "linear/int4/o/1_rows"]
        self.assertEqual(list(self.rows("--cases", ",".join(names))), names)

    def test_a_mistyped_part_fails_the_run(self) -> None:
        words = ["bench", "kernels", *CPU, *SMALL, "--cases", "linear/int4/o/1_rows, decoed"]
        self.assert_mentions(self.tenon(*words, status=1).stderr, '"decoed"')

    def test_a_plugin_with_graphs_is_timed_through_one(self) -> None:
        plugin = ["--backend", BUILD_DIR / "tests/engine/.libs/lagging.so"]
        shape = ["--rows", "64", "--weight-rows", "2048", "--weight-columns", "2048"]
        one_thread = ["--plugin-option", "lagging.threads=1"]
        result = self.tenon(
            "bench", "kernels", *plugin, *one_thread, *SMALL, *shape, "--cases", "bfloat16"
        )
        self.assertTrue(json.loads(result.stdout)["graph"])

    def test_bad_shapes_are_refused(self) -> None:
        for words, cause in [
            (["--batch-size", "2"], "--context-len"),
            (["--context-len", "8", "--query-len", "9"], "exceeds"),
            (["--context-len", "8", "--kv-heads", "5"], "no multiple"),
            (["--weight-rows", "8"], "--weight-columns"),
        ]:
            with self.subTest(words):
                result = self.tenon("bench", "kernels", *CPU, *words, status=2)
                self.assert_mentions(result.stderr, cause)
        result = self.tenon("bench", "kernels", *CPU, "--cases", "nonesuch", status=1)
        self.assert_mentions(result.stderr, "nothing was timed")
        odd = ["--context-len", "8", "--head-size", "7"]
        result = self.tenon("bench", "kernels", *CPU, *odd, status=1)
        self.assert_mentions(result.stderr, "even head size")


if __name__ == "__main__":
    unittest.main()
