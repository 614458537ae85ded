"""Many clients at once, some of which leave or do not read."""

import json
import random
import resource
import unittest
from concurrent.futures import ThreadPoolExecutor

from running_server import COMPLETIONS, Json, Server
from server_case import GREEDY, IS_SANITIZED, ServerCase

ENDED = "vllm:request_success_total"
MEGABYTE = 1_000_000

# Every event carries the name, so these make 25 MB, far more than a socket's buffers take.
LONG_NAME = "--served-model-name=" + "n" * 4000
WORDY = GREEDY | {"prompt": "x", "n": 64, "max_tokens": 100}


def mixed_requests(count: int) -> list[Json]:
    draws = random.Random(5566)
    beginnings = [draws.choices(range(256), k=length) for length in (0, 0, 16, 40)]
    return [
        {
            "prompt": draws.choice(beginnings)
            + draws.choices(range(256), k=draws.choice([1, 3, 10, 30, 120])),
            "max_tokens": draws.choice([1, 4, 12, 40]) if number % 10 else 220,
            "stop_token_ids": list(range(8)) if number % 10 else [],
            "ignore_eos": True,
            "temperature": 0,
            "return_token_ids": True,
        }
        for number in range(count)
    ]


def lone_tokens(server: Server, request: Json, limit: int | None) -> list[int]:
    reply = server.post(COMPLETIONS, **request | {"max_tokens": limit or request["max_tokens"]})
    return reply["choices"][0]["token_ids"]


def streamed_tokens(server: Server, request: Json, limit: int | None) -> list[int]:
    """Hangs up after `limit` tokens."""
    call, tokens = server.stream(COMPLETIONS, **request), []
    for event in call.events():
        tokens += event["choices"][0]["token_ids"]
        if len(tokens) == limit:
            break
    call.close()
    return tokens


class Load(ServerCase):
    def test_every_stream_ends_and_every_block_is_freed(self) -> None:
        """The cpu plugin gives a row the same bits in any batch, so near-ties need no excuse."""
        requests = mixed_requests(1000)
        limits = [None if number % 10 else 1 + number % 7 for number in range(len(requests))]
        lone = self.serve("--kv-cache-dtype=fp8", "--no-enable-prefix-caching")
        expected = [lone_tokens(lone, *pair) for pair in zip(requests, limits, strict=True)]

        flags = ["--kv-cache-dtype=fp8", "--num-gpu-blocks-override=24", "--admission-lookahead=0"]
        server = self.serve(*flags, "--max-num-batched-tokens=32", backend="lagging")
        with ThreadPoolExecutor(100) as clients:
            results = list(clients.map(streamed_tokens, [server] * 1000, requests, limits))
        self.assertEqual(results, expected)

        server.await_metric("tenon_kv_cache_free_blocks", 24)
        ended = {reason: server.metric(ENDED, reason) for reason in ("stop", "length", "abort")}
        preemptions = server.metric("vllm:num_preemptions_total")
        print(f"1,000 streams: {ended}, {preemptions} preemptions")
        self.assertEqual(sum(ended.values()), 1000)
        self.assertGreater(min(ended.values()), 0)
        self.assertGreater(preemptions, 0)
        self.assertGreater(server.metric("tenon_graph_replays_total"), 0)
        for name in (
            "vllm:num_requests_running",
            "vllm:num_requests_waiting",
            "tenon_queued_bytes",
        ):
            self.assertEqual(server.metric(name), 0)

    def test_more_schemas_at_once_than_their_cache_holds(self) -> None:
        server = self.serve(backend="lagging")

        def answer(number: int) -> int:
            wanted = {"type": "json_schema", "json_schema": {"schema": {"const": number}}}
            reply = server.post(COMPLETIONS, prompt="x", response_format=wanted)
            return json.loads(reply["choices"][0]["text"])

        numbers = [number // 2 for number in range(600)]
        with ThreadPoolExecutor(50) as clients:
            self.assertEqual(list(clients.map(answer, numbers)), numbers)

    def test_slow_readers_delay_nobody_and_lose_nothing(self) -> None:
        server = self.serve(LONG_NAME, f"--num-gpu-blocks-override={64 * 7}")
        server.post(COMPLETIONS, **WORDY)  # commits the cache's memory
        before = server.resident_bytes()
        readers = []
        for count in range(1, 7):
            readers.append(server.stream(COMPLETIONS, **WORDY))
            server.await_metric(ENDED, (1 + count) * 64, "length")
        self.assertEqual(server.metric("tenon_open_requests"), len(readers))
        held, unread = server.resident_bytes() - before, 0

        for reader in readers:
            text = reader.reply().body
            unread += len(text)
            self.assertEqual(text.count(b"data: {"), 64 * 100)
            self.assertEqual(text.count(b'"finish_reason":"length"'), 64)
        print(f"{unread / MEGABYTE:.0f} MB of unread events took {held / MEGABYTE:.1f} MB")
        if not IS_SANITIZED:
            self.assertLess(held, unread / 10)

    def test_a_client_that_never_reads_is_dropped(self) -> None:
        server = self.serve(LONG_NAME, "--client-timeout=1")
        call = server.stream(COMPLETIONS, **WORDY)
        self.addCleanup(call.close)
        call.begin()
        server.await_metric("tenon_open_requests", 0)

    @unittest.skipIf(resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 2100, "needs 2,100 files")
    def test_2000_open_streams_take_little_memory(self) -> None:
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        server = self.serve("--max-num-seqs=1", "--num-gpu-blocks-override=300")
        before = server.resident_bytes()
        body = json.dumps(GREEDY | {"prompt": "x" * 1000, "max_tokens": 3000, "stream": True})
        calls = [server.send(COMPLETIONS, body.encode()) for _ in range(2000)]
        self.assertEqual({call.begin().status for call in calls}, {200})
        added = server.resident_bytes() - before
        print(f"2,000 open streams added {added / MEGABYTE:.1f} MB")
        if not IS_SANITIZED:
            self.assertLess(added, 100 * MEGABYTE)

        for call in calls:
            call.close()
        server.await_metric("tenon_open_requests", 0)
        server.await_metric("vllm:num_requests_waiting", 0)
        server.await_metric("tenon_kv_cache_free_blocks", 300)


if __name__ == "__main__":
    unittest.main()
