"""However the engine batches, splits, shares and preempts, each prompt gets what it gets alone."""

import itertools
import unittest

from engine_case import BACKENDS, EngineCase, Results, prompt

CACHE_TYPES = ["auto", "float16", "bfloat16", "fp8_e4m3fn", "fp8_e5m2"]
CACHE_TYPES += ["fp8_e4m3fnuz", "fp8_e5m2fnuz"]
SHARED = prompt("shared", 40)
PROMPTS = [SHARED + prompt(1, 9), prompt(2, 1), SHARED + prompt(3, 20), prompt(4, 32), SHARED]
TIGHT = {"num_gpu_blocks_override": 8, "admission_lookahead": 0, "enable_prefix_caching": False}
SAMPLED = {
    "temperature": 0.9,
    "seed": 7,
    "top_p": 0.95,
    "repetition_penalty": 1.5,
    "frequency_penalty": 0.5,
    "presence_penalty": 0.25,
}


class Agreement(EngineCase):
    def alone(self, **flags: object) -> Results:
        return [result for each in PROMPTS for result in self.generate([each], **flags).results]

    def check_every_way(self, backend: str, expected: Results, **flags: object) -> None:
        def run(**more: object) -> dict[str, int]:
            done = self.generate(PROMPTS, backend=backend, **flags, **more)
            self.assert_agree(done, expected)
            self.assertEqual(done.stats["graph_replays"] > 0, backend == "lagging")
            return done.stats

        run()
        run(enable_chunked_prefill=False)
        for rows in (1, 7):
            stats = run(max_num_batched_tokens=rows)
            self.assertGreaterEqual(stats["steps"], stats["computed_tokens"] / rows)
        if not flags.get("prompt_logprobs"):
            self.assertGreaterEqual(run(max_num_seqs=1)["prefix_hit_tokens"], 2 * 32)

        swapped = run(preemption_mode="swap", **TIGHT)
        recomputed = run(preemption_mode="recompute", **TIGHT)
        self.assertGreater(swapped["swaps"], 0)
        self.assertEqual(swapped["swaps"], swapped["preemptions"])
        self.assertGreater(recomputed["preemptions"], 0)
        self.assertEqual(recomputed["swaps"], 0)
        self.assertGreater(recomputed["computed_tokens"], swapped["computed_tokens"])

    def test_greedy_in_every_cache_type(self) -> None:
        for cache in CACHE_TYPES:
            expected = self.alone(kv_cache_dtype=cache, max_tokens=40)
            for backend in BACKENDS:
                with self.subTest(cache=cache, backend=backend):
                    self.check_every_way(backend, expected, kv_cache_dtype=cache, max_tokens=40)

    def test_seeded_sampling_with_penalties(self) -> None:
        for backend, more in itertools.product(BACKENDS, ({"n": 3}, {"prompt_logprobs": True})):
            with self.subTest(backend=backend, **more):
                flags = SAMPLED | more | {"max_tokens": 40}
                self.check_every_way(backend, self.alone(**flags), **flags)

    def test_early_stops_while_the_next_step_is_in_flight(self) -> None:
        stops = ",".join(
            str(tokens[5 + i]) for i, tokens in enumerate(self.generate(PROMPTS).tokens)
        )
        expected = self.alone(stop_token_ids=stops)
        self.assertEqual({result["finish_reason"] for result in expected}, {"stop"})
        for limits in ({}, {"max_num_seqs": 2}, TIGHT):
            run = self.generate(PROMPTS, backend="lagging", stop_token_ids=stops, **limits)
            self.assert_agree(run, expected)

    def test_without_prefix_caching_nothing_is_reused(self) -> None:
        run = self.generate(PROMPTS, max_num_seqs=1, enable_prefix_caching=False)
        self.assertEqual(run.stats["prefix_hit_tokens"], 0)
        self.assertEqual(run.stats["computed_tokens"], sum(len(each) + 23 for each in PROMPTS))

    def test_a_full_swap_space_falls_back_to_recomputing(self) -> None:
        run = self.generate(
            PROMPTS, max_tokens=40, preemption_mode="swap", swap_space=1e-9, **TIGHT
        )
        self.assert_agree(run, self.alone(max_tokens=40))
        self.assertEqual(run.stats["swaps"], 0)
        self.assertGreater(run.stats["preemptions"], 0)

    def test_prompt_scores_equal_those_of_generation(self) -> None:
        (generated,) = self.generate([SHARED], max_tokens=200).results
        whole = SHARED + generated["token_ids"]
        run = self.generate([whole, whole], max_tokens=0, prompt_logprobs=True, max_num_seqs=1)
        for scored in run.results:
            self.assertEqual(scored["prompt_logprobs"][len(SHARED) :], generated["logprobs"])
            self.assertEqual((scored["token_ids"], scored["finish_reason"]), ([], "length"))
        self.assertEqual(run.stats["steps"], 2 * 4)  # 64 rows of logits at a time


if __name__ == "__main__":
    unittest.main()
