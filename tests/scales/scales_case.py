"""What the tests of scales share: a scratch folder with the uneven model and its text."""

import json
from typing import Any

from program import BUILD_DIR, ProgramTest, Result
from uneven_model import TEXT, write_uneven_model


class ScalesTest(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment["TENON_PLUGIN_PATH"] = str(BUILD_DIR / ".libs")
        self.write("etc/tenon.ini", "[backend]\nbackend = cpu\n[plugin:cpu]\nthreads = 1\n")
        self.write("text.txt", TEXT)
        write_uneven_model(self.folder / "model")

    def scales_flags(self, content: object) -> tuple[str, ...]:
        """Writes the file, and asks for an E4M3 cache with it."""
        self.write("scales.json", json.dumps(content))
        return ("--kv-cache-dtype", "fp8", "--quantization-param-path", "scales.json")

    def perplexity(self, *words: str, model: str = "model", status: int = 0) -> Result:
        return self.tenon("perplexity", model, "--text", "text.txt", *words, status=status)

    def score(self, *words: str, model: str = "model") -> dict[str, Any]:
        """The JSON report, with standard error under "log"."""
        result = self.perplexity("--json", *words, model=model)
        return json.loads(result.stdout) | {"log": result.stderr}

    def entries(self) -> set[str]:
        return {path.name for path in self.folder.iterdir()}
