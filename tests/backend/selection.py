"""Checks a row of the table in docs/backends.md against Tenon's own plugins, without a GPU."""

from typing import Any

from program import ProgramTest

FN_TYPES = {
    "fp8": "fp8_e4m3fn",
    "fp8_e4m3": "fp8_e4m3fn",
    "fp8_e5m2": "fp8_e5m2",
    "fp8_e4m3fn": "fp8_e4m3fn",
}
FNUZ_TYPES = {name: name for name in ["fp8_e4m3fnuz", "fp8_e5m2fnuz"]}
WIDE_TYPES = {name: name for name in ["float16", "bfloat16"]}


class SelectionTest(ProgramTest):
    def plan(self, device: str, cache: str, *words: str, status: int = 0) -> dict[str, Any]:
        words += ("--dtype", cache) if cache in WIDE_TYPES else ()
        return self.probe(
            "--assume-device", device, "--kv-cache-dtype", cache, *words, status=status
        )

    def check_row(
        self, device: str, plugin: str, fp8: str, types: dict[str, str] = FN_TYPES
    ) -> None:
        for request, exact in (types | WIDE_TYPES).items():
            with self.subTest(device=device, request=request):
                report = self.plan(device, request)
                support = "native" if request in WIDE_TYPES else fp8
                self.assertEqual(
                    [report[key] for key in ["backend", "kv_cache_dtype", "support", "log"]],
                    [plugin, exact, support, ""],
                )
        self.plan(device, "fp8", "--require-native", status=int(fp8 != "native"))
