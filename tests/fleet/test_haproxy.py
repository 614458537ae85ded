"""conf/haproxy.cfg in the real HAProxy, with only its addresses changed to loopback ones."""

import os
import re
import shutil
import socket
import sys
import unittest

from fleet_case import COMPLETIONS, GREEDY, RUNNING, SERVED, FleetCase, Router, Server
from program import SOURCE_DIR

SKIPPED = 77
HAPROXY = shutil.which("haproxy", path=f"{os.environ['PATH']}:/usr/sbin")


class HAProxy(FleetCase):
    def route_to(self, nodes: dict[str, Server]) -> Router:
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        config = (SOURCE_DIR / "conf/haproxy.cfg").read_text()
        config = re.sub(r"(?m)^ +server .*\n", "", config)
        config = re.sub(r"(?m)^( +bind ).*", rf"\1fd@{listener.fileno()}", config)
        config += "".join(f"server {name} 127.0.0.1:{node.port}\n" for name, node in nodes.items())
        path = self.folder / "haproxy.cfg"
        path.write_text(config)
        command = [HAPROXY, "-db", "-f", path]
        router = Router(*command, port=listener.getsockname()[1], sockets=(listener.fileno(),))
        return self.enterContext(router)

    def test_no_request_fails_when_either_node_is_stopped_under_load(self) -> None:
        for leaving, staying in [("example", "cpu"), ("cpu", "example")]:
            with self.subTest(leaving=leaving):
                nodes = self.start_nodes()
                router = self.route_to(nodes)
                self.stop_under_load(router, nodes[leaving], nodes[staying])
                router.await_log(f"nodes/{leaving} is DOWN")

    def test_a_disconnect_reaches_the_node(self) -> None:
        node = self.serve()
        router = self.route_to({"cpu": node})
        call = router.send(COMPLETIONS, GREEDY | {"prompt": "a", "max_tokens": 4000, "n": 32})
        node.await_metric(RUNNING, 32)
        call.close()
        node.await_metric(RUNNING, 0)
        self.assertEqual(node.metric(*SERVED), 0)


if __name__ == "__main__":
    if not HAPROXY:
        print("This needs haproxy.")
        sys.exit(SKIPPED)
    unittest.main()
