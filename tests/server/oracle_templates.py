#!/usr/bin/env python3
"""Runs an agent's round trip through published chat templates, with the official openai client.

    TEST_TEMPLATES='FILE...' make check TESTS=tests/server/oracle_templates.py

transformers renders each template, to learn how a model that was trained on it writes two calls,
or one. A scripted model then writes that text. The calls must come back, whole and streamed, and
the next turn's prompt must be transformers'. Needs openai, pydantic, jinja2 and transformers.
"""

import os
import unittest
from pathlib import Path

import openai
import pydantic
from jinja2 import TemplateError
from running_server import Json, Server
from server_case import END, ServerCase, saying_token, write_chat_model
from transformers.utils.chat_template_utils import render_jinja_template


class Saw(pydantic.BaseModel):
    """Cuts a board."""

    wood: str
    lengths: list[float]


CUTS = [Saw(wood='"é" } 榫', lengths=[1.5]), Saw(wood="ash", lengths=[])]
TOOLS = [openai.pydantic_function_tool(Saw)]
QUESTION = [{"role": "user", "content": "Cut it."}]
THOUGHT = "Which wood?"
TURN_ENDS = ["<|im_end|>", "<|eot_id|>", "<|eom_id|>", "</s>"]


def render(template: str, messages: list[Json], opens_turn: bool) -> str:
    tokens = {"bos_token": "<s>", "eos_token": "</s>"}
    (text,), _ = render_jinja_template(
        [messages], TOOLS, chat_template=template, add_generation_prompt=opens_turn, **tokens
    )
    return text


def turn_with(cuts: list[Saw], ids: list[str], thought: str | None) -> Json:
    calls = [
        {"id": name, "type": "function", "function": {"name": "Saw", "arguments": cut.model_dump()}}
        for name, cut in zip(ids, cuts, strict=False)
    ]
    thinking = {"reasoning_content": thought, "reasoning": thought} if thought else {}
    return {"role": "assistant", "content": "", "tool_calls": calls} | thinking


def trained_answer(template: str, cuts: list[Saw]) -> str:
    thought = THOUGHT if "<think>" in template else None
    turn = turn_with(cuts, ["a1b2c3d4e", "f5g6h7i8j"], thought)
    prompt, whole = render(template, QUESTION, True), render(template, [*QUESTION, turn], False)
    answer = whole[len(os.path.commonprefix([prompt, whole])) :].rstrip()
    for end in TURN_ENDS:
        answer = answer.removesuffix(end)
    return answer


def check(server: Server, template: str, cuts: list[Saw], answer: str) -> None:
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="none")
    request = {"model": "", "messages": QUESTION, "tools": TOOLS}
    request |= {"extra_body": saying_token(END + 1)}
    whole = client.chat.completions.parse(**request)
    with client.chat.completions.stream(**request) as stream:
        done = [e for e in stream if e.type == "tool_calls.function.arguments.done"]
        streamed = stream.get_final_completion()
    assert [event.parsed_arguments for event in done] == cuts, done

    for (choice,) in (whole.choices, streamed.choices):
        message = choice.message
        assert choice.finish_reason == "tool_calls" and not message.content, choice
        assert [call.function.parsed_arguments for call in message.tool_calls] == cuts
        thought = message.model_extra.get("reasoning_content")
        assert thought == (THOUGHT if THOUGHT in answer else None), message

    ids = [call.id for call in message.tool_calls]
    results = [{"role": "tool", "tool_call_id": name, "content": "Done"} for name in ids]
    request["extra_body"] |= {"return_token_ids": True}
    reply = client.chat.completions.create(**request | {"messages": [*QUESTION, message, *results]})
    prompt = server.post("/detokenize", tokens=reply.choices[0].prompt_token_ids)["prompt"]
    expected = render(template, [*QUESTION, turn_with(cuts, ids, thought), *results], True)
    assert prompt == expected, (prompt, expected)


class Templates(ServerCase):
    def test_round_trips(self) -> None:
        for number, file in enumerate(os.environ["TEST_TEMPLATES"].split()):
            with self.subTest(file):
                template, cuts = Path(file).read_text(), CUTS
                try:
                    answer = trained_answer(template, cuts)
                except TemplateError:  # Llama's take one call at a time
                    cuts = CUTS[:1]
                    answer = trained_answer(template, cuts)
                model = write_chat_model(self.folder / str(number), [answer])
                check(self.serve("--chat-template", file, model=model), template, cuts, answer)
                print(f"{Path(file).name}: {answer[:70]!r}")


if __name__ == "__main__":
    unittest.main()
