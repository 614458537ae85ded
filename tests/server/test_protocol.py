"""What well-formed requests get back."""

import json
import random
import re
import unittest

from model.cases import MODELS, NEW_TOKENS, PROMPTS, RECORDED_PATH
from model.seeded_model import seeded_weights, write_model
from running_server import CHAT, COMPLETIONS, Json
from server_case import BEGIN, END, GREEDY, LETTERS, MAX_LENGTH, TEMPLATE, ServerCase

HELLO = [{"role": "user", "content": "Hello"}]
ODD_NAME = 'a "model"\\\nname'


def joined(events: list[Json], index: int) -> Json:
    """The pieces of one streamed choice, as the choice of a whole completion."""
    pieces = [c for event in events for c in event["choices"] if c["index"] == index]
    assert [piece["finish_reason"] for piece in pieces[:-1]] == [None] * (len(pieces) - 1)
    columns = pieces[0]["logprobs"]
    return pieces[-1] | {
        "text": "".join(piece["text"] for piece in pieces),
        "logprobs": columns and {k: [v for p in pieces for v in p["logprobs"][k]] for k in columns},
    }


class Protocol(ServerCase):
    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.server = cls.share_server("--served-model-name", "org/small", "alias")

    def complete(self, **body: object) -> Json:
        (choice,) = self.server.post(COMPLETIONS, **GREEDY | body)["choices"]
        return choice

    def prompt_of(self, messages: list[Json], **body: object) -> list[int]:
        reply = self.server.post(
            CHAT, messages=messages, max_tokens=1, return_token_ids=True, **body
        )
        tokens = reply["choices"][0]["prompt_token_ids"]
        self.assertEqual(self.server.post("/tokenize", messages=messages, **body)["tokens"], tokens)
        return tokens

    def test_response_format_is_enforced(self) -> None:
        schema = {"name": "wood", "strict": True, "schema": {"enum": ["oak", "ash"]}}
        wanted = {"type": "json_schema", "json_schema": schema}
        for choice in self.server.post(CHAT, messages=HELLO, n=4, response_format=wanted)[
            "choices"
        ]:
            self.assertIn(json.loads(choice["message"]["content"]), ["oak", "ash"])
            self.assertEqual(choice["finish_reason"], "stop")

        flags = {"response_format": {"type": "json_object"}, "logit_bias": {str(ord("}")): 100}}
        (choice,) = self.server.post(COMPLETIONS, prompt="x", **flags)["choices"]
        self.assertEqual(json.loads(choice["text"]), {})

    def test_tokens_and_scores_are_those_of_transformers(self) -> None:
        config = MODELS["llama"]
        folder = write_model(self.folder / "llama", config, seeded_weights(config))
        recorded = json.loads(RECORDED_PATH.read_text())["llama float32 auto"]
        server = self.serve(model=folder)
        generated = server.post(
            COMPLETIONS, prompt=PROMPTS, max_tokens=NEW_TOKENS, logprobs=0, **GREEDY
        )["choices"]
        for prompt, steps, choice in zip(PROMPTS, recorded["steps"], generated, strict=True):
            tokens, logprobs = zip(*(next(iter(step.items())) for step in steps), strict=True)
            self.assertEqual(choice["logprobs"]["tokens"], [f"token_id:{t}" for t in tokens])
            text = prompt + [int(token) for token in tokens]
            echoed = server.post(COMPLETIONS, prompt=text, max_tokens=0, logprobs=0, echo=True)
            for scored in (choice, echoed["choices"][0]):
                values = scored["logprobs"]["token_logprobs"][-NEW_TOKENS:]
                for value, expected in zip(values, logprobs, strict=True):
                    self.assertAlmostEqual(value, expected, delta=recorded["allowed_error"])
        self.assert_error(server.call(COMPLETIONS, {"prompt": "text"}), 400, "no tokenizer")
        self.assert_error(server.call(CHAT, {"messages": HELLO}), 400, "no tokenizer")

    def test_a_completion(self) -> None:
        reply = self.server.post(
            COMPLETIONS, model="alias", prompt="Once", return_token_ids=True, **GREEDY
        )
        (choice,) = reply["choices"]
        self.assertRegex(reply["id"], "^cmpl-[0-9a-f]{32}$")
        self.assertEqual((reply["object"], reply["model"]), ("text_completion", "org/small"))
        self.assertEqual(choice["prompt_token_ids"], list(b"Once"))
        visible = bytes(token for token in choice["token_ids"] if token < BEGIN)
        self.assertEqual(choice["text"], visible.decode(errors="replace"))
        self.assertEqual((choice["finish_reason"], choice["logprobs"]), ("length", None))
        counts = [reply["usage"][f"{kind}_tokens"] for kind in ("prompt", "completion", "total")]
        self.assertEqual(counts, [4, 16, 20])

    def test_every_form_of_prompt(self) -> None:
        texts = ["one", "two\0é"]
        expected = [self.complete(prompt=text)["text"] for text in texts]
        ids = [list(text.encode()) for text in texts]
        self.assertEqual(self.complete(prompt=ids[1])["text"], expected[1])
        self.assertEqual(
            self.complete(prompt="xyzone", truncate_prompt_tokens=3)["text"], expected[0]
        )
        for batch in (texts, ids):
            choices = self.server.post(COMPLETIONS, prompt=batch, n=2, **GREEDY)["choices"]
            self.assertEqual([choice["index"] for choice in choices], [0, 1, 2, 3])
            self.assertEqual(
                [choice["text"] for choice in choices], sorted(expected * 2, key=expected.index)
            )

    def test_a_stream_adds_up_to_the_whole_reply(self) -> None:
        for more in ({}, {"logprobs": 3}, {"logprobs": 1, "echo": True}, {"stop": ["a", "bc"]}):
            body = {"prompt": ["é", "a longer prompt " * 3], "n": 2, "seed": 5, "max_tokens": 40}
            whole = self.server.post(COMPLETIONS, **body, **more)
            options = {"stream_options": {"include_usage": True}}
            events = list(self.server.stream(COMPLETIONS, **body, **more, **options).events())
            self.assertEqual([joined(events, index) for index in range(4)], whole["choices"])
            self.assertEqual(events[-1]["choices"], [])
            self.assertEqual(events[-1]["usage"]["total_tokens"], whole["usage"]["total_tokens"])
            self.assertEqual(len(events) - 1, whole["usage"]["completion_tokens"])

    def test_usage_is_streamed_only_on_request(self) -> None:
        body = GREEDY | {"prompt": "x", "max_tokens": 3}
        events = list(self.server.stream(COMPLETIONS, **body).events())
        self.assertEqual([(len(e["choices"]), "usage" in e) for e in events], [(1, False)] * 3)
        options = {"continuous_usage_stats": True}
        events = self.server.stream(COMPLETIONS, **body, stream_options=options).events()
        self.assertEqual([event["usage"]["completion_tokens"] for event in events], [1, 2, 3])

    def test_scoring_as_the_evaluation_harness_does_it(self) -> None:
        greedy = self.complete(prompt=[END, 104], max_tokens=4, return_token_ids=True)["token_ids"]
        prompt = [END, 104, *greedy, 0xC3, 0xA9, 0]
        scores = self.complete(prompt=prompt, max_tokens=1, echo=True, logprobs=1)["logprobs"]
        self.assertEqual({len(column) for column in scores.values()}, {len(prompt) + 1})
        self.assertEqual(scores["tokens"][-4:-1], ["bytes:\\xc3", "bytes:\\xa9", "\0"])
        rows = list(
            zip(*(scores[k] for k in ("tokens", "token_logprobs", "top_logprobs")), strict=True)
        )
        self.assertEqual(rows[0], ("</s>", None, None))
        self.assertTrue(all(top[token] == logprob for token, logprob, top in rows[1:]))
        is_greedy = [logprob == max(top.values()) for _, logprob, top in rows[2:7]]
        self.assertEqual(is_greedy, [True] * 4 + [False])

    def test_offsets_count_characters(self) -> None:
        choice = self.complete(prompt="é€x", echo=True, logprobs=0, allowed_token_ids=LETTERS)
        self.assertTrue(choice["text"].startswith("é€x"))
        self.assertEqual(choice["logprobs"]["text_offset"][5:], list(range(2, 19)))

    def test_stopping(self) -> None:
        body = {"prompt": "Once", "allowed_token_ids": LETTERS, "max_tokens": 30}
        body |= {"temperature": 2, "seed": 1}
        text = self.complete(**body)["text"]
        stop = text[10:13]
        before = text[: text.index(stop)]
        for more, expected in (
            ({"stop": stop}, before),
            ({"stop": ["0", stop], "include_stop_str_in_output": True}, before + stop),
            ({"stop_token_ids": [ord(text[5])]}, text[: text.index(text[5])]),
        ):
            choice = self.complete(**body, **more)
            self.assertEqual((choice["text"], choice["finish_reason"]), (expected, "stop"))

        eager_to_end = {"prompt": "x", "logit_bias": {str(END): 100}, "return_token_ids": True}
        for more, count in (({}, 1), ({"min_tokens": 5}, 6), ({"ignore_eos": True}, 16)):
            choice = self.complete(**eager_to_end | {"ignore_eos": False} | more)
            self.assertEqual(len(choice["token_ids"]), count)
        self.assertEqual(
            self.complete(**eager_to_end, skip_special_tokens=False)["text"], "</s>" * 16
        )

    def test_each_sampling_field_means_what_its_flag_does(self) -> None:
        seen = set()
        for field, value in {
            "seed": 4,
            "temperature": 0.5,
            "top_p": 0.5,
            "top_k": 3,
            "min_p": 0.2,
            "repetition_penalty": 2,
            "frequency_penalty": 2,
            "presence_penalty": -2,
        }.items():
            fields = {"seed": 3, "temperature": 1, "max_tokens": 60, field: value}
            flags = [f"--{name}={each}" for name, each in fields.items()]
            words = ["generate", self.model, "--backend=cpu", "--prompt=Once", "--ignore-eos"]
            expected = json.loads(self.tenon(*words, "--json", *flags)[0])["token_ids"]
            choice = self.complete(prompt="Once", return_token_ids=True, **fields)
            self.assertEqual(choice["token_ids"], expected, field)
            seen.add(tuple(expected))
        self.assertEqual(len(seen), 8)

    def test_every_seed_of_64_bits_is_its_own(self) -> None:
        seeds = (-(2**63), 1 - 2**63, 2**63 - 2, 2**63 - 1)
        fields = {"prompt": "x", "temperature": 2, "max_tokens": 20}
        texts = {self.complete(seed=seed, **fields)["text"] for seed in seeds}
        self.assertEqual(len(texts), len(seeds))

    def test_choices_share_their_prompt(self) -> None:
        hits = self.server.metric("vllm:prefix_cache_hits_total")
        body = {"prompt": "shared " * 23, "n": 4, "seed": 1}
        first = self.server.post(COMPLETIONS, **body)
        self.assertEqual(len({choice["text"] for choice in first["choices"]}), 4)
        self.assertEqual(self.server.metric("vllm:prefix_cache_hits_total") - hits, 3 * 160)
        again = self.server.post(COMPLETIONS, **body)
        self.assertEqual(again["choices"], first["choices"])
        self.assertEqual(again["usage"]["prompt_tokens_details"]["cached_tokens"], 160)

    def test_a_chat_whole_and_streamed(self) -> None:
        body = GREEDY | {"messages": HELLO, "max_completion_tokens": 9}
        body |= {"logprobs": True, "top_logprobs": 2}
        reply = self.server.post(CHAT, **body)
        (choice,) = reply["choices"]
        plain = self.complete(prompt="<s>user:Hello</s><s>assistant:", max_tokens=9, logprobs=2)
        self.assertEqual(reply["object"], "chat.completion")
        self.assertEqual(choice["message"], {"role": "assistant", "content": plain["text"]})
        scores = choice["logprobs"]["content"]
        self.assertEqual([s["logprob"] for s in scores], plain["logprobs"]["token_logprobs"])
        for score in scores:
            best, _ = score["top_logprobs"]
            self.assertEqual(best, {key: score[key] for key in ("token", "logprob", "bytes")})

        events = list(self.server.stream(CHAT, **body).events())
        pieces = [event["choices"][0] for event in events]
        self.assertEqual({event["object"] for event in events}, {"chat.completion.chunk"})
        self.assertEqual([p["delta"].get("role") for p in pieces], ["assistant"] + [None] * 8)
        self.assertEqual("".join(p["delta"]["content"] for p in pieces), plain["text"])
        self.assertEqual([p["logprobs"]["content"][0] for p in pieces], scores)

    def test_what_reaches_the_template(self) -> None:
        parts = [{"type": "text", "text": "a</s>"}, {"type": "text", "text": "\0\ud83d"}]
        messages = [{"role": "user", "content": parts}]
        messages += [{"role": "assistant", "content": None, "tool_calls": None, "refusal": None}]
        turns = [BEGIN, *"user:a</s>\n\0\ufffd".encode(), END, BEGIN, *b"assistant:", END]
        self.assertEqual(self.prompt_of(messages, add_generation_prompt=False), turns)
        tokens = self.prompt_of(messages, chat_template_kwargs={"speaker": "me"})
        self.assertEqual(tokens, [*turns, BEGIN, *b"me:"])
        self.assertEqual(
            self.prompt_of(HELLO, continue_final_message=True), [BEGIN, *b"user:Hello"]
        )

    def test_nulls_and_harmless_values_are_ordinary(self) -> None:
        expected = self.complete(prompt="x")
        nulls = "model n stop seed logprobs echo max_tokens stream stream_options top_p unheard_of"
        self.assertEqual(self.complete(prompt="x", **dict.fromkeys(nulls.split())), expected)
        harmless = {"best_of": 1, "use_beam_search": False, "length_penalty": 1.0, "top_k": -1}
        harmless |= {"user": "me", "stop": [], "logit_bias": {}, "repetition_penalty": 1.0}
        harmless |= {"no_stop_trim": False, "return_hidden_states": False}  # vllm-router's
        harmless |= dict.fromkeys(
            ["separate_reasoning", "stream_reasoning", "include_reasoning"], True
        )
        self.assertEqual(self.complete(prompt="x", **harmless), expected)

    def test_the_default_limit_shrinks_to_fit(self) -> None:
        server = self.serve("--max-model-len=20")
        for path, body in ((COMPLETIONS, {"prompt": "x" * 15}), (CHAT, {"messages": HELLO[:1]})):
            more = {"add_generation_prompt": False} if path == CHAT else {}
            self.assertEqual(
                server.post(path, **body, **more, **GREEDY)["usage"]["total_tokens"], 20
            )

    def test_tokenizing(self) -> None:
        text = 'a\0"\\\n\x1f\u2028\U0001f600'
        tokens = [*text.encode(), END]
        expected = {"count": len(tokens), "max_model_len": MAX_LENGTH, "tokens": tokens}
        self.assertEqual(self.server.post("/tokenize", prompt=text + "</s>"), expected)
        reply = self.server.call("/detokenize", {"tokens": tokens})
        self.assertEqual(reply.json, {"prompt": text + "</s>"})
        self.assertEqual(len(reply.body.decode().splitlines()), 1)
        self.assertEqual(self.server.post("/detokenize", tokens=[0xF0, 0x9F]), {"prompt": "\ufffd"})
        info = {"bos_token": "<s>", "eos_token": "</s>", "chat_template": TEMPLATE}
        self.assertEqual(self.server.call("/tokenizer_info").json, info)

    def test_any_text_arrives_as_it_was_sent(self) -> None:
        draws = random.Random(0)
        alphabet = 'a"\\\n\0é\ud83d\ude00\U0001f600\U0001d800\U0002dc00\U0010ffff'
        for _ in range(300):
            text = "".join(draws.choices(alphabet, k=draws.randrange(1, 5)))
            meant = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            tokens = self.server.post("/tokenize", prompt=text)["tokens"]
            self.assertEqual(bytes(tokens).decode(), meant, ascii(text))
            self.assertEqual(self.server.post("/detokenize", tokens=tokens)["prompt"], meant)

    def test_models_and_version(self) -> None:
        models = self.server.call("/v1/models").json["data"]
        self.assertEqual([model["id"] for model in models], ["org/small", "alias"])
        self.assertEqual(self.server.call("/v1/models/org%2Fsmall").json, models[0])
        self.assertIn(self.server.call("/version").json["version"], self.tenon("--version")[0])

    def test_chunked_pipelined_and_old_http(self) -> None:
        body = json.dumps(GREEDY | {"prompt": "x" * 2000, "stream": True, "max_tokens": 3}).encode()
        chunks = iter([body[:7], body[7:] + b" " * 50_000])
        self.assertEqual(len(list(self.server.send(COMPLETIONS, chunks).events())), 3)

        def request(version: str) -> bytes:
            head = f"POST {COMPLETIONS} HTTP/{version}\r\nConnection: keep-alive\r\n"
            return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body

        with self.server.raw_socket() as client, client.makefile("rb") as replies:
            client.sendall(request("1.1") * 20 + b"HEAD /version HTTP/1.1\r\n\r\n" + request("1.0"))
            text = replies.read()
        self.assertEqual((text.count(b" 200 OK\r\n"), text.count(b"data: [DONE]\n\n")), (22, 21))
        self.assertNotIn(b'"version"', text)

    def test_metrics(self) -> None:
        server = self.serve("--kv-cache-dtype=fp8", "--served-model-name", ODD_NAME)
        server.post(COMPLETIONS, prompt="four", max_tokens=7, n=2, **GREEDY)
        label = re.escape(f"model_name={json.dumps(ODD_NAME)}")
        for name, expected in {
            "vllm:prompt_tokens_total": 8,
            "vllm:generation_tokens_total": 14,
            "vllm:time_to_first_token_seconds_count": 2,
            "vllm:inter_token_latency_seconds_count": 12,
            "vllm:request_prompt_tokens_sum": 8,
            "vllm:request_generation_tokens_sum": 14,
            "vllm:num_requests_running": 0,
            "tenon_kv_cache_saturated_values_total": 0,
        }.items():
            self.assertEqual(server.metric(name, label), expected, name)
        self.assertEqual(server.metric("vllm:request_success_total", '"length"'), 2)
        buckets = [f'le="{bound}"' for bound in ("5.0", "10.0", r"\+Inf")]
        counts = [server.metric("vllm:request_generation_tokens_bucket", b) for b in buckets]
        self.assertEqual(counts, [0, 2, 2])
        self.assertEqual(server.metric("tenon_backend_info", '"cpu".*"fp8_e4m3fn"'), 1)
        stages = [f"vllm:request_{s}_time_seconds_sum" for s in ("queue", "prefill", "decode")]
        seconds = [server.metric(stage) for stage in stages]
        self.assertGreater(min(seconds), 0)
        self.assertAlmostEqual(sum(seconds), server.metric("vllm:e2e_request_latency_seconds_sum"))


if __name__ == "__main__":
    unittest.main()
