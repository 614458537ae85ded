"""Quantized folders as people publish them, the `quantization` setting, and what is refused."""

import json
import math
import struct
import unittest

from folder_case import FolderCase
from format_cases import FLOAT8, FORMAT_MODELS, LLAMA, VOCAB_SIZE
from seeded_formats import Model
from seeded_model import Tensor

UP = "model.layers.1.mlp.up_proj"


def scalar(value: float) -> Tensor:
    return Tensor("F32", (), struct.pack("<f", value))


class QuantizedFolders(FolderCase):
    def use(self, name: str) -> None:
        model = FORMAT_MODELS.get(name) or Model(LLAMA)
        self.config, self.tensors = dict(model.config), model.tensors()
        self.write()

    def write(self, **settings: object) -> None:
        config = dict(self.config)
        if settings:
            config["quantization_config"] = config.get("quantization_config", {}) | settings
        self.replace_folder(config, self.tensors)

    def overwrite(self, name: str, start: int, data: bytes) -> None:
        old = self.tensors[name]
        changed = old.data[:start] + data + old.data[start + len(data) :]
        self.tensors[name] = Tensor(old.dtype, old.shape, changed)
        self.write()

    def test_no_flag_and_every_matching_name_run_the_same_weights(self) -> None:
        for model, names in {
            "gptq": ["gptq", "gptq_marlin", "marlin", "moe_wna16"],
            "awq": ["awq", "awq_marlin"],
            "fp8-channels": ["fp8", "compressed-tensors"],
            "fp8-modelopt": ["modelopt"],
            "fp8-fbgemm": ["fp8", "fbgemm_fp8"],
        }.items():
            self.use(model)
            expected = self.result()
            for name in names:
                self.assertEqual(self.result("--quantization", name), expected)

    def test_both_names_for_quantizing_while_loading(self) -> None:
        self.use("wide")
        quantized = self.result("-q", "ptpc_fp8")
        self.assertEqual(quantized, self.result("-q", "fp8"))
        self.assertNotEqual(quantized["logprobs"], self.result()["logprobs"])

    def test_a_mismatch_names_both_sides(self) -> None:
        for model, name, found in [
            ("awq", "gptq_marlin", "is awq with uint4"),
            ("gptq", "fp8", "is gptq with uint4"),
            ("fp8-static", "marlin", "is fp8 with fp8_e4m3fn"),
            ("fp8-static", "fbgemm_fp8", "is fp8 with fp8_e4m3fn"),
            ("fp8-static", "ptpc_fp8", "is fp8 with fp8_e4m3fn"),
            ("wide", "awq", "not quantized"),
        ]:
            self.use(model)
            flags = ("--quantization", name)
            self.assert_refused(f"quantization is {name},", found, flags=flags, status=2)

    def test_settings_in_a_file_of_their_own(self) -> None:
        for model, file, settings in [
            ("gptq-act-order", "quantize_config.json", {"bits": 4, "group_size": 32, "sym": False}),
            ("awq", "quant_config.json", {"w_bit": 4, "q_group_size": 64, "zero_point": True}),
            ("fp8-modelopt", "hf_quant_config.json", {"quantization": {"quant_algo": "FP8"}}),
        ]:
            self.use(model)
            expected = self.result()
            del self.config["quantization_config"]
            self.write()
            self.assert_refused("config.json")
            (self.folder / file).write_text(json.dumps(settings))
            self.assertEqual(self.result(), expected)

    def test_old_gptq_with_zero_biases_no_order_and_a_file_name_of_its_own(self) -> None:
        self.use("gptq")
        expected = self.result()
        self.tensors = {name: t for name, t in self.tensors.items() if "g_idx" not in name}
        self.tensors[f"{UP}.bias"] = Tensor("F16", (384,), bytes(768))
        self.write()
        (self.folder / "model.safetensors").rename(self.folder / "gptq_model-4bit.safetensors")
        self.assertEqual(self.result(), expected)
        self.overwrite(f"{UP}.bias", 767, b"\x3c")
        self.assert_refused(f"{UP}.bias", "is not zero")

    def test_old_fp8_with_act_scales_and_vectors_for_scalars(self) -> None:
        self.use("fp8-static")
        expected = self.result()
        self.tensors = {
            name.replace("input_scale", "act_scale"): Tensor(t.dtype, t.shape or (1,), t.data)
            for name, t in self.tensors.items()
        }
        self.write()
        self.assertEqual(self.result(), expected)

    def test_the_kv_scheme_decides_an_unset_cache_type(self) -> None:
        for model, settings in [
            ("fp8-static", {"kv_cache_scheme": "static"}),
            ("fp8-modelopt", {"kv_cache_quant_algo": "FP8"}),
            ("wide", {"quant_method": "compressed-tensors", "kv_cache_scheme": FLOAT8}),
        ]:
            self.use(model)
            self.assertEqual(self.result()["kv_cache_dtype"], self.config["dtype"])
            self.write(**settings)
            self.assertEqual(self.result()["kv_cache_dtype"], "fp8_e4m3fn")
            chosen = self.result("--kv-cache-dtype", "fp8_e5m2")
            self.assertEqual(chosen["kv_cache_dtype"], "fp8_e5m2")

    def test_nan_weights(self) -> None:
        for code in (b"\x7f", b"\xff"):
            self.use("fp8-channels")
            self.overwrite(f"{UP}.weight", 272 * 192 - 1, code)
            self.assert_refused(f"{UP}.weight holds NaN")
        self.use("wide")
        self.overwrite(f"{UP}.weight", 4 * 256 * 7, scalar(math.inf).data)
        self.assert_refused(UP, "row 7 holds NaN or infinity", flags=("--quantization", "fp8"))

    def test_bad_scales(self) -> None:
        for suffix, tensor, phrase in [
            ("weight_scale", scalar(math.nan), "NaN or infinity"),
            ("weight_scale", Tensor("F32", (3,), bytes(12)), "has the shape [3]"),
            ("input_scale", scalar(0), "positive and finite"),
            ("weight_zero_point", Tensor("I8", (1,), b"\1"), "is not zero"),
        ]:
            self.use("fp8-static")
            self.tensors[f"{UP}.{suffix}"] = tensor
            self.write()
            self.assert_refused(f"{UP}.{suffix}", phrase)

    def test_a_nan_scale_in_each_layout(self) -> None:
        for model in ("gptq", "gptq-act-order", "awq", "fp8-blocks", "fp8-channels", "w4a16"):
            self.use(model)
            name = next(n for n in self.tensors if n.startswith(UP) and "scale" in n)
            self.overwrite(name, len(self.tensors[name].data) - 2, b"\xff\x7f")
            self.assert_refused(name, "NaN")

    def test_missing_tensors(self) -> None:
        for model, suffix in [
            ("fp8-static", "weight_scale"),
            ("fp8-static", "input_scale"),
            ("gptq-act-order", "qzeros"),
            ("awq", "scales"),
            ("w4a16-act-order-odd-sizes", "weight_zero_point"),
        ]:
            self.use(model)
            del self.tensors[f"{UP}.{suffix}"]
            self.write()
            self.assert_refused(f"{UP}.{suffix} is missing")

    def test_group_indices_that_do_not_fit(self) -> None:
        for group in (1, 2, -1):
            self.use("gptq")
            self.overwrite(f"{UP}.g_idx", 0, struct.pack("<i", group))
            self.assert_refused(f"{UP}.g_idx", "groups of 128")

    def test_tensors_of_another_method(self) -> None:
        self.use("gptq")
        self.write(quant_method="awq")
        self.assert_refused("q_proj.qweight has the shape")
        self.write(quant_method="fp8")
        self.assert_refused("q_proj.qweight holds packed integers")

    def test_a_missing_expert(self) -> None:
        self.use("mixtral")
        name = "model.layers.1.block_sparse_moe.experts.4.w3.weight"
        del self.tensors[name]
        self.write()
        self.assert_refused(f"{name} is missing")

    def test_fused_experts_of_another_count(self) -> None:
        self.use("qwen3-moe-fused")
        name = "model.layers.1.mlp.experts.gate_up_proj"
        self.tensors[name] = Tensor("F32", (3, 512, 256), self.tensors[name].data)
        self.write()
        self.assert_refused(f"{name} has the shape [3, 512, 256]")

    def test_a_fused_block_that_spans_gate_and_up(self) -> None:
        self.use("qwen3-moe-fp8-blocks-fused")
        self.write(weight_block_size=[130, 128])
        self.assert_refused("gate_up_proj_scale_inv spans both gate and up")

    def test_dummy_weights_of_every_kind_give_finite_and_uneven_results(self) -> None:
        for name in [
            *("fp8-static", "fp8-blocks", "gptq-8-bit-v2", "gptq-overrides-and-head"),
            *("w4a16-act-order-odd-sizes", "qwen2-moe-fp8", "qwen3-moe-awq", "opt", "gpt2"),
        ]:
            self.replace_folder(FORMAT_MODELS[name].config, {})
            for logprob in self.result("--load-format", "dummy")["logprobs"]:
                self.assertTrue(-math.log(VOCAB_SIZE) + 0.1 < logprob < -0.01, (name, logprob))


if __name__ == "__main__":
    unittest.main()
