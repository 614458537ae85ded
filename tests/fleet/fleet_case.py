"""A node on the cpu plugin and one on the example plugin, under load through a router."""

import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

from program import BUILD_DIR, PROGRAM, SOURCE_DIR

sys.path.append(str(SOURCE_DIR / "tests/server"))
from running_server import CHAT, COMPLETIONS, Server, wait_until  # noqa: E402
from server_case import GREEDY, ServerCase  # noqa: E402

PLUGINS = {"cpu": "cpu", "example": BUILD_DIR / "tests/fleet/.libs/example.so"}
CLIENTS, NEW_TOKENS = 8, 128
RUNNING = "vllm:num_requests_running"
SERVED = "vllm:request_success_total", 'finished_reason="length"'


class Router(Server):
    """Another project's program, asked with the same client as our server."""

    def __init__(self, *command: object, port: int, sockets: tuple[int, ...] = ()) -> None:
        self.port = port
        self.log_file = tempfile.NamedTemporaryFile()
        self.process = subprocess.Popen(
            list(map(str, command)), stdout=self.log_file, stderr=self.log_file, pass_fds=sockets
        )


def complete(server: Server, client: int) -> list[int]:
    """Half the clients stream, and half chat. One has a body far beyond a proxy's usual buffer."""
    streams, chats, text = client % 2 == 1, client >= CLIENTS // 2, f"client {client}"
    body = {"messages": [{"role": "user", "content": text}]} if chats else {"prompt": text}
    body |= GREEDY | {"max_tokens": NEW_TOKENS, "return_token_ids": True, "stream": streams}
    body |= {"user": "x" * 500_000} if client == 0 else {}
    call = server.send(CHAT if chats else COMPLETIONS, body, Content_Type="application/json")
    parts = list(call.events()) if streams else [call.reply().json]
    assert all("choices" in part for part in parts), parts[-1]
    return [token for part in parts for token in part["choices"][0]["token_ids"]]


class FleetCase(ServerCase):
    def start_nodes(self) -> dict[str, Server]:
        environment = os.environ | {"TENON_PLUGIN_OPTION": "cpu.threads=1"}
        command = [PROGRAM, "serve", self.model, "--dtype=float32", "--max-num-seqs=16"]
        nodes = {}
        for name, plugin in PLUGINS.items():
            node = Server(*command, "--backend", plugin, environment=environment)
            self.addCleanup(self.stop, node)
            nodes[name] = node.ready()
            self.assertEqual(node.metric("tenon_backend_info", f'backend="{name}"'), 1)
        return nodes

    def stop_under_load(self, router: Server, leaving: Server, staying: Server) -> None:
        """Every answer must be whole, and the one that a node gives when it is asked directly."""
        expected = [complete(staying, client) for client in range(CLIENTS)]
        is_over = threading.Event()

        def keep_asking(client: int) -> int:
            count = 0
            while not is_over.is_set():
                self.assertEqual(complete(router, client), expected[client])
                count += 1
            return count

        def await_answers(node: Server) -> None:
            goal = node.metric(*SERVED) + CLIENTS // 2
            wait_until(lambda: is_over.is_set() or node.metric(*SERVED) >= goal, "answers")

        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(keep_asking, client) for client in range(CLIENTS)]
            for client in clients:
                client.add_done_callback(lambda _: is_over.set())
            try:
                await_answers(staying)
                await_answers(leaving)
                wait_until(lambda: is_over.is_set() or leaving.metric(RUNNING) >= 2, "work")
                leaving.process.terminate()
                self.assertEqual(leaving.exit_status(), 0, leaving.log)
                await_answers(staying)
            finally:
                is_over.set()
        print(sum(client.result() for client in clients), "requests, and none failed")
        print(leaving.await_log("stopping: .*")[0])
