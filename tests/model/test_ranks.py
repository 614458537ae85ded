"""Two and four ranks on the cpu plugin give what one gives, and what transformers gave."""

import json
import os
import unittest
from typing import Any

import format_cases as formats
from cases import ALL_MODELS, NEW_TOKENS, PROMPTS, RECORDED_PATH, Case
from folder_case import FolderCase
from greedy_run import Run, generate
from seeded_formats import PROJECTIONS, Model, Scheme

RECORDED = json.loads(RECORDED_PATH.read_text())
Results = list[dict[str, Any]]


def allowed_error(model: str) -> float:
    return RECORDED[str(Case(model))]["allowed_error"]


class Ranks(FolderCase):
    def use(self, model: Model) -> None:
        self.replace_folder(model.config, model.tensors())
        self.flags = ("--backend", "cpu", "--dtype", "float32", *model.flags)

    def run_on(self, ranks: int, *flags: str) -> Run:
        flags = (*self.flags, "--tensor-parallel-size", str(ranks), *flags)
        run = generate(os.environ["TEST_PROGRAM"], self.folder, PROMPTS, NEW_TOKENS, *flags)
        self.assertEqual(run.status, 0, run.log)
        self.assertEqual(f"{ranks} ranks share the model" in run.log, ranks > 1, run.log)
        return run

    def assert_alike(self, ours: Results, theirs: Results, tolerance: float) -> None:
        for our, their in zip(ours, theirs, strict=True):
            self.assertEqual(our["token_ids"], their["token_ids"])
            pairs = zip(our["logprobs"], their["logprobs"], strict=True)
            self.assertLessEqual(max(abs(a - b) for a, b in pairs), tolerance)

    def check_against_one_rank(self, tolerance: float, *flags: str) -> Results:
        whole = self.run_on(1, *flags).results
        for ranks in (2, 4):
            with self.subTest(ranks=ranks):
                self.assert_alike(self.run_on(ranks, *flags).results, whole, tolerance)
        return whole

    def test_every_family_and_format_matches_transformers(self) -> None:
        for name, model in ALL_MODELS.items():
            heads = model.config.get("num_attention_heads") or model.config["n_head"]
            recorded = [
                {
                    "token_ids": [int(next(iter(step))) for step in steps],
                    "logprobs": [next(iter(step.values())) for step in steps],
                }
                for steps in RECORDED[str(Case(name))]["steps"]
            ]
            self.use(model)
            for ranks in {2, 4} if heads == 4 else {heads}:
                with self.subTest(name, ranks=ranks):
                    self.assert_alike(self.run_on(ranks).results, recorded, allowed_error(name))

    def test_biases_are_added_once(self) -> None:
        self.use(Model(formats.LLAMA | {"attention_bias": True, "mlp_bias": True}))
        self.check_against_one_rank(2 * allowed_error("llama-biases-linear-rope"))

    def test_experts_whose_halves_would_cut_a_scale_group(self) -> None:
        config = formats.QWEN2_MOE | {"moe_intermediate_size": 1408, "num_experts": 4}
        cases: list[tuple[str, dict[str, Any], Scheme]] = [
            ("qwen3-moe-fp8-blocks-fused", formats.AUTO_FP8_BLOCKS, formats.BY_BLOCK),
            ("qwen2-moe-w4a16", formats.AUTO_GPTQ, formats.GPTQ),
        ]
        for similar, settings, scheme in cases:
            with self.subTest(scheme.layout):
                self.use(Model(config | {"quantization_config": settings}, {PROJECTIONS: scheme}))
                self.check_against_one_rank(2 * allowed_error(similar))

    def test_only_act_order_attention_is_said_to_stay_unquantized(self) -> None:
        for name, times in (("gptq-act-order", 1), ("gptq", 0)):
            self.use(ALL_MODELS[name])
            self.assertEqual(self.run_on(2).log.count("held unquantized"), times)

    def test_each_head_gets_its_scale_from_a_file_of_two_ranks(self) -> None:
        def flags(*scales: float) -> tuple[str, ...]:
            ranks = {str(rank): {"0": scale, "1": scale} for rank, scale in enumerate(scales)}
            section = {"dtype": "float8_e4m3fn", "scaling_factor": ranks}
            path = self.folder / "scales.json"
            path.write_text(json.dumps({"model_type": "llama", "kv_cache": section}))
            return "--kv-cache-dtype", "fp8", "--quantization-param-path", str(path)

        # The second scale clips its head, so a mix-up shows far above one flipped FP8 rounding.
        self.use(Model(formats.LLAMA))
        tolerance = 0.01
        whole = self.check_against_one_rank(tolerance, *flags(0.05, 0.002))
        self.assertIn("head 1,", self.run_on(4, *flags(0.05, 0.002)).log)
        with self.assertRaises(AssertionError):
            self.assert_alike(self.run_on(2, *flags(0.002, 0.05)).results, whole, 10 * tolerance)

    def test_sampling_draws_from_the_whole_vocabulary(self) -> None:
        self.use(Model(formats.LLAMA))
        flags = "--temperature 1.5 --seed 7 --top-p 0.95 --repetition-penalty 1.3".split()
        whole = self.check_against_one_rank(2 * allowed_error("llama"), *flags)
        drawn = {token for result in whole for token in result["token_ids"]}
        self.assertEqual({4 * token // formats.VOCAB_SIZE for token in drawn}, {0, 1, 2, 3})

    def test_swapped_sequences_come_back_to_every_rank(self) -> None:
        self.use(Model(formats.LLAMA))
        common = "--block-size 4" + " --prompt-ids 5,6,7" * 12
        flags = f"{common} --num-gpu-blocks-override 42 --max-model-len 164 --stats"
        flags += " --preemption-mode swap --admission-lookahead 0 --no-enable-prefix-caching"
        for ranks in (2, 4):
            tight = self.run_on(ranks, *flags.split())
            (statistics,) = (line for line in tight.log.splitlines() if line.startswith("{"))
            self.assertGreater(json.loads(statistics)["swaps"], 0)
            roomy = self.run_on(ranks, *common.split())
            self.assert_alike(tight.results, roomy.results, 0)

    def test_a_size_that_does_not_divide_is_refused_with_those_that_do(self) -> None:
        for heads, kv_heads, asked, sizes in ((4, 2, 3, "1, 2 or 4"), (12, 3, 4, "1, 3, 6 or 12")):
            shape = {"num_attention_heads": heads, "num_key_value_heads": kv_heads}
            self.replace_folder(formats.LLAMA | shape, {})
            flags = ("--tensor-parallel-size", str(asked))
            self.assert_refused(f"set it to {sizes}\n", flags=flags, status=2)


if __name__ == "__main__":
    unittest.main()
