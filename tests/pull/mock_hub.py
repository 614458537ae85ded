"""The three routes of the Hugging Face hub that a download uses, on loopback, with faults."""

import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

NAME = "org/model"
PAGE_SIZE = 3


def describe(name: str, content: bytes) -> dict:
    git_hash = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
    entry = {"type": "file", "path": name, "size": len(content), "oid": git_hash}
    if name.endswith((".safetensors", ".bin")):
        entry["lfs"] = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content)}
    return entry


class MockHub(ThreadingHTTPServer):
    def __init__(self, files: dict[str, bytes]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = files
        self.commit = "a" * 40
        self.token: str | None = None  # that the hub demands
        self.storage: MockHub | None = None  # where files are redirected to
        self.honours_ranges = True
        self.cut_after: int | None = None  # bytes of each reply
        self.pause_after: int | None = None  # bytes of a longer reply, until may_go_on
        self.has_paused, self.may_go_on = threading.Event(), threading.Event()
        self.budget: int | None = None  # file requests, after which all are refused
        self.wrong_content: dict[str, bytes] = {}
        self.downloads: list[tuple[str, int]] = []  # name and first byte
        self.authorizations: set[str | None] = set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def url(self, host: str = "127.0.0.1") -> str:
        return f"http://{host}:{self.server_port}"

    def stop(self) -> None:
        self.may_go_on.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: MockHub

    def log_message(self, *_: object) -> None:
        pass

    def reply(self, status: int, body: bytes = b"", cut: int | None = None, **headers: str) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content_Length": str(len(body))}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        body, pause = body[:cut], self.server.pause_after
        with contextlib.suppress(ConnectionError):
            if pause and len(body) > pause:
                self.wfile.write(body[:pause])
                self.server.has_paused.set()
                self.server.may_go_on.wait(60)
                body = body[pause:]
            self.wfile.write(body)

    def send_page(self, folder: str, start: int) -> None:
        files = self.server.files
        below = set() if folder else {name.split("/")[0] for name in files if "/" in name}
        entries = [{"type": "directory", "path": name, "oid": "0" * 40} for name in below - {".."}]
        for name, content in files.items():
            if name.rpartition("/")[0] == folder or name.startswith(".."):
                entries.append(describe(name, content))
        end = start + PAGE_SIZE
        link = f'<{self.server.url()}{urlsplit(self.path).path}?cursor={end}>; rel="next"'
        headers = {"Link": link} if end < len(entries) else {}
        self.reply(200, json.dumps(entries[start:end]).encode(), **headers)

    def send_file(self, name: str) -> None:
        hub = self.server
        content = hub.wrong_content.get(name, hub.files[name])
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        hub.downloads.append((name, start))
        if hub.storage:
            self.reply(302, b"moved", Location=hub.storage.url("localhost") + self.path)
        elif hub.budget is not None and len(hub.downloads) > hub.budget:
            self.reply(410)
        elif start and hub.honours_ranges:
            extent = f"bytes {start}-{len(content) - 1}/{len(content)}"
            self.reply(206, content[start:], hub.cut_after, Content_Range=extent)
        else:
            self.reply(200, content, hub.cut_after)

    def do_GET(self) -> None:
        hub = self.server
        url = urlsplit(self.path)
        folder, _, last = url.path.rpartition("/")
        hub.authorizations.add(self.headers["Authorization"])
        revisions = ("main", "refs/pr/1", hub.commit)
        if hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            self.reply(401)
        elif folder == f"/api/models/{NAME}/revision" and unquote(last) in revisions:
            self.reply(200, json.dumps({"sha": hub.commit}).encode())
        elif url.path.startswith(tree := f"/api/models/{NAME}/tree/{hub.commit}"):
            start = int(url.query.removeprefix("cursor=") or 0)
            self.send_page(url.path.removeprefix(tree).lstrip("/"), start)
        elif url.path.startswith(files := f"/{NAME}/resolve/{hub.commit}/"):
            self.send_file(unquote(url.path.removeprefix(files)))
        else:
            self.reply(404)
