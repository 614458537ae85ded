"""Reads the gfx942 machine code that the plugin embeds."""

import os
import re
import subprocess
import unittest
from functools import cache
from pathlib import Path

from program import BUILD_DIR
from rocm_case import PLUGIN, main

MFMA = {
    "float16": "v_mfma_f32_16x16x16_f16",
    "bfloat16": "v_mfma_f32_16x16x16_bf16",
    "e4m3": "v_mfma_f32_16x16x32_fp8_fp8",
}
ATTENTION = [
    f"{phase}_{size}_{cache_type}"
    for phase in ["decode", "prefill"]
    for size in [64, 80, 96, 128, 256]
    for cache_type in ["float16", "bfloat16", "e4m3", "e5m2"]
]
FORMATS = [f"{w}_{t}" for w in ["half", "fp8", "int4", "int8"] for t in ["float16", "bfloat16"]]
PRODUCTS = [
    f"{shape}_{name}"
    for shape in ["thin", "wide"]
    for name in [*FORMATS, "fp8_e4m3", "fp8_block_e4m3"]
]


def code_objects() -> list[Path]:
    return sorted((BUILD_DIR / "gfx942").glob("*.hsaco"))


def read_with(tool: str, flag: str) -> str:
    """The output of the LLVM tool that lies beside the compiler."""
    program = Path(os.environ["TEST_HIPCXX"]).resolve().with_name(tool)
    return "".join(
        subprocess.check_output([program, flag, path], text=True) for path in code_objects()
    )


@cache
def instructions() -> dict[str, set[str]]:
    parts = re.split(r"^\w+ <(\w+)>:$", read_with("llvm-objdump", "-d"), flags=re.M)[1:]
    return {
        name: set(re.findall(r"^\t(\w+)", code, re.M))
        for name, code in zip(parts[::2], parts[1::2], strict=True)
    }


@cache
def metadata() -> dict[str, dict[str, str]]:
    entries = re.split(r"^  - (?=\.)", read_with("llvm-readelf", "--notes"), flags=re.M)[1:]
    kernels = [dict(re.findall(r"^    \.(\w+): +(\S+)$", entry, re.M)) for entry in entries]
    return {kernel["name"]: kernel for kernel in kernels}


class CodeObjects(unittest.TestCase):
    def test_these_are_the_objects_in_the_plugin(self) -> None:
        plugin = (BUILD_DIR / f".libs/{PLUGIN}.so").read_bytes()
        self.assertEqual([path.read_bytes() in plugin for path in code_objects()], [True] * 3)
        self.assertEqual(instructions().keys(), metadata().keys())

    def test_every_matrix_kernel_has_the_mfma_of_its_type_and_wide_loads(self) -> None:
        for name in ATTENTION + PRODUCTS:
            with self.subTest(name):
                ending = name.rpartition("_")[2]
                widens = name in ATTENTION and ending in ["e4m3", "e5m2"]
                used = instructions()[name]
                self.assertEqual(
                    {i for i in used if "mfma" in i}, {MFMA["float16" if widens else ending]}
                )
                # An FP8 page of 80 dimensions gives a lane 40 bytes, which 16 does not divide.
                self.assertIn(f"global_load_dwordx{2 if widens and '_80_' in name else 4}", used)

    def test_no_kernel_spills_or_has_a_stack(self) -> None:
        self.assertGreater(metadata().keys(), set(ATTENTION + PRODUCTS))
        for name, kernel in metadata().items():
            with self.subTest(name):
                for field in ["vgpr_spill_count", "sgpr_spill_count", "private_segment_fixed_size"]:
                    self.assertEqual(kernel[field], "0", field)
                self.assertEqual(kernel["wavefront_size"], "64")
                self.assertLessEqual(int(kernel["group_segment_fixed_size"]), 64 << 10)

    def test_two_blocks_of_a_matrix_kernel_fit_a_compute_unit(self) -> None:
        for name in PRODUCTS + [name for name in ATTENTION if "_256_" not in name]:
            with self.subTest(name):
                self.assertLessEqual(int(metadata()[name]["vgpr_count"]), 256)
                self.assertLessEqual(int(metadata()[name]["group_segment_fixed_size"]), 32 << 10)


if __name__ == "__main__":
    main()
