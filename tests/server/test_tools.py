#!/usr/bin/env python3
"""Tools and thinking through the server. Each of SCRIPTS is one token, which a test can demand."""

import json
import unittest
from pathlib import Path

from running_server import CHAT, Json, Server
from server_case import END, ServerCase, saying_token, write_chat_model

Summary = tuple[str, str, list[tuple[str, Json]], str]  # reasoning, content, calls, finish

SAW, GLUE = ("saw", {"wood": "é"}), ("glue", {})
SAW_TEXT = '{"name": "saw", "arguments": {"wood": "é"}}'
GLUE_TEXT = '{"name": "glue", "parameters": {}}'
SCRIPTS = {
    "hermes": f"Now.\n<tool_call>\n{SAW_TEXT}\n</tool_call>\n<tool_call>{GLUE_TEXT}</tool_call>",
    "llama3_json": f"{SAW_TEXT}; {GLUE_TEXT}",
    "mistral": f"[TOOL_CALLS] [{SAW_TEXT}, {GLUE_TEXT}]",
    "bare": '[TOOL_CALLS]saw[ARGS]{"wood": "é"}[TOOL_CALLS]glue[CALL_ID]a1b2c3d4e[ARGS]{}',
    "thought": "<think>\nOak?\n</think>\n\nAsh.",
    "rest": "Oak?</think>Ash.",
    "special": "[TOOL_CALLS]",
}
TOKENS = {name: END + 1 + place for place, name in enumerate(SCRIPTS)}

MESSAGES = [{"role": "user", "content": "Go."}]
WOOD = {
    "properties": {"const": {"$ref": "#/$defs/wood"}},
    "required": ["const"],
    "$defs": {"wood": {"enum": ["oak", "ash"]}},
}
TOOLS = [
    {"type": "function", "function": {"name": "saw", "parameters": WOOD}},
    {"type": "function", "function": {"name": "glue"}},
]
VALID_CALLS = [("saw", {"const": "oak"}), ("saw", {"const": "ash"}), GLUE]
HERMES = (Path(__file__).parent / "tools.jinja").read_text()
THINKER = HERMES + "{{ '<think>\\n' if begins }}"


def saying(script: str) -> Json:
    return saying_token(TOKENS[script])


def named(name: str) -> Json:
    return {"type": "function", "function": {"name": name}}


def tool(parameters: Json) -> list[Json]:
    return [{"type": "function", "function": {"name": "f", "parameters": parameters}}]


def summary(parts: list[Json], finish: str) -> Summary:
    calls = [call["function"] for part in parts for call in part.get("tool_calls", [])]
    return (
        "".join(part.get("reasoning_content", "") for part in parts),
        "".join(part["content"] or "" for part in parts),
        [(call["name"], json.loads(call["arguments"])) for call in calls],
        finish,
    )


