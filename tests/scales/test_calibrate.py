"""tenon calibrate and tenon perplexity, against what transformers gave (see record.py)."""

import json
import math
import subprocess
import unittest
from itertools import product
from pathlib import Path

from program import BUILD_DIR, Result
from scales_case import ScalesTest
from uneven_model import (
    HEADS,
    HIDDEN,
    KEY_OFFSETS,
    KEY_SCALES,
    LAYERS,
    TEXT,
    VALUE_SCALES,
    WEIGHTS,
    WINDOWS,
    floats,
    legacy_form,
    own_form,
    recorded,
    write_uneven_model,
)

RECORDED = recorded()


class Perplexity(ScalesTest):
    def test_it_matches_transformers_in_every_cache_and_window(self) -> None:
        self.compare_scores(own_form(KEY_SCALES, VALUE_SCALES), RECORDED["scores"])

    def test_it_matches_transformers_with_key_offsets(self) -> None:
        content = own_form(KEY_SCALES, VALUE_SCALES) | {"key_offsets": KEY_OFFSETS}
        self.compare_scores(content, RECORDED["scores_with_offsets"])

    def compare_scores(self, content: object, scores: dict) -> None:
        scaled = self.scales_flags(content)
        for cache, record in scores.items():
            flags = () if cache == "auto" else (*scaled, "--kv-cache-dtype", cache)
            errors = []
            for window, mean in zip(WINDOWS, record["mean_logprobs"], strict=True):
                result = self.score(*flags, "--dtype", record["dtype"], "--window", str(window))
                self.assertEqual(result["scored_tokens"], RECORDED["tokens"])
                self.assertEqual(result["windows"], math.ceil(RECORDED["tokens"] / (window - 1)))
                errors.append(abs(-math.log(result["perplexity"]) - mean))
            print(f"{cache}: error {max(errors):.3g} of {record['allowed_error']:.3g}")
            with self.subTest(cache):
                self.assertLessEqual(max(errors), record["allowed_error"])

    def test_without_bos_the_first_token_of_a_window_is_not_scored(self) -> None:
        tokenizer = json.loads((self.folder / "model/tokenizer.json").read_text())
        self.write("model/tokenizer.json", json.dumps(tokenizer | {"post_processor": None}))
        result = self.score("--window", "10", "--max-tokens", "31")
        self.assertEqual([result[k] for k in ("tokens", "windows", "scored_tokens")], [31, 4, 27])
        self.assertIn("too few tokens", self.perplexity("--max-tokens", "1", status=1).stderr)

    def test_windows_that_repeat_are_scored_in_full(self) -> None:
        self.write("text.txt", " a" * 400)
        cached = self.score("--window", "41", "--max-num-seqs", "1")
        plain = self.score("--window", "41", "--max-num-seqs", "1", "--no-enable-prefix-caching")
        self.assertEqual(cached["scored_tokens"], cached["tokens"])
        self.assertEqual(cached["perplexity"], plain["perplexity"])

    def test_text_from_windows_or_a_pipe_scores_the_same(self) -> None:
        expected = self.perplexity().stdout
        self.assertIn(f"{self.score()['perplexity']:.4f}", expected)
        saved = ("\ufeff" + TEXT.replace("\n", "\r\n")).encode()
        command = [self.program, "perplexity", "model", "--text", "/dev/stdin"]
        piped = subprocess.run(
            command, input=saved, cwd=self.folder, env=self.environment, capture_output=True
        )
        self.assertEqual(piped.stdout.decode(), expected)

    def test_bad_text_is_refused_before_the_model_is_opened(self) -> None:
        for content, cause in (
            (b"", "is empty"),
            (TEXT.encode("utf-16-le"), "UTF-16"),
            ("un café".encode("latin-1"), "text.txt:1: a character is in another encoding"),
        ):
            self.write("text.txt", content)
            log = self.perplexity(model="absent", status=1).stderr
            self.assert_mentions(log, "text.txt", cause)
        self.assertIn("Is a directory", self.perplexity("--text", "model", status=1).stderr)
        self.assertIn("--text", self.tenon("perplexity", "model", status=2).stderr)

    def test_a_window_beyond_the_model_is_refused(self) -> None:
        self.assertIn("max_model_len, 256", self.perplexity("--window", "257", status=2).stderr)


