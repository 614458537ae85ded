"""Records in recorded.json what transformers makes of the snippets and of templates/.

Needs transformers and jinja2. Usage: python tests/chat/record.py
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

from conversations import ORDINARY, QUESTION, Chat, spelling_out
from oracle import outcome, render, to_json
from snippets import FAULTY, SOUND, VARIABLES
from tokenizers import Tokenizer
from transformers import AutoTokenizer, PreTrainedTokenizerBase

HERE = Path(__file__).parent
Config = dict[str, Any]

BYTE_LEVEL = "smollm2", {"bos_token": "<|im_start|>", "eos_token": "<|im_end|>"}
PIECES = "mistral", {"bos_token": "<s>", "eos_token": "</s>"}
# Some Llama 2 folders look for their special tokens only after normalizing.
LATE_END = {"2": {"content": "</s>", "special": True, "normalized": True}}
NORMALIZED = "llama2", PIECES[1] | {"added_tokens_decoder": LATE_END}


def open_tokenizer(name: str, config: Config) -> PreTrainedTokenizerBase:
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(HERE.parent / "text/recorded" / name / "tokenizer.json", scratch)
        settings = config | {"tokenizer_class": "PreTrainedTokenizerFast"}
        Path(scratch, "tokenizer_config.json").write_text(json.dumps(settings))
        return AutoTokenizer.from_pretrained(scratch)


def suite(name: str, config: Config, chats: list[Chat], cases: list[dict]) -> dict[str, Any]:
    folder = f"tests/text/recorded/{name}"
    return {"folder": folder, "config": config, "chats": chats, "cases": cases}


def case(name: str, template: str, outcomes: list[dict]) -> dict[str, Any]:
    return {"name": f"case {name}", "template": template, "outcomes": outcomes}


def snippets() -> dict[str, Any]:
    tokenizer = open_tokenizer(*BYTE_LEVEL)
    chat = {"messages": [QUESTION], "chat_template_kwargs": VARIABLES}
    cases = [
        case(str(index), snippet, [outcome(tokenizer, snippet, chat, with_ids=False)])
        for index, snippet in enumerate(SOUND + FAULTY)
    ]
    # One slip in a sound snippet would leave all the rest of it untested.
    failed = {each["template"] for each in cases if "error" in each["outcomes"][0]}
    assert failed == set(FAULTY), failed ^ set(FAULTY)
    return suite(*BYTE_LEVEL, [chat], cases)


def ordinary(name: str, config: Config, template_name: str) -> dict[str, Any]:
    tokenizer = open_tokenizer(name, config)
    template = (HERE / "templates" / template_name).read_text()
    outcomes = [outcome(tokenizer, template, chat) for chat in ORDINARY]
    return suite(name, config, ORDINARY, [case(template_name, template, outcomes)])


def spelled_out(name: str, config: Config) -> dict[str, Any]:
    """transformers would take the client's spellings for tokens. So the ids come from a twin of the
    tokenizer, whose special tokens have new spellings that only the template is told."""
    tokenizer = open_tokenizer(name, config)
    renamed = {key: f"@{key}@" for key in ("bos_token", "eos_token")}
    definition = tokenizer.backend_tokenizer.to_str()
    for key, spelling in renamed.items():
        definition = definition.replace(json.dumps(config[key]), json.dumps(spelling))
    twin = Tokenizer.from_str(definition)

    template = (HERE / "templates/rewrites.jinja").read_text()
    chats = spelling_out(config["eos_token"])
    outcomes = []
    for chat in chats:
        disguised = render(tokenizer, template, chat, tokenize=False, **renamed)
        ids = twin.encode(disguised, add_special_tokens=False).ids
        outcomes.append(outcome(tokenizer, template, chat) | {"ids": ids})
    return suite(name, config, chats, [case("rewrites.jinja", template, outcomes)])


if __name__ == "__main__":
    suites = [
        snippets(),
        ordinary(*BYTE_LEVEL, "workshop.jinja"),
        *(ordinary(*model, "turns.jinja") for model in (PIECES, NORMALIZED)),
        *(spelled_out(*model) for model in (BYTE_LEVEL, PIECES, NORMALIZED)),
    ]
    (HERE / "recorded.json").write_text(to_json(suites), encoding="utf-8")