class Tools(ServerCase):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        scripts = list(SCRIPTS.values())
        cls.model = write_chat_model(cls.folder / "scripted", scripts, SCRIPTS["special"])
        cls.server = cls.share_server("--chat-template", THINKER)

    def ask(self, server: Server, **fields: object) -> Summary:
        """The same answer must come whole and streamed."""
        body = {"messages": MESSAGES, "tools": TOOLS, "seed": 1, "max_tokens": 900} | fields
        (whole,) = server.post(CHAT, **body)["choices"]
        events = [event["choices"][0] for event in server.stream(CHAT, **body).events()]
        found = summary([whole["message"]], whole["finish_reason"])
        deltas = [event["delta"] for event in events]
        self.assertEqual(summary(deltas, events[-1]["finish_reason"]), found)
        self.assertNotIn("tool_calls", deltas[-1])
        calls = [call for delta in deltas for call in delta.get("tool_calls", [])]
        self.assertEqual([call["index"] for call in calls], list(range(len(calls))))
        self.assertEqual(len({call["id"] for call in calls}), len(calls))
        for call in calls:
            self.assertRegex(call["id"], "^[A-Za-z0-9]{9}$")
        return found

    def test_parallel_calls_and_what_turns_them_off(self) -> None:
        script = saying("hermes")
        self.assertEqual(self.ask(self.server, **script), ("", "Now.", [SAW, GLUE], "tool_calls"))
        self.assertEqual(self.ask(self.server, **script, parallel_tool_calls=False)[2], [SAW])
        for change in ({"tool_choice": "none"}, {"tools": []}):
            found = self.ask(self.server, **script, **change)
            self.assertEqual(found, ("", SCRIPTS["hermes"], [], "stop"))

    def test_formats_are_detected_or_set(self) -> None:
        for script, flags in (
            ("llama3_json", ["--chat-template", '{{ tools }} ipython "parameters": ']),
            ("mistral", ["--chat-template", "{{ tools }} [TOOL_CALLS]"]),
            ("bare", ["--chat-template", "{{ tools }} [TOOL_CALLS] [ARGS]"]),
            ("llama3_json", ["--chat-template", HERMES, "--tool-call-parser=llama3_json"]),
        ):
            server = self.serve("--enable-auto-tool-choice", *flags)
            found = self.ask(server, **saying(script))
            self.assertEqual(found, ("", "", [SAW, GLUE], "tool_calls"))
            seen = self.ask(server, **saying("special"))[1]
            self.assertEqual(seen, SCRIPTS["special"] if script in ("mistral", "bare") else "")

    def test_forced_calls_satisfy_their_schemas(self) -> None:
        for seed in range(8):
            _, content, calls, finish = self.ask(self.server, tool_choice="required", seed=seed)
            self.assertEqual((content, finish), ("", "tool_calls"))
            self.assertTrue(all(call in VALID_CALLS for call in calls), calls)
        eager = {"tool_choice": "required", "logit_bias": {ord(","): 100}, "max_tokens": 400}
        self.assertGreater(len(self.ask(self.server, **eager)[2]), 1)
        single = self.ask(self.server, **eager, parallel_tool_calls=False)
        self.assertIn(single[2], [[call] for call in VALID_CALLS])
        self.assertEqual(self.ask(self.server, tool_choice=named("glue"))[2], [GLUE])
        (call,) = self.ask(self.server, tool_choice=named("saw"))[2]
        self.assertIn(call, VALID_CALLS[:2])

    def test_an_empty_list_of_parameters_gets_no_arguments(self) -> None:
        eager = {"tool_choice": named("f"), "logit_bias": {ord('"'): 100, ord("}"): 50}}
        for parameters in ({}, {"type": "object", "properties": {}, "required": []}):
            self.assertEqual(self.ask(self.server, tools=tool(parameters), **eager)[2], [("f", {})])
        free = tool({"properties": {}, "additionalProperties": {"const": 1}})
        self.assertEqual(self.ask(self.server, tools=free, **eager)[2], [("f", {"": 1})])

    def test_a_forced_call_may_stand_beside_a_response_format(self) -> None:
        fields = {"tool_choice": named("glue"), "response_format": {"type": "json_object"}}
        self.assertEqual(self.ask(self.server, **fields), ("", "", [GLUE], "tool_calls"))

    def test_a_schema_is_compiled_once(self) -> None:
        before = self.server.metric("tenon_compiled_schemas_total")
        for wood in ("elm", "yew", "elm"):
            schema = {"properties": {"wood": {"const": wood}}, "required": ["wood"]}
            calls = self.ask(self.server, tools=tool(schema), tool_choice=named("f"))[2]
            self.assertEqual(calls, [("f", {"wood": wood})])
        self.assertEqual(self.server.metric("tenon_compiled_schemas_total"), before + 2)

    def test_a_call_that_is_cut_short_is_content(self) -> None:
        _, content, calls, finish = self.ask(self.server, tool_choice=named("saw"), max_tokens=9)
        self.assertEqual((content.strip()[0], calls, finish), ("{", [], "length"))

    def test_thinking(self) -> None:
        expected = ("Oak?", "Ash.", [], "stop")
        self.assertEqual(self.ask(self.server, **saying("thought"), tools=None), expected)
        begun = self.ask(self.server, **saying("rest"), chat_template_kwargs={"begins": True})
        self.assertEqual(begun, expected)
        for flags, content in (
            ([HERMES], SCRIPTS["thought"]),
            ([HERMES, "--reasoning-parser=qwen3"], "Ash."),
            ([THINKER, "--reasoning-parser=none"], SCRIPTS["thought"]),
        ):
            server = self.serve("--chat-template", *flags)
            self.assertEqual(self.ask(server, **saying("thought"))[1], content)

    def test_calls_and_results_reach_the_template(self) -> None:
        reply = self.server.post(CHAT, messages=MESSAGES, tools=TOOLS, **saying("hermes"))
        message = reply["choices"][0]["message"]
        result = {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "cut"}
        body = {"messages": [*MESSAGES, message, result], "tools": TOOLS}
        prompt = bytes(self.server.post("/tokenize", **body)["tokens"]).decode()
        for part in (json.dumps(TOOLS[0]["function"]), f"<tool_call>{SAW_TEXT}<", "tool\ncut"):
            self.assertIn(part, prompt)

    def test_a_template_gets_roles_and_thoughts_under_the_names_that_it_knows(self) -> None:
        messages = [
            {"role": "developer", "content": "a"},
            {"role": "assistant", "content": "b", "reasoning": "Oak?"},
        ]
        loop = "{% for m in messages %}{{ m.role }}:{{ m.reasoning_content }};{% endfor %}"
        for template, role in ((loop, "system"), (loop + "{{ '' if developer }}", "developer")):
            tokens = self.serve("--chat-template", template).post("/tokenize", messages=messages)
            self.assertEqual(bytes(tokens["tokens"]).decode(), f"{role}:;assistant:Oak?;")

    def test_refusals(self) -> None:
        def history(*arguments: str) -> Json:
            calls = [{"function": {"name": "f", "arguments": text}} for text in arguments]
            return {"messages": [{"role": "assistant", "tool_calls": calls}]}

        for change, mention in (
            ({"tools": [named(str(n)) for n in range(1025)]}, "more than 1024 tools"),
            ({"tools": TOOLS * 2}, "name of an earlier one"),
            ({"tools": tool({"type": "string"})}, "schema of an object"),
            ({"tools": tool({"minProperties": 1}), "tool_choice": "required"}, "minProperties"),
            ({"tool_choice": named("plane")}, '"plane", which is not in tools'),
            ({"tool_choice": "any"}, "tool_choice must be"),
            ({"tool_choice": "required", "allowed_token_ids": [1]}, "allowed_token_ids"),
            ({"response_format": {"type": "json_object"}}, "no room for tool calls"),
            ({"guided_json": {}}, "give a JSON schema in response_format"),
            ({"structured_outputs": {"json": {}}}, "give a JSON schema in response_format"),
            (history("{"), "arguments in the tool_calls of message 0"),
            (history(*[json.dumps({"a": [[]] * 40000})] * 2), "objects and arrays"),
        ):
            body = {"messages": MESSAGES, "tools": TOOLS} | change
            self.assert_error(self.server.call(CHAT, body), 400, mention)

    def test_auto_is_refused_where_it_cannot_work(self) -> None:
        for flags, mention in (
            (["{{ messages }}"], "does not show tools"),
            (["{{ tools }}"], "--tool-call-parser"),
            ([HERMES, "--no-enable-auto-tool-choice"], "enable_auto_tool_choice"),
        ):
            server = self.serve("--chat-template", *flags)
            body = {"messages": MESSAGES, "tools": TOOLS}
            self.assert_error(server.call(CHAT, body), 400, mention)
            self.assertEqual(self.ask(server, tool_choice=named("glue"))[2], [GLUE])


if __name__ == "__main__":
    unittest.main()
