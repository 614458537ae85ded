"""Keys, origins, TLS and what the log may hold."""

import http.client
import json
import shutil
import ssl
import subprocess
import unittest

from program import BUILD_DIR
from running_server import COMPLETIONS
from server_case import ServerCase

HAS_TLS = "#define HAVE_TLS 1" in (BUILD_DIR / "config.h").read_text()
OPEN_ROUTES = ["/health", "/health/ready", "/health/live", "/version", "/metrics"]
PAGE = "https://chat.example.org"


class Access(ServerCase):
    def test_keys(self) -> None:
        server = self.serve("--api-key", "first-secret", "second-secret", "--log-level=debug")
        body = {"prompt": "private words", "max_tokens": 1}
        for key in ("first-secret", "second-secret"):
            self.assertEqual(
                server.call(COMPLETIONS, body, Authorization=f"bearer {key}").status, 200
            )
        for wrong in ("", "first-secre", "first-secretf", "first-secret" * 2, "First-secret"):
            reply = server.call(COMPLETIONS, body, Authorization=f"Bearer {wrong}")
            self.assert_error(reply, 401, "API key")
        for path in ("/v1/models", "/v1/models/x", "/tokenize", "/detokenize", "/tokenizer_info"):
            self.assert_error(server.call(path), 401, "API key")
        self.assertEqual({server.call(path).status for path in OPEN_ROUTES}, {200})
        self.assertNotRegex(server.log, "secre|private")

    def test_the_key_of_vllm_still_locks(self) -> None:
        server = self.serve(VLLM_API_KEY="old,secret")
        self.assertEqual(server.call("/v1/models").status, 401)
        self.assertEqual(server.call("/v1/models", Authorization="Bearer old,secret").status, 200)

    def test_config_hides_the_key(self) -> None:
        output, _ = self.tenon("config", TENON_API_KEY="hunter2")
        self.assertRegex(output, r"\n; api_key = \(hidden\) +; TENON_API_KEY")
        self.assertNotIn("hunter2", output)

    def test_by_default_only_this_machine_and_no_web_page(self) -> None:
        server = self.serve()
        self.assertTrue(server.url.startswith("http://127.0.0.1:"))
        self.assertNotIn(
            "Access-Control-Allow-Origin", server.call("/version", Origin=PAGE).headers
        )

    def test_origins(self) -> None:
        flags = ["--allowed-origins", json.dumps([PAGE]), "--allow-credentials", "--api-key=k"]
        server = self.serve(*flags)
        asked = {"Access_Control_Request_Headers": "authorization, x-trace"}
        reply = server.call(COMPLETIONS, method="OPTIONS", Origin=PAGE, **asked)
        self.assertEqual(reply.status, 204)
        self.assertEqual(reply.headers["Access-Control-Allow-Headers"], "authorization, x-trace")
        self.assertEqual(reply.headers["Access-Control-Allow-Credentials"], "true")
        for origin, granted in ((PAGE, PAGE), (PAGE + ".test", None)):
            for key in ("k", "wrong"):
                body = {"prompt": "x", "stream": True}
                reply = server.call(COMPLETIONS, body, Origin=origin, Authorization=f"Bearer {key}")
                self.assertEqual(reply.headers["Access-Control-Allow-Origin"], granted)
        reply = self.serve("--allowed-origins=*").call("/version", Origin=PAGE)
        self.assertEqual(reply.headers["Access-Control-Allow-Origin"], "*")

    def test_bad_settings_stop_the_start(self) -> None:
        for flags, mention in (
            (["--allowed-origins=*", "--allow-credentials"], "name each origin"),
            (["--allowed-origins=[1]"], "JSON array"),
            (["--api-key=,"], "no key"),
            (["--ssl-keyfile=key.pem"], "ssl_certfile"),
        ):
            self.assertIn(mention, self.tenon("serve", self.model, "--port=0", *flags, status=2)[1])

    @unittest.skipUnless(HAS_TLS and shutil.which("openssl"), "needs TLS and the openssl program")
    def test_tls(self) -> None:
        certificate, key = self.folder / "certificate.pem", self.folder / "key.pem"
        command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        command += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        words = [*command.split(), "-keyout", key, "-out", certificate]
        subprocess.run(words, check=True, capture_output=True)
        server = self.serve("--ssl-certfile", certificate, "--ssl-keyfile", key)
        with self.assertRaises((OSError, http.client.HTTPException)):
            server.call("/health")

        trust = ssl.create_default_context(cafile=certificate)
        server.connect = lambda: http.client.HTTPSConnection(
            "127.0.0.1", server.port, context=trust
        )
        body = {"prompt": "x", "max_tokens": 500, "ignore_eos": True}
        self.assertEqual(len(list(server.stream(COMPLETIONS, **body).events())), 500)
        call = server.stream(COMPLETIONS, **body | {"max_tokens": 4000, "n": 16})
        next(call.events())
        call.close()
        server.await_metric("vllm:request_success_total", 16, "abort")

        bench = ["bench", "serve", "--base-url", server.url, "--num-prompts=4", "--input-len=4"]
        self.assertIn("4 completed", self.tenon(*bench, SSL_CERT_FILE=str(certificate))[0])
        self.assertIn("certificate", self.tenon(*bench, status=1)[1])
        no_key = ["serve", self.model, "--port=0", "--ssl-certfile", certificate]
        self.assertIn("ssl_keyfile: cannot use", self.tenon(*no_key, status=2)[1])


if __name__ == "__main__":
    unittest.main()
