"""`tenon bench serve`, against Tenon and against a server with other habits."""

import json
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from running_server import CHAT, Json
from server_case import ServerCase

PAUSE = 0.1


def delta(finish_reason: str | None = None, **members: str) -> bytes:
    event = {"choices": [{"delta": members, "finish_reason": finish_reason}]}
    return f"data:{json.dumps(event)}\r\n\r\n".encode()


class OtherServer(BaseHTTPRequestHandler):
    """Sends comments, an early role, a separate end and no usage; or fails as `model` says."""

    def do_POST(self) -> None:
        model = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["model"]
        self.send_response(200 if self.path == f"/api{CHAT}" else 404)
        self.end_headers()
        self.wfile.write(b": ping\r\n\r\n" + delta(role="assistant", content=""))
        time.sleep(PAUSE)
        for byte in delta(content="a") + delta(content="b"):
            self.wfile.write(bytes([byte]))
        endings = {"good": delta("stop"), "cut": b"", "fails": b'data: {"error": "on fire"}\n\n'}
        self.wfile.write(endings[model])

    def log_message(self, *ignored: object) -> None:
        pass


class Bench(ServerCase):
    def bench(self, url: str, *flags: object, status: int = 0) -> Json:
        words = ["bench", "serve", "--base-url", url, "--json", "--input-len=5", *flags]
        output, log = self.tenon(*words, status=status)
        return json.loads(output or "{}") | {"log": log}

    def test_its_counts_are_those_of_the_server(self) -> None:
        server = self.serve("--api-key=k")
        flags = ["--api-key=k", "--num-prompts=30", "--output-len=20"]
        reports = [
            self.bench(server.url, *flags, "--vocab-size=256", "--max-concurrency=3"),
            self.bench(server.url + "/v1/", *flags, "--request-rate=1000"),
            self.bench(server.url, *flags, "--endpoint", CHAT),
        ]
        self.assertEqual(reports[0]["total_input_tokens"], 30 * 5)
        self.assertLessEqual(reports[0]["max_concurrent_requests"], 3)
        prompt_tokens = sum(report["total_input_tokens"] for report in reports)
        self.assertEqual(prompt_tokens, server.metric("vllm:prompt_tokens_total"))
        for report in reports:
            self.assertEqual((report["completed"], report["total_output_tokens"]), (30, 600))
            self.assertAlmostEqual(report["output_throughput"] * report["duration"], 600, places=3)
            stages = report["mean_ttft_ms"] + 19 * report["mean_tpot_ms"]
            self.assertAlmostEqual(stages, report["mean_e2el_ms"], places=3)
        self.assertAlmostEqual(reports[0]["mean_itl_ms"], reports[0]["mean_tpot_ms"], places=3)

        self.assertIn("status 401", self.bench(server.url, status=1)["log"])
        refused = self.bench(server.url, *flags, "--output-len=9999", status=1)
        self.assertEqual((refused["completed"], refused["failed"]), (0, 30))
        self.assertIn("max_model_len", refused["log"])

    def test_another_server(self) -> None:
        with ThreadingHTTPServer(("127.0.0.1", 0), OtherServer) as other:
            threading.Thread(target=other.serve_forever, args=[0.01], daemon=True).start()
            self.addCleanup(other.shutdown)
            url = f"http://127.0.0.1:{other.server_port}/api"
            flags = ["--endpoint", CHAT, "--num-prompts=3"]
            report = self.bench(url, *flags, "--model=good")
            self.assertEqual((report["completed"], report["total_output_tokens"]), (3, 6))
            self.assertGreaterEqual(report["median_ttft_ms"], 1000 * PAUSE)
            for model, cause in (("cut", "without a finish_reason"), ("fails", "on fire")):
                self.assertIn(cause, self.bench(url, *flags, "--model", model, status=1)["log"])
            other.shutdown()
        self.assertIn("no reply", self.bench(url, *flags, "--model=good", status=1)["log"])
        self.assertIn("--base-url", self.bench("127.0.0.1:1", status=2)["log"])


if __name__ == "__main__":
    unittest.main()
