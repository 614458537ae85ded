"""The public headers only add to the baseline, and the check can tell."""

import shutil
import sys
import unittest

from abi import breaks, read_headers

SKIPPED = 77
REMEDY = "Only additions may follow a release; before one, tests/kit/abi.py writes a new baseline."


def edited(*edits: tuple[str, str]) -> dict[str, str]:
    headers = read_headers()
    for old, new in edits:
        (name,) = (name for name, text in headers.items() if old in text)
        headers[name] = headers[name].replace(old, new, 1)
    return headers


def appended(struct: str, member: str) -> tuple[str, str]:
    return f"}} {struct};", f"{member};\n}} {struct};"


class Abi(unittest.TestCase):
    def test_the_headers_keep_to_the_baseline(self) -> None:
        if report := breaks(read_headers()):
            self.fail(f"{report}\n{REMEDY}")

    def test_additions_pass(self) -> None:
        headers = edited(
            appended("tenon_verdict", "uint64_t later"),
            appended("tenon_gemm_ops", "void (*later)(void)"),
            appended("tenon_backend", "const struct later_ops *later"),
            ("} tenon_dtype;", "    TENON_DTYPE_LATER = 99,\n} tenon_dtype;"),
            ("#define TENON_NO_TOKEN", "#define TENON_LATER 3\n#define TENON_NO_TOKEN"),
            ("#define TENON_BACKEND_MINOR ", "#define TENON_BACKEND_MINOR 1 + "),
            ("/* ---- Text ---- */", "TENON_EXPORT void tenon_later(void);"),
        )
        self.assertEqual(breaks(headers), "")

    def test_each_kind_of_break_fails(self) -> None:
        growth = appended("tenon_plan", "uint64_t later")
        for named, *edits in [
            ("padded_rows", ("padded_rows, padded_outputs;", "padded_outputs, padded_rows;")),
            ("graph_key", ("uint64_t graph_key", "double graph_key"), growth),
            ("graph_key", ("uint64_t graph_key", "uint64_t earlier, graph_key")),
            ("graph_key", ("uint64_t graph_key", "uint64_t renamed")),
            ("tenon_sample", appended("tenon_sample", "uint64_t in_a_fixed_layout")),
            ("in_padding", ("bool is_logits;", "bool is_logits, in_padding;")),
            ("tenon_device_ops", ("uint64_t mark, uint32_t timeout_ms", "uint64_t mark")),
            ("TENON_DTYPE_UINT8", ("TENON_DTYPE_UINT8 = 9", "TENON_DTYPE_UINT8 = 98")),
            ("TENON_FEATURE_RANKS", ("RANKS = 1 << 5", "RANKS = 1 << 30")),
            ("TENON_NO_TOKEN", ("TENON_NO_TOKEN (-1)", "TENON_NO_TOKEN (-2)")),
            ("tenon_version", ("TENON_EXPORT const char *tenon_version(void);", "")),
        ]:
            with self.subTest(edits):
                self.assertIn(named, breaks(edited(*edits)))


if __name__ == "__main__":
    if not all(map(shutil.which, ["abidiff", "gcc"])):
        print("This needs gcc and abigail-tools.")
        sys.exit(SKIPPED)
    unittest.main()
