"""What a vendor does: builds plugins/example against an install alone, checks it and runs it."""

import json
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path
from typing import Any

from engine.engine_case import CONFIG, byte_tokenizer
from program import BUILD_DIR, ProgramTest
from seeded_model import seeded_weights, write_model

SIZED_STRUCT = r"(\{\n    uint32_t size;.*?\n)(\} tenon_\w+;)"
# Leaves out the large cases, which take plain loops seconds.
CASES = "device,linear.shapes,linear.o,ffn,cache,attention.mixed,embed,sample,chain"


class Example(ProgramTest):
    def output_of(self, *command: str | Path) -> str:
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout.strip()

    def install_tenon(self) -> Path:
        """Returns the plugin header. From here on, nothing of the source or the build is used."""
        self.environment = {k: v for k, v in self.environment.items() if not k.startswith("MAKE")}
        stage = self.folder / "stage"
        self.output_of("make", "-C", BUILD_DIR, "install", f"DESTDIR={stage}")
        (self.program,) = (path for path in stage.glob("**/tenon") if path.is_file())
        (description,), (cpu,) = stage.glob("**/tenon.pc"), stage.glob("**/cpu.so")
        self.example = next(stage.glob("**/example.h")).parent
        self.environment["PKG_CONFIG_PATH"] = str(description.parent)
        plugin_folder = self.output_of("pkg-config", "--variable=plugindir", "tenon")
        self.assertEqual(Path(f"{stage}{plugin_folder}"), cpu.parent)
        self.environment["PKG_CONFIG_SYSROOT_DIR"] = str(stage)
        return next(stage.glob("**/backend.h"))

    def install_example(self, name: str) -> None:
        source = shutil.copytree(self.example, self.folder / f"source-{name}")
        compiler = [f"CC={os.environ['TEST_CC']}", "CFLAGS=-O1 -Werror"]
        self.output_of(
            "make", "-C", source, "install", *compiler, f"plugindir={self.folder}/{name}"
        )
        self.write(
            "etc/tenon.ini",
            f"[backend]\nbackend = example\nplugin_path = {self.folder}/{name}\n"
            "[plugin:example]\nmemory_mib = 512\n",
        )

    def generate(self, *words: str) -> dict[str, Any]:
        request = ["--prompt", "Mortise and tenon", "--max-tokens", "24", "--temperature", "0.9"]
        return json.loads(self.tenon("generate", "model", *request, "--json", *words).stdout)

    def assert_generates_as_cpu_does(self) -> None:
        got, wanted = self.generate(), self.generate("--backend", "cpu", "--dtype", "float32")
        self.assertEqual((got["backend"], wanted["backend"]), ("example", "cpu"))
        self.assertEqual((got["text"], got["token_ids"]), (wanted["text"], wanted["token_ids"]))
        self.assertEqual(len(got["token_ids"]), 24)
        for ours, theirs in zip(got["logprobs"], wanted["logprobs"], strict=True):
            self.assertAlmostEqual(ours, theirs, delta=1e-4)

    def test_from_the_install_to_generated_text(self) -> None:
        header = self.install_tenon()
        write_model(self.folder / "model", CONFIG, seeded_weights(CONFIG, "F16"))
        self.write("model/tokenizer.json", json.dumps(byte_tokenizer()))

        self.install_example("current")
        self.assert_generates_as_cpu_does()
        self.assertEqual(self.probe()["device"], "example:0")
        words = ["conform", "--quick", "--head-size", "64", "--cases", CASES, "--json"]
        results = json.loads(self.tenon(*words).stdout)["results"]
        passed = {each["case"] for each in results if each["outcome"] == "passed"}
        self.assertLessEqual({"attention.mixed", "chain.plain", "sample.every_field"}, passed)

        text = header.read_text()
        for name, pattern, replacement in [
            ("longer", SIZED_STRUCT, r"\1    uint64_t later[4];\n\2"),
            ("shorter", r"    const tenon_graph_ops \*graph;.*?(\} tenon_backend;)", r"\1"),
        ]:
            with self.subTest(f"built with a header whose tables are {name}"):
                header.write_text(re.sub(pattern, replacement, text, flags=re.DOTALL))
                self.assertNotEqual(header.read_text(), text)
                self.install_example(name)
                self.assert_generates_as_cpu_does()


if __name__ == "__main__":
    unittest.main()
