"""Writes each target's first inputs. All of them are valid."""

import json
from pathlib import Path

import seeds_checkpoint
import seeds_server
import seeds_text
from seeds_checkpoint import Files

SOURCE_DIR = Path(__file__).resolve().parents[2]
FINDINGS_DIR = SOURCE_DIR / "tests/fuzz/findings"

SEEDS = {
    "safetensors": seeds_checkpoint.safetensors,
    "torch": seeds_checkpoint.torch,
    "model_config": seeds_checkpoint.model_config,
    "scales": seeds_checkpoint.scales,
    "tokenizer": seeds_text.tokenizer,
    "template": seeds_text.template,
    "request": seeds_server.request,
    "schema": seeds_server.schema,
    "ini": seeds_server.ini,
}


def _bytes(content: object) -> bytes:
    if isinstance(content, bytes):
        return content
    text = content if isinstance(content, str) else json.dumps(content, separators=(",", ":"))
    return text.encode()


def join(files: Files) -> bytes:
    """The form that folder.h describes."""
    return b"\n".join(f"==> {name} <==\n".encode() + _bytes(c) for name, c in files.items())


def write_seeds(target: str, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, files in enumerate(SEEDS[target]()):
        paths.append(folder / f"seed-{number}")
        paths[-1].write_bytes(join(files))
    return paths
