"""The vllm-router command of docs/deployment.md, where that program is on PATH."""

import re
import shutil
import socket
import sys
import unittest

from fleet_case import FleetCase, Router, wait_until
from program import SOURCE_DIR

SKIPPED = 77


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def accepts(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class VllmRouter(FleetCase):
    def test_no_request_fails_when_a_node_is_stopped_under_load(self) -> None:
        nodes, port = self.start_nodes(), free_port()
        page = (SOURCE_DIR / "docs/deployment.md").read_text().replace("\\\n", "")
        command = re.search(r"(?m)^    (vllm-router .*) --host ", page)[1].split()
        command += ["--host", "127.0.0.1", "--port", port, "--prometheus-port", free_port()]
        command += ["--worker-urls", *(node.url for node in nodes.values())]
        router = self.enterContext(Router(*command, port=port))
        wait_until(lambda: accepts(port), "the router")
        self.stop_under_load(router, nodes["example"], nodes["cpu"])


if __name__ == "__main__":
    if not shutil.which("vllm-router"):
        print("This needs vllm-router, from PyPI.")
        sys.exit(SKIPPED)
    unittest.main()
