"""Where KV scales come from. Each source is compared with the same scales in our own form, which
test_calibrate.py compares with transformers."""

import json
import math
import struct
import unittest

from program import BUILD_DIR
from scales_case import ScalesTest
from seeded_model import Tensor
from uneven_model import (
    HEAD_SIZE,
    HEADS,
    KEY_OFFSETS,
    KEY_SCALES,
    LAYERS,
    VALUE_SCALES,
    WEIGHTS,
    floats,
    legacy_form,
    own_form,
    write_uneven_model,
)

SHORT = ("--max-tokens", "24")
FP8 = ("--kv-cache-dtype", "fp8")
GOOD = own_form(KEY_SCALES, VALUE_SCALES)


def in_layer(layer: int, suffix: str) -> str:
    return f"model.layers.{layer}.self_attn.{suffix}"


def for_all_heads(layers: list[float]) -> list[list[float]]:
    return [[scale] * HEADS for scale in layers]


def with_last_offsets(offsets: object) -> object:
    """The last head of the last layer has these, and the others are sound."""
    return GOOD | {"key_offsets": [KEY_OFFSETS[0], [*KEY_OFFSETS[1][:-1], offsets]]}


class SourceTest(ScalesTest):
    def model_with(self, extra: dict[str, Tensor]) -> str:
        return write_uneven_model(self.folder / f"m{len(self.entries())}", WEIGHTS | extra).name

    def with_file(self, content: object) -> float:
        return self.score(*SHORT, *self.scales_flags(content))["perplexity"]


class Checkpoints(SourceTest):
    def test_every_exporters_names(self) -> None:
        keys, values = [3, 5], [7, 2.5]
        expected = self.with_file(own_form(for_all_heads(keys), for_all_heads(values)))
        self.assertNotEqual(expected, self.score(*SHORT, *FP8)["perplexity"])
        for form in (
            "{0}_scale",
            "attn.{0}_scale",
            "{0}_proj.{0}_scale",
            "qkv_proj.{0}_scale",
            "{0}_proj.output_scale",
        ):
            with self.subTest(form):
                extra = {in_layer(i, form.format("k")): floats([keys[i]]) for i in range(LAYERS)}
                extra |= {in_layer(i, form.format("v")): floats([values[i]], 1) for i in (0, 1)}
                result = self.score(*SHORT, *FP8, model=self.model_with(extra))
                self.assertEqual(result["perplexity"], expected)
                self.assertEqual(result["log"].count("KV scales"), 1)
                self.assertIn("KV scales: from the checkpoint", result["log"])

    def test_kv_scale_serves_both_and_attentions_own_scales_are_accepted(self) -> None:
        extra = {in_layer(0, "kv_scale"): floats([3]), in_layer(1, "kv_scale"): floats([5])}
        for suffix in ("q_scale", "q_proj.output_scale", "prob_output_scale"):
            extra[in_layer(1, suffix)] = floats([9])
        result = self.score(*SHORT, *FP8, model=self.model_with(extra))
        both = for_all_heads([3, 5])
        self.assertEqual(result["perplexity"], self.with_file(own_form(both, both)))

    def test_a_scale_for_each_head_in_16_bits(self) -> None:
        extra = {}
        for i in range(LAYERS):
            half, single = struct.pack("<4e", *KEY_SCALES[i]), struct.pack("<4f", *VALUE_SCALES[i])
            brain = b"".join(single[at + 2 : at + 4] for at in range(0, len(single), 4))
            extra[in_layer(i, "k_scale")] = Tensor("F16", (HEADS, 1, 1), half)
            extra[in_layer(i, "v_scale")] = Tensor("BF16", (HEADS, 1, 1), brain)
        result = self.score(*SHORT, *FP8, model=self.model_with(extra))
        self.assertEqual(result["perplexity"], self.with_file(GOOD))

    def test_missing_ones_are_1_with_a_warning(self) -> None:
        model = self.model_with({in_layer(0, "kv_scale"): floats([3])})
        result = self.score(*SHORT, *FP8, model=model)
        both = for_all_heads([3, 1])
        self.assertEqual(result["perplexity"], self.with_file(own_form(both, both)))
        self.assert_mentions(result["log"], "lacks 2 of its 4", in_layer(1, "k_scale"))

    def test_a_bad_one_is_named_unless_it_is_not_needed(self) -> None:
        name = in_layer(1, "v_scale")
        for tensor, cause in (
            (floats([0]), "holds 0"),
            (floats([math.nan]), "holds nan"),
            (floats([1, 1, 1], 3), "has 3 scales"),
            (Tensor("I32", (1,), bytes(4)), "type I32"),
            (Tensor("F8_E4M3", (1,), b"\x38"), "type F8_E4M3"),
        ):
            with self.subTest(cause):
                model = self.model_with({name: tensor})
                log = self.perplexity(*FP8, model=model, status=1).stderr
                self.assert_mentions(log, name, cause, "tenon calibrate")

        result = self.score(*SHORT, *self.scales_flags(GOOD), model=model)
        self.assertEqual(result["perplexity"], self.with_file(GOOD))
        self.assertIn("from scales.json, in place of the checkpoint's", result["log"])
        self.assertIn("float32 cache has no use", self.score(*SHORT, model=model)["log"])