class Calibrate(ScalesTest):
    def calibrate(self, *words: str | Path, model: str = "model", status: int = 0) -> Result:
        flags = ("--text", "text.txt", "--output", "out.json")
        return self.tenon("calibrate", "--model", model, *flags, *words, status=status)

    def written(self) -> dict:
        return json.loads((self.folder / "out.json").read_text())

    def test_scales_put_transformers_maxima_at_256(self) -> None:
        self.calibrate("--no-key-offsets")
        written = self.written()
        self.assertEqual(written, own_form(written["key_scales"], written["value_scales"]))
        errors = [
            abs(scale * 256 / maximum - 1)
            for key, layers in zip(("key_scales", "value_scales"), RECORDED["maxima"], strict=True)
            for scales, maxima in zip(written[key], layers, strict=True)
            for scale, maximum in zip(scales, maxima, strict=True)
        ]
        print(f"maxima: error {max(errors):.3g} of {RECORDED['allowed_relative_error']:.3g}")
        self.assertLessEqual(max(errors), RECORDED["allowed_relative_error"])

    def test_offsets_are_transformers_mean_keys_and_the_scales_fit_what_is_left(self) -> None:
        self.calibrate("--no-key-offsets")
        plain = self.written()
        self.calibrate()
        self.assertEqual(self.written()["value_scales"], plain["value_scales"])
        self.compare_centred_keys()
        self.calibrate("--block-size", "7")  # every window then ends inside a block
        self.compare_centred_keys()

    def compare_centred_keys(self) -> None:
        written, truth = self.written(), RECORDED["centred_keys"]
        mean_errors, scale_errors = [], []
        for layer, head in product(range(LAYERS), range(HEADS)):
            maximum = truth["maxima"][layer][head]
            pairs = zip(
                written["key_offsets"][layer][head], truth["means"][layer][head], strict=True
            )
            mean_errors += [abs(offset - mean) / maximum for offset, mean in pairs]
            doublings = max(math.ceil(math.log2(truth["reach"][layer][head] / maximum / 1.5)), 0)
            scale = maximum / 256 * 2**doublings
            scale_errors.append(abs(written["key_scales"][layer][head] / scale - 1))
        for errors, key in ((mean_errors, "mean"), (scale_errors, "maximum")):
            allowed = truth[f"allowed_{key}_error"]
            print(f"{key} of centred keys: error {max(errors):.3g} of {allowed:.3g}")
            self.assertLessEqual(max(errors), allowed)

    def test_a_queueing_plugin_a_small_cache_and_shared_prefixes_give_the_same_file(self) -> None:
        self.write("text.txt", " a" * 120 + TEXT)
        self.calibrate("--window", "41", "--no-enable-prefix-caching")
        expected = self.written()
        lagging = BUILD_DIR / "tests/engine/.libs/lagging.so"
        for words in (
            ("--backend", lagging),
            ("--max-model-len", "48", "--num-gpu-blocks-override", "4"),
        ):
            with self.subTest(words[0]):
                self.calibrate("--window", "41", *words)
                self.assertEqual(self.written(), expected)

    def test_keys_that_turn_from_their_mean_beyond_the_window_are_not_clipped(self) -> None:
        bias = [0.0] * 256
        bias[15] = 200  # this pair takes about 470 positions to turn
        extra = {"model.layers.0.self_attn.k_proj.bias": floats(bias, 256)}
        write_uneven_model(self.folder / "biased", WEIGHTS | extra)
        self.calibrate("--window", "4", model="biased")
        self.assertAlmostEqual(self.written()["key_offsets"][0][0][15], 200, delta=1)
        flags = ("--kv-cache-dtype", "fp8", "--quantization-param-path", "out.json")
        self.assertEqual(self.score(*flags, model="biased")["saturated_values"], 0)

    def test_its_file_ends_the_clipping_on_other_text_in_both_e4m3_types(self) -> None:
        self.calibrate()
        self.write("text.txt", TEXT.upper()[::-1])
        for cache in ("fp8_e4m3fn", "fp8_e4m3fnuz"):
            self.assertGreater(self.score("--kv-cache-dtype", cache)["saturated_values"], 0)
            result = self.score("--kv-cache-dtype", cache, "--quantization-param-path", "out.json")
            self.assertEqual(result["saturated_values"], 0)

    def test_the_deployments_own_settings_do_not_disturb_it(self) -> None:
        self.calibrate()
        expected = self.written()
        (self.folder / "out.json").unlink()
        self.write(
            "etc/conf.d/fleet.ini",
            "[engine]\nkv_cache_dtype = fp8\nquantization_param_path = out.json\n"
            "[engine:cpu]\nkv_cache_dtype = fp8_e5m2\n",
        )
        self.assertIn("do not apply", self.calibrate().stderr)
        self.assertEqual(self.written(), expected)

    def test_a_head_of_zeros_gets_1_and_an_infinite_one_fails(self) -> None:
        prefix = "model.layers.1.self_attn.v_proj"
        zeros = {f"{prefix}.weight": floats([0] * 256 * HIDDEN, 256, HIDDEN)}
        for name, bias in (("pruned", 0), ("broken", math.inf)):
            extra = zeros | {f"{prefix}.bias": floats([bias] * 256, 256)}
            write_uneven_model(self.folder / name, WEIGHTS | extra)
        log = self.calibrate(model="broken", status=1).stderr
        self.assertIn("not finite", log)
        self.assertNotIn("out.json", self.entries())
        self.calibrate(model="pruned")
        self.assertEqual(self.written()["value_scales"][1], [1] * 4)

    def test_it_replaces_only_its_own_file(self) -> None:
        self.assertIn("so few tokens", self.calibrate("--max-tokens", "3").stderr)
        first, entries = self.written(), self.entries()
        self.calibrate()
        self.assertNotEqual(self.written(), first)
        self.assertEqual(self.entries(), entries)

        legacy = self.write("legacy.json", json.dumps(legacy_form([[1, 1]])))
        for path in (legacy, self.folder / "text.txt", self.folder / "model/config.json"):
            before = path.read_bytes()
            self.assertIn("another name", self.calibrate("--output", path, status=2).stderr)
            self.assertEqual(path.read_bytes(), before)

    def test_an_impossible_output_is_refused_before_the_work(self) -> None:
        for output, cause in (("model", "exists"), ("absent/out.json", "create it first")):
            self.assertIn(cause, self.calibrate("--output", output, model="none", status=2).stderr)


if __name__ == "__main__":
    unittest.main()
