"""`tenon serve` on a port that the system chooses, and a plain client for it."""

import http.client
import json
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any, TypeVar

Json = dict[str, Any]
Value = TypeVar("Value")

PATIENCE = 120  # seconds; only a failing test waits that long
COMPLETIONS, CHAT = "/v1/completions", "/v1/chat/completions"


def wait_until(condition: Callable[[], Value], what: str) -> Value:
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.005)
    return value


def strict_json(text: bytes) -> Json:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text.decode(), parse_constant=refuse)


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    body: bytes

    @property
    def json(self) -> Json:
        return strict_json(self.body)


class Call:
    """A request that has been sent, and whose reply can be read at any pace."""

    def __init__(self, connection: http.client.HTTPConnection) -> None:
        self.connection = connection
        self.response: http.client.HTTPResponse | None = None

    def begin(self) -> http.client.HTTPResponse:
        self.response = self.response or self.connection.getresponse()
        return self.response

    def reply(self) -> Reply:
        response = self.begin()
        reply = Reply(response.status, response.headers, response.read())
        self.close()
        return reply

    def events(self) -> Iterator[Json]:
        """Holds the stream to its exact framing, up to [DONE]."""
        response = self.begin()
        assert response.status == 200, response.read()
        while (line := response.readline()) != b"data: [DONE]\n":
            assert line.startswith(b"data: {") and line.endswith(b"}\n"), line
            assert response.readline() == b"\n"
            yield strict_json(line.removeprefix(b"data: "))
        assert response.read() == b"\n"
        self.close()

    def close(self) -> None:
        if self.response:
            self.response.close()
        self.connection.close()


class Server:
    def __init__(self, *command: object, environment: dict[str, str] | None = None) -> None:
        self.log_file = tempfile.NamedTemporaryFile()
        words = [*map(str, command), "--port=0"]
        self.process = subprocess.Popen(words, stderr=self.log_file, env=environment)
        found = self.await_log(r"listening on (\S+:(\d+))\n")
        self.url, self.port = found[1], int(found[2])

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *failure: object) -> None:
        self.process.kill()
        self.process.wait()
        self.log_file.close()

    @property
    def log(self) -> str:
        return Path(self.log_file.name).read_text()

    def await_log(self, pattern: str) -> re.Match[str]:
        def look() -> re.Match[str] | None:
            has_exited = self.process.poll() is not None
            found = re.search(pattern, self.log)
            assert found or not has_exited, self.log
            return found

        return wait_until(look, pattern)

    def ready(self) -> "Server":
        self.await_log("notice: serving ")
        return self

    def exit_status(self) -> int:
        return self.process.wait(PATIENCE)

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def raw_socket(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def send(self, path: str, body: object = None, method: str = "", **headers: str) -> Call:
        connection = self.connect()
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        connection.request(method or ("GET" if body is None else "POST"), path, data, headers)
        return Call(connection)

    def call(self, path: str, body: object = None, method: str = "", **headers: str) -> Reply:
        return self.send(path, body, method, **headers).reply()

    def post(self, path: str, **body: object) -> Json:
        reply = self.call(path, body)
        assert reply.status == 200, reply.body
        return reply.json

    def stream(self, path: str, **body: object) -> Call:
        return self.send(path, body | {"stream": True})

    def metric(self, name: str, label: str = "") -> float:
        page = self.call("/metrics").body.decode()
        (value,) = re.findall(rf"^{name}{{.*{label}.*}} (\S+)$", page, re.MULTILINE)
        return float(value)

    def await_metric(self, name: str, value: float, label: str = "") -> None:
        wait_until(lambda: self.metric(name, label) == value, f"{name} to be {value}")

    def resident_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+) kB", status)[1]) * 1024
