"""Cache sizes, refusals, graphs, faults and the benchmarks' arithmetic."""

import math
import struct
import unittest

from engine_case import CONFIG, EngineCase, Run, prompt
from model.seeded_model import Tensor, seeded_weights

PROMPTS = [prompt(length, length) for length in (5, 20, 33)]


class Memory(EngineCase):
    def test_fp8_holds_twice_the_blocks(self) -> None:
        for size in ("3M", "1M"):
            blocks = {}
            for cache in ("float16", "fp8_e4m3", "fp8_e5m2"):
                run = self.generate([[1]], kv_cache_dtype=cache, kv_cache_memory_bytes=size)
                blocks[cache] = run.stats["blocks"]
            self.assertEqual(blocks["fp8_e4m3"], 2 * blocks["float16"])
            self.assertEqual(blocks["fp8_e5m2"], 2 * blocks["float16"])
        self.assertEqual(blocks["float16"], 2**20 // (2 * 2 * 64 * 16 * 2))

    def test_an_unset_length_shrinks_and_can_be_used_to_the_last_token(self) -> None:
        run = self.generate(PROMPTS, num_gpu_blocks_override=3, max_tokens=None)
        self.assertIn("notice: max_model_len is 48", run.log)
        self.assertEqual([len(tokens) for tokens in run.tokens], [48 - 5, 48 - 20, 48 - 33])

    def test_settings_are_refused_before_a_weight_is_read(self) -> None:
        (self.model / "model.safetensors").unlink()
        for flags, words in (
            ({"num_gpu_blocks_override": 3, "max_model_len": 49}, "holds only 48 tokens"),
            ({"max_model_len": 513}, "made for 512"),
            ({"kv_cache_memory_bytes": 100}, "less than one block"),
            ({"kv_cache_memory_bytes": "100000G"}, "are free beside the model"),
            ({"kv_cache_memory_bytes": "1M", "num_gpu_blocks_override": 3}, "set only one"),
            ({"max_num_seqs": 9, "max_num_batched_tokens": 8}, "needs a token in every step"),
            ({"enable_chunked_prefill": False, "max_num_batched_tokens": 64}, "without chunked"),
            ({"preemption_mode": "swap", "swap_space": 0}, "swap_space is 0"),
            ({"generation_config": self.folder}, "does not exist"),
        ):
            self.assertIn(words, self.generate([[1]], status=2, **flags).log)

    def test_requests_are_refused_at_once(self) -> None:
        for ids, flags, words in (
            ([1, 256], {}, "ids are 0 to 255"),
            ([1] * 512, {}, "leaves no room"),
            ([1] * 500, {"max_tokens": 13}, "lower max_tokens to 12"),
            ([1], {"min_tokens": 25}, "min_tokens is 25"),
            ([1], {"top_p": 0}, "top_p is 0"),
            ([1], {"repetition_penalty": 0}, "repetition_penalty is 0"),
            ([1], {"logit_bias": "1=nan"}, "a logit bias"),
            ([1], {"logit_bias": ["1=1", "1=2"]}, "twice"),
            ([1], {"logit_bias": "1"}, "ID=BIAS"),
            ([1], {"stop": "x"}, "need a tokenizer"),
            ([1], {"prompt": "x"}, "has no tokenizer"),
            ([1, -2], {}, "between commas"),
            ([], {}, "between commas"),
        ):
            run = self.generate([[1], ids], status=2, **flags)
            self.assertIn(words, run.log)
            self.assertEqual(run.output, "")

    def test_unscaled_e4m3_warns_and_clipped_values_are_counted(self) -> None:
        run = self.generate(PROMPTS, kv_cache_dtype="fp8")
        self.assertIn("no KV scales", run.log)
        self.assertEqual(run.stats["saturated_values"], 0)

        tensors, name = seeded_weights(CONFIG), "model.layers.1.self_attn.v_proj.weight"
        values = [1000 * value for (value,) in struct.iter_unpack("<f", tensors[name].data)]
        tensors[name] = Tensor("F32", tensors[name].shape, struct.pack(f"<{len(values)}f", *values))
        self.use_model(tensors)
        run = self.generate(PROMPTS, kv_cache_dtype="fp8")
        self.assertIn("the values of layer 1, head 0", run.log)
        self.assertGreater(run.stats["saturated_values"], 0)
        self.assertNotIn("warning", self.generate(PROMPTS, kv_cache_dtype="fp8_e5m2").log)


class Faults(EngineCase):
    def lagging(self, fault: str, prompts: list[list[int]] = PROMPTS, **flags: object) -> Run:
        option = f"lagging.fault={fault}"
        return self.generate(prompts, backend="lagging", plugin_option=option, **flags)

    def test_a_graph_is_captured_once_for_each_key(self) -> None:
        stats = self.lagging("none").stats
        self.assertEqual((stats["graphs"], stats["graph_replays"]), (1, stats["steps"]))
        stats = self.lagging("none", enforce_eager=True).stats
        self.assertEqual((stats["graphs"], stats["graph_replays"]), (0, 0))

    def test_bad_graphs_are_reported_and_change_no_result(self) -> None:
        expected = self.generate(PROMPTS).results
        for fault, words in (("stale_graph", "differ from an eager run"), ("late_capture", "room")):
            run = self.lagging(fault)
            self.assertRegex(run.log, f"warning: graphs are .*off.*{words}")
            self.assertEqual(run.stats["graph_replays"], 0)
            self.assert_agree(run, expected)

    def test_beyond_the_cap_only_a_key_that_repeats_is_captured(self) -> None:
        run = self.lagging("many_keys", [[1]], max_tokens=300)  # 1 to 280, then 280 twenty times
        self.assertEqual((run.stats["graphs"], run.stats["graph_replays"]), (256, 256 + 20))
        self.assert_agree(run, self.generate([[1]], max_tokens=300).results)

    def test_a_fault_or_a_stall_ends_running_and_waiting_requests(self) -> None:
        for fault, words in (("device", "fell off the bus"), ("stall", "step_timeout, 7 s")):
            run = self.lagging(fault, status=1, max_num_seqs=2, step_timeout=7)
            self.assertEqual([len(tokens) for tokens in run.tokens], [3, 3, 0])
            for result in run.results:
                self.assertEqual(result["finish_reason"], "error")
                self.assertIn(words, result["error"])

    def test_non_finite_logits_fail_only_their_own_request(self) -> None:
        expected = self.generate(PROMPTS).results
        used = {
            token for each in expected for token in each["prompt_token_ids"] + each["token_ids"]
        }
        poisoned = max(set(range(CONFIG["vocab_size"])) - used)
        tensors = seeded_weights(CONFIG)
        table = tensors["model.embed_tokens.weight"].data
        struct.pack_into("<f", table, 4 * poisoned * CONFIG["hidden_size"], math.nan)
        self.use_model(tensors)

        # With two slots, later prompts inherit the failed one's blocks.
        prompts = [[1] * 30 + [poisoned], *PROMPTS]
        run = self.lagging("none", prompts, status=1, max_num_seqs=2, num_gpu_blocks_override=8)
        self.assertEqual(run.results[0]["finish_reason"], "error")
        self.assertIn("not finite", run.log)
        self.assertEqual(run.tokens[1:], [result["token_ids"] for result in expected])


class Benchmarks(EngineCase):
    def bench(self, name: str, **flags: object) -> Run:
        return self.tenon("bench", name, "--json", backend="lagging", load_format="dummy", **flags)

    def test_throughput_counts_every_token_and_shares_no_prefix(self) -> None:
        flags = {"num_prompts": 30, "input_len": 40, "output_len": 9, "max_num_seqs": 4}
        (result,) = self.bench("throughput", **flags).results
        self.assertEqual((result["computed_tokens"], result["prefix_hit_tokens"]), (30 * 48, 0))
        seconds = result["elapsed_time"]
        self.assertAlmostEqual(result["tokens_per_second"] * seconds, 30 * 49, places=3)
        self.assertAlmostEqual(result["output_tokens_per_second"] * seconds, 30 * 9, places=3)

    def test_latency_times_only_steps_in_which_the_whole_batch_decodes(self) -> None:
        flags = {"batch_size": 2, "input_len": 30, "num_iters": 3, "max_num_batched_tokens": 31}
        (result,) = self.bench("latency", output_len=10, **flags).results
        # The second prompt ends a step after the first, so they decode together eight times.
        self.assertEqual(result["decode_steps"], 3 * 8)
        self.assertEqual(result["decode_context"], (sum(range(32, 40)) + sum(range(31, 39))) / 16)
        self.assertEqual((result["generated_tokens"], result["prefix_hit_tokens"]), (4 * 20, 0))

        (result,) = self.bench("latency", output_len=2, **flags).results
        self.assertIsNone(result["decode_step_ms"])
        self.assertIn("max_num_seqs", self.bench("latency", status=2, max_num_seqs=7).log)
        self.assertIn("holds 2", self.bench("latency", status=2, num_gpu_blocks_override=20).log)


if __name__ == "__main__":
    unittest.main()
