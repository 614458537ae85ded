"""The peers run in one other process, which imports torch once and may crash alone."""

import json
import select
import subprocess
import sys
from pathlib import Path
from typing import Any

from .row import Json, Memory, NotMeasured

WORKER = Path(__file__).parents[1] / "peer_worker.py"


class Peers:
    def __init__(self, device: str, timeout: float) -> None:
        self.device, self.timeout = device, timeout
        self.worker: subprocess.Popen[str] | None = None
        self.memory = Memory()

    def start(self) -> subprocess.Popen[str]:
        """It touches the device only when asked, so it can start while Tenon runs."""
        if not self.worker:
            command = [sys.executable, WORKER, self.device]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.worker = subprocess.Popen(command, text=True, **pipes)
        return self.worker

    def stop(self) -> None:
        if self.worker:
            self.worker.kill()
            self.worker.communicate()
        self.worker = None

    def results(self) -> Json:
        return {k: v for k, v in self.memory.outcomes.items() if not isinstance(v, NotMeasured)}

    def measure(self, *request: object) -> Any:  # noqa: ANN401
        """The request is the name of a function in peer_worker.py, and its arguments."""
        line = json.dumps(request)
        return self.memory.once(line, lambda: self._ask(line))

    def _ask(self, line: str) -> object:
        worker = self.start()
        try:
            print(line, file=worker.stdin, flush=True)
            has_answered = select.select([worker.stdout], [], [], self.timeout)[0]
            reply = json.loads(worker.stdout.readline() if has_answered else "")
        except (BrokenPipeError, json.JSONDecodeError):
            self.stop()
            raise NotMeasured("PyTorch's process died or hung; see standard error") from None
        if "error" in reply:
            raise NotMeasured(reply["error"][:400])
        return reply["result"]
