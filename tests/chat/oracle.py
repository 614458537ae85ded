"""Asks transformers for what test_recorded.c then expects of Tenon."""

import json
from typing import Any

from conversations import Chat
from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase


def render(
    tokenizer: PreTrainedTokenizerBase, template: str | None, chat: Chat, **how: object
) -> str | list[int]:
    chat = json.loads(json.dumps(chat))  # as in a request, no two messages are one object
    continues = chat.get("continue_final_message", False)
    return tokenizer.apply_chat_template(
        chat["messages"],
        tools=chat.get("tools"),
        chat_template=template,
        add_generation_prompt=chat.get("add_generation_prompt", not continues),
        continue_final_message=continues,
        return_dict=False,
        **chat.get("chat_template_kwargs", {}),
        **how,
    )


def outcome(
    tokenizer: PreTrainedTokenizerBase, template: str | None, chat: Chat, with_ids: bool = True
) -> dict[str, object]:
    """Either "text" and maybe "ids", or "error": what the template raised, and else nothing."""
    try:
        text = render(tokenizer, template, chat, tokenize=False)
    except Exception as error:
        return {"error": str(error) if type(error) is TemplateError else ""}
    return {"text": text} | ({"ids": render(tokenizer, template, chat)} if with_ids else {})


def to_json(suites: list[dict[str, Any]]) -> str:
    """A suite has a "folder", maybe a tokenizer "config", "chats" and "cases". A case has a "name",
    a "template" unless it is the folder's own, and one of its "outcomes" for each chat."""
    text = json.dumps({"suites": suites}, ensure_ascii=False, separators=(",", ":"))
    return text.replace('{"name":"case ', '\n{"name":"case ') + "\n"
