"""What is wrong with a request is named, and the server goes on."""

import json
import random
import unittest

from running_server import CHAT, COMPLETIONS
from server_case import END, MAX_LENGTH, ServerCase

PROMPT = {"prompt": "x", "max_tokens": 2}
MESSAGES = {"messages": [{"role": "user", "content": "x"}], "max_tokens": 2}
IMAGE = {"type": "image_url", "image_url": {"url": "data:,"}}

# Each field with values that must be refused, by an error that names it.
BAD_IN_BOTH = {
    "temperature": [-1, "hot", float("nan"), 1e300],
    "top_p": [0, 1.5],
    "top_k": [-2, 1.5],
    "min_p": [2],
    "n": [0, 129, True],
    "best_of": [2],
    "seed": ["1", 2**63, 2.0**63, -(2**63) - 1, 2**64],
    "max_tokens": [0, -1, 2**32, MAX_LENGTH],
    "min_tokens": [3],
    "frequency_penalty": [3],
    "presence_penalty": [-3],
    "repetition_penalty": [0],
    "stop": [1, [None], "", ["x"] * 65, "x" * 1025],
    "stop_token_ids": [[258], [-1], ["1"], 1],
    "allowed_token_ids": [[], [258]],
    "logit_bias": [{"258": 1}, {"a": 1}, {"1": None}, {"9" * 20: 1}, []],
    "stream": ["yes"],
    "stream_options": [{"include_usage": True}],
    "model": [1],
    "use_beam_search": [True],
    "response_format": ["json_object", {"type": "xml"}],
    "guided_regex": ["a+"],
    "prompt_logprobs": [1],
}
BAD_IN_COMPLETIONS = {
    "prompt": [None, "", [], [[]], 1, [258], [-1], [2**32], [1.5], [1, "a"], ["a", 1], ["a"] * 1025]
    + ["x" * MAX_LENGTH],
    "logprobs": [21, -1, True],
    "suffix": ["end"],
    "messages": [[]],
}
BAD_IN_CHATS = {
    "messages": [None, [], "x", ["x"], [{"content": "x"}], [None]],
    "top_logprobs": [1, 21],
    "tools": [[{"type": "function"}]],
    "tool_choice": ["required"],
    "chat_template": ["{{ 1 }}"],
    "echo": [True],
}


