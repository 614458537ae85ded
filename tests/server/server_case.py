"""Servers on a small seeded model, whose tokens are bytes."""

import json
import os
import subprocess
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path

from engine.engine_case import BACKENDS, CONFIG, byte_tokenizer
from model.seeded_model import seeded_weights, write_model
from program import BUILD_DIR, PROGRAM
from running_server import PATIENCE, Json, Reply, Server

BEGIN, END = 256, 257  # the special tokens <s> and </s>
MAX_LENGTH = 4096
TEMPLATE = (
    "{% for m in messages %}{% if m.role == 'wizard' %}{{ raise_exception('no wizards') }}"
    "{% endif %}{{ bos_token }}{{ m.role }}:{{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}{{ bos_token }}{{ speaker or 'assistant' }}:{% endif %}"
)
GREEDY = {"temperature": 0, "ignore_eos": True}
LETTERS = list(b"abcdefghijklmnopqrstuvwxyz")

# The sanitizers hold freed memory back, so figures of memory mean nothing under them.
IS_SANITIZED = "-fsanitize" in (BUILD_DIR / "Makefile").read_text()


def write_chat_model(folder: Path, scripts: Sequence[str] = (), special: str = "") -> Path:
    """Each of `scripts` is one more token, from END + 1 on."""
    config = CONFIG | {"vocab_size": END + 1 + len(scripts), "num_hidden_layers": 1}
    config |= {"eos_token_id": END, "max_position_embeddings": MAX_LENGTH}
    write_model(folder, config, seeded_weights(config))
    tokenizer = byte_tokenizer()
    for token, text in enumerate(["<s>", "</s>", *scripts], BEGIN):
        is_special = token <= END or text == special
        tokenizer["added_tokens"].append({"id": token, "content": text, "special": is_special})
    settings = {"bos_token": "<s>", "eos_token": "</s>", "chat_template": TEMPLATE}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def saying_token(token: int) -> Json:
    """The fields that make this token the whole answer."""
    tokens = [token]
    return {
        "allowed_token_ids": tokens,
        "stop_token_ids": tokens,
        "include_stop_str_in_output": True,
    }


class ServerCase(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.model = write_chat_model(cls.folder / "model")

    @classmethod
    def start(
        cls, *flags: object, backend: str = "cpu", model: Path | None = None, **variables: str
    ) -> Server:
        """It may still be loading."""
        engine = ["--backend", BACKENDS[backend], "--plugin-option", f"{backend}.threads=1"]
        command = [PROGRAM, "serve", model or cls.model, *engine, *flags]
        return Server(*command, environment=os.environ | variables)

    @classmethod
    def stop(cls, server: Server) -> None:
        """By SIGTERM, so that the sanitizers get to report leaks."""
        with server:
            server.process.terminate()
            assert server.exit_status() == 0, server.log

    @classmethod
    def share_server(cls, *flags: object) -> Server:
        server = cls.start(*flags)
        cls.addClassCleanup(cls.stop, server)
        return server.ready()

    def serve(self, *flags: object, **options: object) -> Server:
        server = self.start(*flags, **options)
        self.addCleanup(self.stop, server)
        return server.ready()

    def tenon(self, *words: object, status: int = 0, **variables: str) -> tuple[str, str]:
        """Its output and its log."""
        done = subprocess.run(
            [PROGRAM, *map(str, words)],
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            env=os.environ | variables,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout, done.stderr

    def assert_error(self, reply: Reply, status: int, mention: str) -> None:
        self.assertEqual(reply.status, status, reply.body)
        self.assertEqual(reply.headers["Content-Type"], "application/json")
        error = reply.json["error"]
        self.assertEqual(list(error), ["message", "type", "param", "code"])
        self.assertEqual(error["code"], status)
        self.assertIn(mention, error["message"])
