"""The program in docs/embedding.md, built against an install through pkg-config."""

import os
import re
import shlex
import subprocess
import unittest

from engine_case import EngineCase
from program import BUILD_DIR, SOURCE_DIR

PAGE = SOURCE_DIR / "docs/embedding.md"


class Embedding(EngineCase):
    def output_of(self, *command: object, **variables: object) -> str:
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "TENON_P"))}
        environment |= {name: str(value) for name, value in variables.items()}
        done = subprocess.run(list(map(str, command)), env=environment, capture_output=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout.decode()

    def test_the_documented_program_prints_what_the_command_does(self) -> None:
        stage = self.folder / "stage"
        self.output_of("make", "-C", BUILD_DIR, "install", f"DESTDIR={stage}")
        (description,) = stage.glob("**/tenon.pc")
        (library,) = stage.glob("**/libtenon.so")
        (header,) = stage.glob("**/tenon.h")

        symbols = self.output_of("nm", "-D", "--defined-only", "--format=just-symbols", library)
        declared = re.findall(r"TENON_EXPORT [^(]*\b(\w+)\(", header.read_text())
        self.assertCountEqual(symbols.split(), declared)

        flags = self.output_of(
            *("pkg-config", "--cflags", "--libs", "tenon"),
            PKG_CONFIG_PATH=description.parent,
            PKG_CONFIG_SYSROOT_DIR=stage,
        )
        source, program = self.folder / "example.c", self.folder / "example"
        source.write_text(re.search(r"```c\n(.*?)```", PAGE.read_text(), re.DOTALL)[1])
        compiler = shlex.split(os.environ["TEST_CC"])
        self.output_of(*compiler, "-Werror", source, "-o", program, *shlex.split(flags))

        self.add_tokenizer()
        variables = {"LD_LIBRARY_PATH": library.parent, "TENON_BACKEND": "cpu"}
        text = self.output_of(program, TENON_MODEL=self.model, **variables)
        expected = self.tenon("generate", prompt="A tenon is", max_tokens=32, temperature=0)
        self.assertEqual(text + "\n", expected.output)
        self.assertGreater(len(text), 16)


if __name__ == "__main__":
    unittest.main()