class BadInput(ServerCase):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.server = cls.share_server("--max-request-bytes=1m")

    def test_each_bad_field_is_named(self) -> None:
        for path, body, bad in (
            (COMPLETIONS, PROMPT, BAD_IN_BOTH | BAD_IN_COMPLETIONS),
            (CHAT, MESSAGES, BAD_IN_BOTH | BAD_IN_CHATS),
        ):
            for field, values in bad.items():
                for value in values:
                    with self.subTest(f"{path} {field}={value!r:.50}"):
                        reply = self.server.call(path, body | {field: value})
                        self.assert_error(reply, 400, field.removesuffix("s"))

    def test_bad_messages(self) -> None:
        for change, mention in (
            ({"content": [IMAGE]}, "not text"),
            ({"content": 1}, "content must be"),
            ({"role": "wizard"}, "no wizards"),
            ({"tool_calls": [{}]}, "tool_calls"),
        ):
            messages = [MESSAGES["messages"][0] | change]
            self.assert_error(self.server.call(CHAT, {"messages": messages}), 400, mention)

    def test_a_keyword_that_is_not_enforced_is_named(self) -> None:
        wanted = {"type": "json_schema", "json_schema": {"schema": {"pattern": "a+"}}}
        reply = self.server.call(CHAT, MESSAGES | {"response_format": wanted})
        self.assert_error(reply, 400, '"pattern" cannot be enforced')

    def test_a_request_that_bars_every_token(self) -> None:
        body = PROMPT | {"min_tokens": 1, "allowed_token_ids": [END, 7], "stop_token_ids": [7, 7]}
        self.assert_error(self.server.stream(COMPLETIONS, **body).reply(), 400, "min_tokens bars")
        for change in ({"min_tokens": 0}, {"ignore_eos": True}, {"stop_token_ids": [8]}):
            self.server.post(COMPLETIONS, **body | change)

    def test_a_schema_that_cannot_go_on_is_the_requests_fault(self) -> None:
        nested = {"type": "array", "minItems": 1, "items": {"$ref": "#"}}
        for schema, change, mention in (
            ({"const": "a"}, {"stop_token_ids": [ord("a")]}, "bars every token"),
            ({"anyOf": [nested, nested, {"const": 1}]}, {"logit_bias": {91: 100}}, "too many ways"),
        ):
            wanted = {"type": "json_schema", "json_schema": {"schema": schema}}
            body = PROMPT | change | {"response_format": wanted, "max_tokens": 40}
            self.assert_error(self.server.call(COMPLETIONS, body), 400, mention)

    def test_a_stream_is_refused_before_it_starts(self) -> None:
        reply = self.server.stream(COMPLETIONS, prompt=["x", "x" * MAX_LENGTH]).reply()
        self.assert_error(reply, 400, f"max_model_len, {MAX_LENGTH}")

    def test_an_unknown_field_stays_text(self) -> None:
        reply = self.server.call(COMPLETIONS, PROMPT | {"temprature": 1})
        self.assert_error(reply, 400, "did you mean temperature?")
        self.assertEqual(reply.json["error"]["param"], "temprature")
        self.assert_error(self.server.call(COMPLETIONS, {'"%s\n' + "€" * 99: 1}), 400, '"%s\n€')

    def test_bodies_that_are_not_json_objects(self) -> None:
        for body, mention in {
            b"": "empty",
            b"[]": "must be an object",
            b'{"prompt": "x"': "cut off",
            b'{"prompt": "x"} 1': "not valid JSON",
            b'{"prompt": "x"}\0{': "not valid JSON",
            b'{"prompt": "\xf0\x9f"}': "not UTF-8 at byte 12",
            b'{"prompt": ' + b"[" * 1000: "too deep",
            b'{"prompt": [' + b"{}," * 70_000 + b"1]}": "65536 objects",
        }.items():
            with self.subTest(mention):
                self.assert_error(self.server.call(COMPLETIONS, body), 400, mention)

    def test_limits_on_size(self) -> None:
        self.assert_error(self.server.call(COMPLETIONS, b" " * 1_000_001), 413, "max_request_bytes")
        self.assertEqual(self.server.call(COMPLETIONS, b" " * 3_000_000).status, 413)
        for length, status in ((32_000, 200), (33_000, 400)):
            self.assertEqual(self.server.call(COMPLETIONS, PROMPT, Pad="x" * length).status, status)
        scores = {"prompt": ["x" * 2000] * 100, "echo": True, "logprobs": 20}
        self.assert_error(self.server.call(COMPLETIONS, scores), 400, "log-probabilities")

    def test_routes_methods_and_models(self) -> None:
        self.assert_error(self.server.call("/completions", PROMPT), 404, "/v1")
        self.assert_error(self.server.call(COMPLETIONS), 405, "POST")
        self.assert_error(self.server.call("/health", method="DELETE"), 405, "GET")
        self.assert_error(self.server.call("/v1/models/other"), 404, "does not exist")
        for name in ("other", f"{self.model}\0"):
            self.assert_error(self.server.call(COMPLETIONS, PROMPT | {"model": name}), 404, "model")
        self.assert_error(self.server.call("/detokenize", {"tokens": [258]}), 400, "0 to 257")
        self.assert_error(self.server.call("/tokenize", {}), 400, "no prompt")

    def test_any_mixture_of_fields_gets_an_answer_or_a_reason(self) -> None:
        draws = random.Random(1)
        fields = [*BAD_IN_BOTH, *BAD_IN_COMPLETIONS, *BAD_IN_CHATS, "return_token_ids"]
        values = [None, None, True, False, 0, 1, 2, 0.5, "a", [], [1], [[1], "a"], {}, {"1": 1}]
        statuses = set()
        for _ in range(600):
            path, body = draws.choice([(COMPLETIONS, PROMPT), (CHAT, MESSAGES)])
            body = body | {field: draws.choice(values) for field in draws.sample(fields, 2)}
            reply = self.server.call(path, body | {"max_tokens": 2})
            statuses.add(reply.status)
            for line in reply.body.removesuffix(b"data: [DONE]\n\n").splitlines():
                json.loads(line.removeprefix(b"data: ") or b"{}")
        self.assertEqual(statuses - {404}, {200, 400})


if __name__ == "__main__":
    unittest.main()
