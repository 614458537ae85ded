"""Sampling and stopping, judged from the full distribution that the engine reports."""

import collections
import json
import math
import unittest
from typing import Any

from engine_case import EngineCase, prompt

VOCAB = 32  # as many as --logprobs can list
PROMPT = prompt("sampling", 10, VOCAB)


def distributions(result: dict[str, Any]) -> list[dict[int, float]]:
    return [{top["token_id"]: top["logprob"] for top in tops} for tops in result["top_logprobs"]]


class Sampling(EngineCase):
    def setUp(self) -> None:
        super().setUp()
        self.use_model(vocab_size=VOCAB)

    def test_bias_and_penalties_pick_what_their_formula_does(self) -> None:
        flags = {"frequency_penalty": 0.7, "presence_penalty": 1.1, "logit_bias": ["3=2", "5=-inf"]}
        (result,) = self.generate([PROMPT], logprobs=VOCAB, max_tokens=100, **flags).results
        counts, biases = collections.Counter(), {3: 2, 5: -math.inf}
        steps = zip(result["token_ids"], result["logprobs"], distributions(result), strict=True)
        for token, logprob, raw in steps:
            scores = {
                t: raw[t] + biases.get(t, 0) - 0.7 * counts[t] - 1.1 * (counts[t] > 0) for t in raw
            }
            self.assertEqual(token, max(scores, key=scores.get))
            self.assertAlmostEqual(logprob, raw[token], places=5)
            counts[token] += 1

    def test_the_repetition_penalty_sees_the_prompt(self) -> None:
        ((favourite,),) = self.generate([PROMPT], max_tokens=1).tokens
        seen = next(
            tokens
            for tokens in ([favourite, *prompt(i, 3, VOCAB), *PROMPT] for i in range(50))
            if self.generate([tokens], max_tokens=1).tokens == [[favourite]]
        )
        ((token,),) = self.generate([seen], max_tokens=1, repetition_penalty=100).tokens
        self.assertNotIn(token, seen)

    def test_draws_follow_the_tempered_distribution(self) -> None:
        run = self.generate([PROMPT] * 16, n=128, max_tokens=1, temperature=2, logprobs=VOCAB)
        weights = {t: math.exp(v / 2) for t, v in distributions(run.results[0])[0].items()}
        counts = collections.Counter(tokens[0] for tokens in run.tokens)
        expected = {t: 16 * 128 * weight / sum(weights.values()) for t, weight in weights.items()}
        chi_square = sum((counts[t] - mean) ** 2 / mean for t, mean in expected.items())
        self.assertLess(chi_square, 61.1)  # the 99.9th percentile at 31 degrees of freedom

    def test_each_filter_keeps_only_its_tokens(self) -> None:
        rules = {
            "top_k": (3, lambda own, better, best: len(better) < 3),
            "top_p": (0.6, lambda own, better, best: sum(better) < 0.6),
            "min_p": (0.3, lambda own, better, best: own >= 0.3 * best),
        }
        for name, (value, keeps) in rules.items():
            flags = {name: value, "temperature": 1, "logprobs": VOCAB, "max_tokens": 200}
            (result,) = self.generate([PROMPT], **flags).results
            ranks = set()
            for token, raw in zip(result["token_ids"], distributions(result), strict=True):
                better = [math.exp(v) for v in raw.values() if v > raw[token]]
                own, best = math.exp(raw[token]), math.exp(max(raw.values()))
                self.assertTrue(keeps(own, better, best), name)
                ranks.add(len(better))
            self.assertGreaterEqual(len(ranks), 3, name)

    def test_seeds_and_completions_differ(self) -> None:
        runs = [self.generate([PROMPT], temperature=1, n=2, seed=seed) for seed in (1, 2)]
        self.assertEqual(len({tuple(tokens) for run in runs for tokens in run.tokens}), 4)
        self.assertEqual([result["index"] for result in runs[0].results], [0, 1])

    def test_defaults_come_from_the_generation_config(self) -> None:
        greedy = self.generate([PROMPT]).tokens
        sampled = self.generate([PROMPT], temperature=1).tokens
        self.assertNotEqual(greedy, sampled)
        (self.folder / "generation_config.json").write_text(json.dumps({"do_sample": False}))
        run = self.generate([PROMPT], temperature=None, generation_config=self.folder)
        self.assertEqual(run.tokens, greedy)

        (self.model / "generation_config.json").write_text('{"do_sample": true, "top_k": 1}')
        self.assertEqual(self.generate([PROMPT], temperature=None).tokens, greedy)
        self.assertEqual(self.generate([PROMPT], temperature=None, top_k=-1).tokens, sampled)
        run = self.generate([PROMPT], temperature=None, generation_config="vllm")
        self.assertEqual(run.tokens, sampled)


class Stopping(EngineCase):
    def test_end_tokens_min_tokens_and_ignore_eos(self) -> None:
        (free,) = self.generate([PROMPT]).tokens
        first = free.index(free[4])
        self.use_model(eos_token_id=free[4])
        (result,) = self.generate([PROMPT]).results
        self.assertEqual(
            (result["token_ids"], result["finish_reason"]), (free[: first + 1], "stop")
        )
        self.assertEqual(self.generate([PROMPT], ignore_eos=True).tokens, [free])

        (forced,) = self.generate([PROMPT], min_tokens=9, logit_bias=f"{free[4]}=100").tokens
        self.assertEqual(forced.index(free[4]), 9)
        self.assertEqual(len(forced), 10)

    def test_text_is_the_decoded_tokens_up_to_a_stop_string(self) -> None:
        self.add_tokenizer()
        flags = {"prompt": "héllo", "max_tokens": 200, "temperature": 1}
        (free,) = self.generate([], **flags).results
        text = bytes(free["token_ids"]).decode(errors="replace")
        self.assertEqual(free["prompt_token_ids"], list("héllo".encode()))
        self.assertEqual(free["text"], text)

        start = next(i for i in range(60, len(text)) if "\0" not in text[i : i + 3])
        stops = [text[start : start + 3], text[20:22].replace("\0", "") + "never"]
        (result,) = self.generate([], stop=stops, **flags).results
        self.assertEqual(result["text"], text[: text.index(stops[0])])
        self.assertEqual(result["finish_reason"], "stop")
        self.assertEqual(self.tenon("generate", stop=stops, **flags).output, result["text"] + "\n")

        (result,) = self.generate([], stop=stops, min_tokens=200, **flags).results
        self.assertEqual((result["text"], result["finish_reason"]), (text, "length"))

    def test_the_tokenizer_may_come_from_another_folder(self) -> None:
        self.add_tokenizer()
        elsewhere = self.model
        self.use_model()
        (result,) = self.generate([], prompt="ab", tokenizer=elsewhere).results
        self.assertEqual(result["prompt_token_ids"], list(b"ab"))

    def test_without_a_tokenizer_ids_are_printed_in_the_prompts_order(self) -> None:
        tokens = self.generate([[1, 2], [3]], max_tokens=5).tokens
        run = self.tenon("generate", prompt_ids=["1, 2", "3"], max_tokens=5, temperature=0)
        self.assertEqual(run.output.splitlines(), [",".join(map(str, each)) for each in tokens])


if __name__ == "__main__":
    unittest.main()
