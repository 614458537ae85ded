"""Small models give on the stand-in what they give on the cpu plugin, and in transformers."""

import json
import sys
from pathlib import Path
from typing import Any

from program import BUILD_DIR, SOURCE_DIR
from rocm_case import PLUGIN, StandInTest, main

sys.path.append(str(SOURCE_DIR / "tests/model"))
from cases import ALL_MODELS, PROMPTS, RECORDED_PATH, Case  # noqa: E402
from seeded_model import Tensor, write_model  # noqa: E402

RECORDED = json.loads(RECORDED_PATH.read_text())
PROMPT_COUNT = 4  # the longest of these has 70 tokens
NEW_TOKENS = 6


class Models(StandInTest):
    def words(self, case: Case, replaced: dict[str, Tensor] | None = None) -> list[str | Path]:
        model = ALL_MODELS[case.model]
        write_model(self.folder / "model", model.config, model.tensors() | (replaced or {}))
        words: list[str | Path] = ["generate", "--model", self.folder / "model", "--json"]
        words += ["--dtype", case.dtype, "--max-tokens", str(NEW_TOKENS), "--ignore-eos"]
        words += ["--generation-config", "vllm", "--temperature", "0", "--max-num-seqs", "4"]
        words += ["--max-num-batched-tokens", "80", "--num-gpu-blocks-override", "64"]
        for prompt in PROMPTS[:PROMPT_COUNT]:
            words += ["--prompt-ids", ",".join(map(str, prompt))]
        return words

    def check(self, case: Case, *flags: str | Path) -> dict[str, Any]:
        words = [*self.words(case), *flags]
        on_gpu = self.tenon(*words, "--backend", PLUGIN, "--stats")
        on_cpu = self.tenon(*words, "--backend", "cpu")
        self.assertIn("passed its start-up check", on_gpu.stderr)
        (statistics,) = (line for line in on_gpu.stderr.splitlines() if line.startswith("{"))
        self.assertGreater(json.loads(statistics)["graph_replays"], 0)

        ours, theirs = ([*map(json.loads, run.stdout.splitlines())] for run in (on_gpu, on_cpu))
        recorded, compared = RECORDED[str(case)], 0
        for gpu, cpu, steps in zip(ours, theirs, recorded["steps"][:PROMPT_COUNT], strict=True):
            for i, contenders in enumerate(steps[:NEW_TOKENS]):
                picks = [str(result["token_ids"][i]) for result in (gpu, cpu)]
                self.assertLessEqual(set(picks), contenders.keys())
                error = abs(gpu["logprobs"][i] - contenders[picks[0]])
                self.assertLessEqual(error, recorded["allowed_error"])
                if set(picks) != {next(iter(contenders))}:
                    break  # a near-tie, after which they continue different texts
                compared += 1
        print(f"{case}: {compared} of {PROMPT_COUNT * NEW_TOKENS} tokens compared and equal")
        self.assertGreaterEqual(compared, PROMPT_COUNT * NEW_TOKENS // 2)
        return ours[0]

    def test_dense_with_scales_that_were_made_for_nvidia(self) -> None:
        # Powers of two, which round as the record's scale of 1 does.
        scales = {"dtype": "float8_e4m3fn", "scaling_factor": {"0": {"0": 2**-5, "1": 2**-4}}}
        path = self.write("scales.json", json.dumps({"model_type": "llama", "kv_cache": scales}))
        flags = ["--kv-cache-dtype", "fp8", "--quantization-param-path", path]
        result = self.check(Case("llama", "float16", "fp8_e4m3fn"), *flags)
        self.assertEqual(result["kv_cache_dtype"], "fp8_e4m3fnuz")

    def test_fp8(self) -> None:
        self.check(Case("fp8-static", "bfloat16", fp8_inputs=True))

    def test_gptq(self) -> None:
        self.check(Case("gptq-act-order", "float16"))

    def test_mixture_of_experts(self) -> None:
        self.check(Case("qwen2-moe", "float16"))

    def test_mixture_of_experts_in_fp8(self) -> None:
        self.check(Case("qwen2-moe-fp8", "float16", fp8_inputs=True))

    def test_blocks_from_the_cpu_plugin(self) -> None:
        self.program = BUILD_DIR / "tests/scales/test_moved_blocks"
        self.tenon(PLUGIN, TENON_PLUGIN_PATH=str(BUILD_DIR / ".libs"))

    def test_two_gpus(self) -> None:
        self.environment["STAND_IN_GPUS"] = "2"
        self.check(Case("gptq-act-order", "float16"), "--tensor-parallel-size", "2")

    def test_nan_in_an_fp8_weight_does_not_turn_into_a_number(self) -> None:
        case, name = Case("fp8-static", "bfloat16"), "model.layers.1.mlp.down_proj.weight"
        weight = ALL_MODELS[case.model].tensors()[name]
        damaged = Tensor(weight.dtype, weight.shape, weight.data[:-1] + b"\xff")
        result = self.tenon(*self.words(case, {name: damaged}), "--backend", PLUGIN, status=1)
        self.assert_mentions(result.stderr, "NaN", "down_proj")

    def test_a_gpu_that_fails_the_start_up_check_gives_no_text(self) -> None:
        words = [*self.words(Case("llama", "float16")), "--kv-cache-dtype", "fp8"]
        result = self.tenon(*words, "--backend", PLUGIN, status=1, STAND_IN_READS_FP8_AS_FN="1")
        self.assertEqual(result.stdout, "")
        self.assert_mentions(
            result.stderr, "has not yet run on AMD hardware", "failed its start-up check"
        )


if __name__ == "__main__":
    main()
