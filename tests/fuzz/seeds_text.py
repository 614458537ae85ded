"""Seeds for tokenizers and chat templates, from the files of tests/text and tests/chat."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from chat import conversations, snippets
from seeds_checkpoint import Files

TESTS_DIR = Path(__file__).resolve().parents[1]
TEXT = " The tenon's 1234 é́榫🪚\n\n<s></s> <|im_end|>\t "


def _with_few_words(tokenizer: dict[str, Any]) -> dict[str, Any]:
    """Otherwise nearly every change would fall among the words."""
    model = tokenizer["model"]
    merges = model["merges"][:6]
    pairs = [merge.split(" ") if isinstance(merge, str) else merge for merge in merges]
    kept = {word for pair in pairs for word in (*pair, "".join(pair))}
    kept |= {"<unk>", "<0x0A>", "<0xC3>", "▁", "Ġ", *"The"}
    vocab = {word: number for word, number in model["vocab"].items() if word in kept}
    return tokenizer | {"model": model | {"vocab": vocab, "merges": merges}}


def tokenizer() -> Iterator[Files]:
    for folder in sorted((TESTS_DIR / "text/recorded").iterdir()):
        files = {path.name: path.read_bytes() for path in sorted(folder.iterdir())}
        del files["cases.json"]
        if whole := files.get("tokenizer.json"):
            files["tokenizer.json"] = _with_few_words(json.loads(whole))
        yield files | {"text": TEXT}
    named = [{"name": name, "template": "{{ bos_token }}"} for name in ("default", "tool_use")]
    added = {"9": {"content": "<x>", "special": True, "lstrip": True}}
    yield {
        "tokenizer.json": (TESTS_DIR / "engine/small_model/tokenizer.json").read_bytes(),
        "tokenizer_config.json": {"chat_template": named, "added_tokens_decoder": added},
        "text": "a é<x></s>",
    }


def template() -> Iterator[Files]:
    question = {"messages": [conversations.QUESTION]}
    for source in snippets.SOUND:
        variables = {name: v for name, v in snippets.VARIABLES.items() if name in source}
        yield {"template": source, "chat": question | {"chat_template_kwargs": variables}}
    calling = conversations.say("assistant", "", tool_calls=[conversations.SAW])
    messages = [conversations.SYSTEM, conversations.QUESTION, calling, conversations.SAWN]
    for path in (TESTS_DIR / "chat/templates/workshop.jinja", TESTS_DIR / "server/tools.jinja"):
        for chat in (
            {"messages": messages, "tools": conversations.TOOLS},
            {"messages": [conversations.QUESTION, conversations.say("assistant", "A")]}
            | {"continue_final_message": True, "add_generation_prompt": False},
        ):
            yield {"template": path.read_bytes(), "chat": chat}
