#!/usr/bin/env python3
"""Runs the official openai client, and promtool, against a real model. transformers is the judge.

    tests/server/oracle_clients.py build/tenon [--promtool PATH]

Needs the packages openai, pydantic, torch and transformers.
"""

import argparse
import subprocess
from pathlib import Path
from typing import Literal

import openai
import pydantic
import torch
from running_server import Server
from transformers import AutoModelForCausalLM, AutoTokenizer

KEY = "a-key"
NEW_TOKENS = 24
MESSAGES = [{"role": "user", "content": "What is the capital of France? 🙂"}]


def greedy_answer(model_name: str) -> tuple[str, int, list[float]]:
    """Its text, the length of its prompt, and the log-probability of each of its tokens."""
    tokenizer = AutoTokenizer.from_pretrained(model_name)
    model = AutoModelForCausalLM.from_pretrained(model_name, dtype=torch.float32)
    inputs = tokenizer.apply_chat_template(
        MESSAGES, add_generation_prompt=True, return_tensors="pt"
    )
    output = model.generate(
        **inputs,
        max_new_tokens=NEW_TOKENS,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )
    length = inputs["input_ids"].shape[1]
    text = tokenizer.decode(output.sequences[0, length:], skip_special_tokens=True)
    return text, length, [step.log_softmax(-1).max().item() for step in output.logits]


def check_chat(client: openai.OpenAI, model: str) -> None:
    text, prompt_length, logprobs = greedy_answer(model)
    request = {"model": model, "messages": MESSAGES, "temperature": 0}
    request |= {"max_completion_tokens": NEW_TOKENS, "logprobs": True, "top_logprobs": 3}
    whole = client.chat.completions.create(**request)
    with client.chat.completions.stream(
        **request, stream_options={"include_usage": True}
    ) as stream:
        streamed = stream.until_done().current_completion_snapshot
    for reply in (whole, streamed):
        (choice,) = reply.choices
        assert choice.message.content == text, (choice.message.content, text)
        assert reply.usage.prompt_tokens == prompt_length
        scores = [entry.logprob for entry in choice.logprobs.content]
        error = max(abs(ours - theirs) for ours, theirs in zip(scores, logprobs, strict=True))
        assert error < 1e-3, error
    print(f"chat, whole and streamed: {text!r}; log-probabilities within {error:.1e}")

    turns = [*MESSAGES, whole.choices[0].message, {"role": "user", "content": "And of Italy?"}]
    reply = client.chat.completions.create(**request | {"messages": turns})
    assert "Rome" in reply.choices[0].message.content, reply
    print(f"a second turn: {reply.usage.prompt_tokens_details.cached_tokens} tokens were cached")


def check_completions(client: openai.OpenAI, model: str) -> None:
    request = {"model": model, "prompt": ["One, two,", "Monday,"], "n": 2, "seed": 1, "stop": "\n"}
    whole = client.completions.create(**request)
    texts = [""] * 4
    for chunk in client.completions.create(**request, stream=True):
        texts[chunk.choices[0].index] += chunk.choices[0].text
    assert texts == [choice.text for choice in whole.choices]
    print(f"completions, whole and streamed: {texts}")


def check_errors(client: openai.OpenAI, model: str) -> None:
    for caller, change, expected in (
        (client, {"max_tokens": 10**6}, openai.BadRequestError),
        (client, {"model": "another"}, openai.NotFoundError),
        (client.with_options(api_key="wrong"), {}, openai.AuthenticationError),
    ):
        try:
            caller.completions.create(**{"model": model, "prompt": "x"} | change)
        except expected as error:
            print(f"{expected.__name__}: {error.body['message']}")
        else:
            raise AssertionError(f"no {expected.__name__}")


class Place(pydantic.BaseModel):
    city: Literal["Paris", "Rome", "Oslo"]


class Weather(pydantic.BaseModel):
    """Tells the weather at a place."""

    place: Place


def check_tools(client: openai.OpenAI, model: str) -> None:
    """The model was not trained to call tools, so it gets examples to follow."""
    messages = []
    for city in ("Paris", "Oslo"):
        arguments = Weather(place=Place(city=city)).model_dump_json()
        function = {"name": "Weather", "arguments": arguments}
        call = {"id": city, "type": "function", "function": function}
        messages += [{"role": "user", "content": f"Weather in {city}?"}]
        messages += [{"role": "assistant", "tool_calls": [call]}]
    messages += [{"role": "user", "content": "Weather in Rome?"}]
    request = {"model": model, "tools": [openai.pydantic_function_tool(Weather)]}
    request |= {"temperature": 0, "max_completion_tokens": 100}

    for wanted in ("auto", "required", {"type": "function", "function": {"name": "Weather"}}):
        with client.chat.completions.stream(
            **request, messages=messages, tool_choice=wanted
        ) as stream:
            done = [e for e in stream if e.type == "tool_calls.function.arguments.done"]
            (choice,) = stream.get_final_completion().choices
        calls = choice.message.tool_calls
        assert choice.finish_reason == "tool_calls", choice
        assert [e.parsed_arguments for e in done] == [c.function.parsed_arguments for c in calls]
        assert done[0].parsed_arguments == Weather(place=Place(city="Rome")), done
        print(f"a streamed call, with tool_choice {wanted}: {done[0].arguments}")

    messages += [choice.message, {"role": "tool", "tool_call_id": calls[0].id, "content": "Sunny"}]
    request |= {"max_completion_tokens": 4, "tool_choice": "none"}
    reply = client.chat.completions.create(**request, messages=messages)
    assert reply.choices[0].message.content, reply


def check_metrics(server: Server, promtool: str) -> None:
    page = server.call("/metrics").body.decode()
    for text, excuse in ((page, "should not contain ':'"), (page.replace("vllm:", "vllm_"), None)):
        done = subprocess.run(
            [promtool, "check", "metrics"], input=text, capture_output=True, text=True
        )
        complaints = (done.stdout + done.stderr).splitlines()
        assert all(excuse and excuse in line for line in complaints), complaints
    assert done.returncode == 0
    print(f"promtool: {page.count('# TYPE')} metrics, with no complaint but the colons")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("program")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--promtool", default="promtool")
    args = parser.parse_args()

    flags = ["--backend=cpu", "--dtype=float32", f"--api-key={KEY}"]
    with Server(args.program, "serve", args.model, *flags) as server:
        client = openai.OpenAI(base_url=f"{server.ready().url}/v1", api_key=KEY)
        assert client.models.list().data == [client.models.retrieve(args.model)]
        check_chat(client, args.model)
        check_completions(client, args.model)
        check_errors(client, args.model)
        check_metrics(server, args.promtool)

    flags += [f"--chat-template={Path(__file__).with_name('tools.jinja')}"]
    with Server(args.program, "serve", args.model, *flags) as server:
        check_tools(openai.OpenAI(base_url=f"{server.ready().url}/v1", api_key=KEY), args.model)


if __name__ == "__main__":
    main()
