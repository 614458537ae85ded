"""tenon quantize. oracle_compressed_tensors.py has the format's own package read its output."""

import bisect
import contextlib
import json
import math
import os
import resource
import shutil
import signal
import struct
import subprocess
import time
import unittest
from array import array
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from format_cases import GPT2, MIXTRAL, OPT, QWEN2_MOE
from program import Result
from scales_case import ScalesTest
from seeded_formats import Model
from seeded_model import Tensor, seeded_bytes, seeded_weights
from uneven_model import CONFIG, HEADS, HIDDEN, WEIGHTS, floats, legacy_form, write_uneven_model

# The value of each positive code.
E4M3 = [(c % 8 + 8 * (c > 7)) * 2.0 ** (max(c // 8, 1) - 10) for c in range(127)]
DOWN = "model.layers.1.mlp.down_proj.weight"


def read_tensors(folder: Path) -> dict[str, Tensor]:
    content = (folder / "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    data = content[start:]
    return {
        name: Tensor(entry["dtype"], tuple(entry["shape"]), data[slice(*entry["data_offsets"])])
        for name, entry in json.loads(content[8:start]).items()
        if name != "__metadata__"
    }


def values_of(tensor: Tensor) -> list[float]:
    if tensor.dtype == "F8_E4M3":
        return [-E4M3[code - 128] if code > 127 else E4M3[code] for code in tensor.data]
    if tensor.dtype == "BF16":
        return list(array("f", array("I", [x << 16 for x in array("H", tensor.data)]).tobytes()))
    letter = {"F32": "f", "F16": "e"}[tensor.dtype]
    return list(struct.unpack(f"<{math.prod(tensor.shape)}{letter}", tensor.data))


def distance_to_e4m3(value: float) -> float:
    above = bisect.bisect(E4M3, abs(value))
    return min(abs(abs(value) - level) for level in E4M3[above - 1 : above + 1])


class QuantizeTest(ScalesTest):
    def quantize(self, *words: str, model: str = "model", status: int = 0) -> Result:
        return self.tenon("quantize", "--model", model, "--output", "out", *words, status=status)


class Output(QuantizeTest):
    def check_rounding(self, source: Tensor, weight: Tensor, scale: Tensor) -> None:
        rows, columns = source.shape
        self.assertEqual((weight.dtype, weight.shape), ("F8_E4M3", source.shape))
        self.assertEqual((scale.dtype, scale.shape), (source.dtype, (rows, 1)))
        real, stored = values_of(source), values_of(weight)
        for row, factor in enumerate(values_of(scale)):
            span = slice(row * columns, (row + 1) * columns)
            scaled = [x / factor for x in real[span]]
            self.assertTrue(440 < max(map(abs, scaled)) < 448.001)
            pairs = zip(scaled, stored[span], strict=True)
            # One division in float32 may turn a near-tie.
            self.assertLess(max(abs(x - y) - distance_to_e4m3(x) for x, y in pairs), 448 * 2**-23)

    def test_weights_round_to_the_nearest_code_under_scales_in_the_models_dtype(self) -> None:
        for stored, dtype in (("F32", "float32"), ("BF16", "bfloat16"), ("F16", "float16")):
            source = seeded_weights(CONFIG, stored)
            write_uneven_model(self.folder / dtype, source, torch_dtype=dtype)
            self.quantize("--output", f"{dtype}-fp8/", model=dtype)
            written = read_tensors(self.folder / f"{dtype}-fp8")
            projections = {name for name in source if name.endswith("_proj.weight")}
            self.assertEqual(set(written), set(source) | {f"{x}_scale" for x in projections})
            for name in set(source) - projections:
                self.assertEqual(written[name], source[name])
            self.check_rounding(source[DOWN], written[DOWN], written[f"{DOWN}_scale"])

    def test_it_runs_as_the_model_does_when_quantized_while_loading(self) -> None:
        self.quantize()
        result = self.score(model="out")
        self.assertEqual(result["kv_cache_dtype"], "float32")
        self.assertEqual(result["perplexity"], self.score("--quantization", "fp8")["perplexity"])
        self.assertNotEqual(result["perplexity"], self.score()["perplexity"])

    def test_experts_and_other_families_keep_their_results_and_their_scales(self) -> None:
        for name, family in {
            "mixtral": Model(MIXTRAL, fused=True),
            "qwen2-moe": Model(QWEN2_MOE),
            "opt": Model(OPT),
        }.items():
            with self.subTest(name):
                config = family.config | {"dtype": "float32", "vocab_size": CONFIG["vocab_size"]}
                replace(family, config=config).write(self.folder / name)
                shutil.copy(self.folder / "model/tokenizer.json", self.folder / name)
                corpus = ("--text", "text.txt", "--max-tokens", "40")
                self.quantize(*corpus, "--output", f"{name}-fp8", model=name)
                self.tenon(
                    "calibrate", name, *corpus, "--no-key-offsets", "--output", "scales.json"
                )
                flags = self.scales_flags(json.loads((self.folder / "scales.json").read_text()))
                direct = self.score(*corpus, *flags, "--quantization", "fp8", model=name)
                stored = self.score(*corpus, model=f"{name}-fp8")
                self.assertEqual(stored["perplexity"], direct["perplexity"])
                written = json.loads((self.folder / f"{name}-fp8/config.json").read_text())
                self.assertIn("num_key_value_heads", written)  # compressed-tensors needs it
        self.write("gpt2/config.json", json.dumps(GPT2))
        self.assertIn("--quantization fp8", self.quantize(model="gpt2", status=1).stderr)

    def test_with_text_it_stores_scales_that_assume_no_offsets_and_asks_for_fp8(self) -> None:
        self.quantize("--text", "text.txt")
        flags = ("--text", "text.txt", "--no-key-offsets", "--output", "scales.json")
        self.tenon("calibrate", "model", *flags)
        expected = json.loads((self.folder / "scales.json").read_text())
        written = read_tensors(self.folder / "out")
        for key, suffix in (("key_scales", "k_scale"), ("value_scales", "v_scale")):
            for layer, heads in enumerate(expected[key]):
                name = f"model.layers.{layer}.self_attn.{suffix}"
                self.assertEqual(written[name], floats(heads, HEADS, 1, 1))

        result = self.score(model="out")
        self.assertEqual((result["kv_cache_dtype"], result["saturated_values"]), ("fp8_e4m3fn", 0))
        self.assertIn("KV scales: from the checkpoint", result["log"])
        again = self.tenon("calibrate", "out", "--text", "text.txt", "--output", "scales.json")
        self.assertIn("kv_cache_dtype float32", again.stderr)

    def test_companions_are_copied_and_the_config_only_gains_its_scheme(self) -> None:
        for name in ("LICENSE.txt", "chat_template.jinja", "merges.txt", "pytorch_model.bin"):
            self.write(f"model/{name}", name)
        (self.folder / "model/vocab.json").symlink_to("../text.txt")  # as in the hub's cache
        out = self.folder / "out"
        out.mkdir()
        mode = out.stat().st_mode
        self.quantize()
        self.assertEqual(out.stat().st_mode, mode)
        copied = {
            "LICENSE.txt",
            "chat_template.jinja",
            "merges.txt",
            "vocab.json",
            "tokenizer.json",
        }
        self.assertEqual(set(os.listdir(out)), copied | {"config.json", "model.safetensors"})
        for name in copied:
            self.assertEqual((out / name).read_bytes(), (self.folder / "model" / name).read_bytes())
        config = json.loads((out / "config.json").read_text())
        self.assertEqual(config.pop("quantization_config")["quant_method"], "compressed-tensors")
        self.assertEqual(config, CONFIG)
        self.assertIn(
            "already quantized", self.quantize("--output", "b", model="out", status=1).stderr
        )


class NothingIsLost(QuantizeTest):
    def test_what_is_there_is_never_overwritten(self) -> None:
        kept = self.write("out/notes.txt", "mine")
        entries = self.entries()
        for output in ("out", "out/notes.txt", "model", "."):
            self.assertIn("another name", self.quantize("--output", output, status=2).stderr)
        self.assertEqual((kept.read_text(), self.entries()), ("mine", entries))

    def test_a_bad_source_leaves_nothing(self) -> None:
        endless = floats([math.inf] * HIDDEN * 160, HIDDEN, 160)
        write_uneven_model(self.folder / "endless", WEIGHTS | {DOWN: endless})
        write_uneven_model(self.folder / "extra", WEIGHTS | {"stray": floats([1])})
        entries = self.entries()
        self.assert_mentions(self.quantize(model="endless", status=1).stderr, "down_proj", "row 0")
        self.assertIn("stray", self.quantize(model="extra", status=1).stderr)
        self.assertIn("need a --text", self.quantize("--window", "8", status=2).stderr)
        self.assertEqual(self.entries(), entries)

    def start(self, **options: object) -> subprocess.Popen[bytes]:
        command = [self.program, "quantize", "model", "--output", "out"]
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, **options)

    def test_a_failed_write_leaves_nothing(self) -> None:
        def limit_files() -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

        entries = self.entries()
        process = self.start(stderr=subprocess.PIPE, preexec_fn=limit_files)
        self.assertIn(b"File too large", process.communicate()[1])
        self.assertEqual((process.returncode, self.entries()), (1, entries))

    @contextlib.contextmanager
    def halfway(self) -> Iterator[subprocess.Popen[bytes]]:
        """Holds a run at its first log line, which comes once the weight file is open."""
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        with contextlib.suppress(BlockingIOError):
            while os.write(writer, bytes(4096)):
                pass
        os.set_blocking(writer, True)
        with self.start(stderr=writer) as process, open(reader, "rb") as log:
            os.close(writer)
            deadline = time.monotonic() + 60
            while not list(self.folder.glob("out.incomplete-*/model.safetensors")):
                self.assertLess(time.monotonic(), deadline, "the run never began its weights")
                time.sleep(0.005)
            yield process
            log.read()

    def test_an_interrupted_run_leaves_nothing(self) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        entries = self.entries()
        for number in (signal.SIGINT, signal.SIGTERM):
            with self.halfway() as process:
                process.send_signal(number)
            self.assertEqual((process.returncode, self.entries()), (-number, entries))

    def test_a_killed_run_leaves_no_model_and_does_not_hinder_the_next(self) -> None:
        with self.halfway() as process:
            process.kill()
        self.assertNotIn("out", self.entries())
        self.assertEqual(list(self.folder.glob("out*/config.json")), [])
        self.quantize()

    def test_a_folder_that_fills_meanwhile_is_kept(self) -> None:
        with self.halfway() as process:
            self.write("out/config.json", "mine")
        self.assertEqual(process.returncode, 1)
        self.assertEqual([x.read_text() for x in self.folder.glob("out*/*")], ["mine"])


class StaticFp8Checkpoint(ScalesTest):
    def test_it_starts_with_an_fp8_cache_with_and_without_a_scales_file(self) -> None:
        """vLLM 6738. test_stored_bytes.c shows what the file does to the cache."""
        tensors = dict(WEIGHTS)
        for name in (name for name in WEIGHTS if name.endswith("_proj.weight")):
            shape = WEIGHTS[name].shape
            codes = seeded_bytes(name, math.prod(shape)).translate(
                bytes(c & 0xBF for c in range(256))
            )
            tensors[name] = Tensor("F8_E4M3", shape, codes)
            tensors[f"{name}_scale"] = floats([0.2])
            tensors[name.replace("weight", "input_scale")] = floats([4])
        scheme = {"quant_method": "fp8", "activation_scheme": "static"}
        write_uneven_model(self.folder / "fp8", tensors, quantization_config=scheme)

        without = self.score("--kv-cache-dtype", "fp8", model="fp8")
        self.assertIn("tenon calibrate", without["log"])
        legacy = self.score(*self.scales_flags(legacy_form([[3, 5]])), model="fp8")
        self.tenon("calibrate", "fp8", "--text", "text.txt", "--output", "made.json")
        flags = ("--kv-cache-dtype", "fp8", "--quantization-param-path", "made.json")
        made = self.score(*flags, model="fp8")
        self.assertEqual(len({run["perplexity"] for run in (without, legacy, made)}), 3)
        self.assertNotIn("warning", made["log"])


if __name__ == "__main__":
    unittest.main()