class Files(SourceTest):
    def test_the_legacy_form_with_any_rank_count(self) -> None:
        for of_ranks, of_heads in (
            ([3], [3, 3, 3, 3]),
            ([5, 3], [5, 5, 3, 3]),
            ([3, 7, 5], [3, 7, 7, 5]),
            ([3, 5, 7, 9], [3, 5, 7, 9]),
            ([3, 0.1, 0.1, 5, 0.7, 0.6, 9, 9], [3, 5, 0.7, 9]),
        ):
            with self.subTest(len(of_ranks)):
                table = [of_heads, [scale * 1.25 for scale in of_heads]]
                legacy = legacy_form([[scale, scale * 1.25] for scale in of_ranks])
                self.assertEqual(self.with_file(legacy), self.with_file(own_form(table, table)))

    def test_a_bad_file_names_its_field_before_weights_are_looked_at(self) -> None:
        def legacy(**fields: object) -> object:
            return {"kv_cache": legacy_form([[1, 1]])["kv_cache"] | fields}

        write_uneven_model(self.folder / "hollow", {})
        layers = {"0": 1, "1": 1}
        for content, cause in (
            ([], "must be an object"),
            ({}, "no file of KV scales"),
            (GOOD | {"format": "other"}, 'format must be "tenon-kv-scales"'),
            (GOOD | {"version": 2}, "version is 2"),
            (GOOD | {"version": None}, "version is missing"),
            (GOOD | {"model_type": "qwen2"}, 'model_type must be "llama", not "qwen2"'),
            (GOOD | {"dtype": "float8_e4m3fnuz"}, 'dtype must be "float8_e4m3fn"'),
            (GOOD | {"value_scales": None}, "value_scales is missing"),
            (own_form(KEY_SCALES * 2, VALUE_SCALES), "key_scales has 4 layers"),
            (own_form(KEY_SCALES, [[1] * 4, [1]]), "value_scales[1] has 1 KV heads"),
            *(
                (own_form([[1] * 4, [1, 1, bad, 1]], VALUE_SCALES), "key_scales[1][2]")
                for bad in (0, -1, 1e-50, 1e39, "1", True, None, math.nan, math.inf)
            ),
            (GOOD | {"key_offsets": 0}, "key_offsets must be a list"),
            (GOOD | {"key_offsets": KEY_OFFSETS[:1]}, "key_offsets has 1 layers"),
            (GOOD | {"key_offsets": [KEY_OFFSETS[0], []]}, "key_offsets[1] has 0 KV heads"),
            (with_last_offsets(0), "key_offsets[1][3] must be a list"),
            (with_last_offsets([0] * 32), "key_offsets[1][3] has 32 elements"),
            *(
                (with_last_offsets([0] * (HEAD_SIZE - 1) + [bad]), "key_offsets[1][3][63]")
                for bad in (-1e39, "1", True, None, math.nan, math.inf)
            ),
            (legacy_form([[1, 1]]) | {"key_offsets": KEY_OFFSETS}, "has no key_offsets"),
            ({"kv_cache": 1}, "kv_cache must be an object"),
            (legacy(dtype="float8_e5m2"), "kv_cache.dtype"),
            (legacy(scaling_factor={}), "kv_cache.scaling_factor must"),
            (legacy(scaling_factor={"0": layers, "2": layers}), 'scaling_factor["1"] is missing'),
            (legacy(scaling_factor={"0": {"0": 1, "2": 1}}), '["0"]["1"] is missing'),
            (legacy_form([[1, 1], [1]]), 'scaling_factor["1"] has 1 layers'),
            (legacy_form([[1, 1], [-2, 1]]), '["1"]["0"] must be a positive number'),
        ):
            with self.subTest(cause):
                log = self.perplexity(*self.scales_flags(content), model="hollow", status=1).stderr
                self.assert_mentions(log, "scales.json", cause)

    def test_a_missing_file_stops_start_up(self) -> None:
        log = self.perplexity(*FP8, "--quantization-param-path", "lost.json", status=1).stderr
        self.assert_mentions(log, "quantization_param_path", "lost.json", "No such file")

    def test_a_byte_order_mark_is_no_part_of_the_file(self) -> None:
        expected, flags = self.with_file(GOOD), self.scales_flags(GOOD)
        self.write("scales.json", "\ufeff" + (self.folder / "scales.json").read_text())
        self.assertEqual(self.score(*SHORT, *flags)["perplexity"], expected)

    def test_a_cache_that_takes_no_scales_refuses_the_file(self) -> None:
        for cache in ("auto", "bfloat16"):
            log = self.perplexity(*self.scales_flags(GOOD), "--kv-cache-dtype", cache, status=2)
            self.assert_mentions(log.stderr, "quantization_param_path", "kv_cache_dtype to fp8")

    def test_probe_finds_what_would_stop_start_up(self) -> None:
        self.probe("model", *self.scales_flags(GOOD))
        for words, status, cause in (
            (("--kv-cache-dtype", "float16"), 2, "takes no scales"),
            ((), 1, "version is 2"),
        ):
            flags = self.scales_flags(GOOD | {"version": 2})
            self.assertIn(cause, self.probe("model", *flags, *words, status=status)["error"])

    def test_without_scales_e4m3_starts_and_points_to_calibrate(self) -> None:
        self.write("model/kv_cache_scales.json", "{}")
        for cache in ("fp8", "fp8_e4m3fnuz"):
            log = self.score(*SHORT, "--kv-cache-dtype", cache)["log"]
            self.assert_mentions(log, "no KV scales", "tenon calibrate", "kv_cache_scales.json")
        self.assertNotIn("KV scales", self.score(*SHORT, "--kv-cache-dtype", "fp8_e5m2")["log"])

    def test_a_scale_that_is_too_small_is_reported_as_saturation(self) -> None:
        fitting = self.score(*self.scales_flags(GOOD))
        self.assertEqual(fitting["saturated_values"], 0)
        self.assertNotIn("warning", fitting["log"])

        values = [list(layer) for layer in VALUE_SCALES]
        values[1][2] /= 100
        result = self.score(*self.scales_flags(own_form(KEY_SCALES, values)))
        self.assertGreater(result["saturated_values"], 0)
        self.assert_mentions(result["log"], "clipped", "values of layer 1, head 2")


