"""Compares Tenon's text and token ids with transformers' apply_chat_template, over many chats.

Needs transformers and jinja2. MODEL is a folder or a hub name. Each TEMPLATE file is tried with its
tokenizer; without any, the model's own template is.
Usage: python tests/chat/compare.py build/tests/chat/test_recorded MODEL [TEMPLATE...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from conversations import ORDINARY
from huggingface_hub import snapshot_download
from oracle import outcome, to_json
from transformers import AutoTokenizer, PreTrainedTokenizerFast

FILES = ["*.json", "*.jinja", "*.txt", "tokenizer.model"]


def main(program: str, model: str, *files: str) -> int:
    folder = model if Path(model).is_dir() else snapshot_download(model, allow_patterns=FILES)
    # AutoTokenizer may replace parts of tokenizer.json with its own idea of the model's class.
    reader = PreTrainedTokenizerFast if Path(folder, "tokenizer.json").exists() else AutoTokenizer
    tokenizer = reader.from_pretrained(folder)
    templates = {file: Path(file).read_text(encoding="utf-8") for file in files} or {model: None}
    cases = [
        {
            "name": f"case {name}",
            "template": template,
            "outcomes": [outcome(tokenizer, template, chat) for chat in ORDINARY],
        }
        for name, template in templates.items()
    ]
    suite = {"folder": str(Path(folder).resolve()), "chats": ORDINARY, "cases": cases}
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as expected:
        expected.write(to_json([suite]))
        expected.flush()
        return subprocess.run([program, expected.name], check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
