"""Small models of every family match what transformers gave for them (see record.py)."""

import json
import os
import tempfile
import unittest
from pathlib import Path

from cases import ALL_MODELS, CASES, MODELS, NEW_TOKENS, PROMPTS, RECORDED_PATH, Case
from greedy_run import generate
from seeded_model import Tensor, seeded_weights, write_model

RECORDED = json.loads(RECORDED_PATH.read_text())


class SeededModels(unittest.TestCase):
    def check(
        self, case: Case, *flags: str, tensors: dict[str, Tensor] | None = None, shards: int = 1
    ) -> None:
        model = ALL_MODELS[case.model]
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "model")
            write_model(folder, model.config, tensors or model.tensors(), shards)
            flags += model.flags
            flags += ("--backend", "cpu", "--dtype", case.dtype, "--kv-cache-dtype", case.cache)
            run = generate(os.environ["TEST_PROGRAM"], folder, PROMPTS, NEW_TOKENS, *flags)
        self.assertEqual(run.status, 0, run.log)
        self.assertEqual([result["prompt_token_ids"] for result in run.results], PROMPTS)

        recorded, errors = RECORDED[str(case)], []
        for result, steps in zip(run.results, recorded["steps"], strict=True):
            cache = case.dtype if case.cache == "auto" else case.cache
            self.assertEqual(result["kv_cache_dtype"], cache)
            self.assertEqual(len(result["token_ids"]), NEW_TOKENS)
            picks = zip(result["token_ids"], result["logprobs"], steps, strict=True)
            for token, logprob, contenders in picks:
                self.assertIn(str(token), contenders)
                errors.append(abs(logprob - contenders[str(token)]))
                if str(token) != next(iter(contenders)):
                    break  # a near-tie went the other way, and the record follows the best token
        print(
            f"{case}: error {max(errors):.3g} of {recorded['allowed_error']}, {len(errors)} tokens"
        )
        self.assertLessEqual(max(errors), recorded["allowed_error"])
        self.assertGreaterEqual(len(errors), len(PROMPTS) * NEW_TOKENS // 3)

    def test_every_family_and_number_format(self) -> None:
        for case in CASES:
            with self.subTest(str(case)):
                self.check(case)

    def test_16_bit_files(self) -> None:
        case = Case("llama-biases-linear-rope")
        for stored in ("F16", "BF16"):
            with self.subTest(stored):
                self.check(case, tensors=seeded_weights(MODELS[case.model], stored))

    def test_a_fused_weight_whose_parts_differ_in_type(self) -> None:
        tensors = seeded_weights(MODELS["llama"])
        for stored, part in (("F16", "k_proj"), ("BF16", "up_proj")):
            narrow = seeded_weights(MODELS["llama"], stored)
            tensors |= {name: tensor for name, tensor in narrow.items() if part in name}
        self.check(Case("llama"), tensors=tensors)

    def test_shards(self) -> None:
        self.check(Case("qwen3-biases-tuned-yarn"), shards=4)

    def test_windows_over_prefill_chunks(self) -> None:
        for model in ("mistral-window", "qwen3-layer-types"):
            with self.subTest(model):
                self.check(Case(model), "--max-num-batched-tokens", "13", "--max-num-seqs", "4")

    def test_a_tied_table_under_either_name_or_both(self) -> None:
        case = Case("llama-llama3-rope")
        tensors = seeded_weights(MODELS[case.model])
        tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"]
        self.check(case, tensors=tensors)
        del tensors["model.embed_tokens.weight"]
        self.check(case, tensors=tensors)

    def test_saved_rope_tables_are_not_weights(self) -> None:
        table = {"model.layers.0.self_attn.rotary_emb.inv_freq": Tensor("F32", (32,), bytes(128))}
        self.check(Case("llama"), tensors=seeded_weights(MODELS["llama"]) | table)


if __name__ == "__main__":
    unittest.main()