class KeyOffsets(SourceTest):
    def test_a_wrong_one_is_reported_as_saturation_of_its_head(self) -> None:
        result = self.score(*SHORT, *self.scales_flags(with_last_offsets([100] * HEAD_SIZE)))
        self.assertEqual(result["saturated_values"], 25 * HEAD_SIZE)
        self.assert_mentions(result["log"], "with key offsets", "keys of layer 1, head 3")

    def test_a_plugin_without_them_is_refused_or_passed_over_for_its_own_file(self) -> None:
        fake = (BUILD_DIR / "tests/backend/.libs/fake.so").read_bytes()
        acme = str(self.write("acme.so", fake))
        self.write("etc/conf.d/acme.ini", "[plugin:acme]\nnative = float32 e4m3fn\n")
        self.write("plain.json", json.dumps(GOOD))
        flags = self.scales_flags(GOOD | {"key_offsets": KEY_OFFSETS})

        refusal = self.perplexity(*flags, "--backend", acme, status=1).stderr
        self.assert_mentions(refusal, "acme", "key offsets", "--no-key-offsets")
        both = ("model", *FP8, "--backend", f"{acme},cpu")
        self.assertEqual(self.probe(*both, *flags)["backend"], "cpu")
        self.write(
            "etc/conf.d/fleet.ini",
            "[engine]\nquantization_param_path = scales.json\n"
            f"[engine:acme]\nquantization_param_path = {self.folder}/plain.json\n",
        )
        self.assertEqual(self.probe(*both)["backend"], "acme")


if __name__ == "__main__":
    unittest.main()
