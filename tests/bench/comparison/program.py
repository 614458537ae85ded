"""Runs the tenon program, and reads its reports."""

import json
import shlex
import subprocess
from pathlib import Path

from .row import Json, Memory, NotMeasured


class Program:
    def __init__(
        self, path: str, backend: list[str], engine_flags: list[str], timeout: float
    ) -> None:
        self.path, self.backend, self.timeout = path, backend, timeout
        self.engine_flags = engine_flags
        self.memory = Memory()

    def command(self, *words: object) -> list[str]:
        return [self.path, *map(str, words), *self.backend, "--json", "--log-level", "warning"]

    def run(self, *words: object, timeout: float | None = None) -> tuple[str, str]:
        """What it printed, even if it then failed, and the cause of a failure."""
        command = self.command(*words)
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, errors="replace"
        ) as process:
            try:
                output, log = process.communicate(timeout=timeout or self.timeout)
            except subprocess.TimeoutExpired:
                process.kill()
                output, log = process.communicate()[0], "it ran out of time; raise --timeout"
        if process.returncode == 0:
            return output, ""
        return output, f"{log.strip()[-400:]} (status {process.returncode}: {shlex.join(command)})"

    def report(self, *words: object, timeout: float | None = None) -> Json:
        def measure() -> Json:
            output, failure = self.run(*words, timeout=timeout)
            if failure:
                raise NotMeasured(failure)
            return json.loads(output)

        return self.memory.once(repr(words), measure)

    def card(self) -> str:
        report = self.report("probe", "--probe-isolation", "never")
        return next(d["name"] for d in report["devices"] if d["device"] == report["device"])

    def failed_checks(self, cases: list[str], flags: list[str]) -> dict[str, str]:
        """The causes, for those of the conformance cases that fail or do not run."""
        types = ["--dtype", "bfloat16", "--head-size", 128]
        output, failure = self.run("conform", *flags, *types, "--cases", ",".join(cases))
        try:
            results = json.loads(output)["results"]
        except json.JSONDecodeError:
            return dict.fromkeys(cases, failure)
        passed = {each["case"] for each in results if each["outcome"] == "passed"}
        causes = {case: f"it did not run {failure}" for case in cases if case not in passed}
        return causes | {r["case"]: r["detail"][:200] for r in results if r["outcome"] == "failed"}

    def kernel(self, name: str, *flags: object) -> Json:
        """One row of those that the flags select, which are all timed together."""
        words = ("bench", "kernels", "--dtype", "bfloat16", "--num-iters", 5, *flags)
        output, failure = self.memory.once(repr(words), lambda: self.run(*words))
        for line in output.splitlines():
            if json.loads(line)["name"] == name:
                return json.loads(line)
        raise NotMeasured(failure or f"bench kernels left out {name}")

    def bench(self, kind: str, model: Path, *flags: object, timeout: float | None = None) -> Json:
        words = ("bench", kind, model, "--load-format", "dummy", *flags, *self.engine_flags)
        return self.report(*words, timeout=timeout)
