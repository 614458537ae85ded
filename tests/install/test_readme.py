"""Runs the README's commands in a shell, with a small model on a loopback hub as the real one."""

import re
import subprocess
import sys
import unittest

from program import BUILD_DIR, PROGRAM, SOURCE_DIR, ProgramTest

sys.path += [str(SOURCE_DIR / "tests/server"), str(SOURCE_DIR / "tests/pull")]
from mock_hub import NAME, MockHub  # noqa: E402
from running_server import CHAT, Server  # noqa: E402
from server_case import write_chat_model  # noqa: E402

SKIPPED = 77
README = (SOURCE_DIR / "README.md").read_text()
COMMANDS = re.findall(r"(?m)^    (\S.*?)(?: +#.*)?$", README)
QUICK_START = SOURCE_DIR / "quickstart.sh"


class Readme(ProgramTest):
    def test_the_quick_start_is_as_described(self) -> None:
        """One form needs the hub, and the other, which CI runs, would run this test again."""
        usage = subprocess.run([QUICK_START, "--help"], capture_output=True, text=True).stderr
        self.assertEqual(COMMANDS[:2], ["./quickstart.sh", "./quickstart.sh test"])
        self.assert_mentions(usage, *COMMANDS[:2])
        (model,) = (line for line in COMMANDS if line.startswith("model="))
        self.assert_mentions(QUICK_START.read_text(), model, "build/install/bin")

    def test_the_other_commands_work_in_their_order(self) -> None:
        model = write_chat_model(self.folder / "upstream")
        hub = MockHub({path.name: path.read_bytes() for path in model.iterdir()})
        self.addCleanup(hub.stop)
        self.write("build/install/bin/tenon", f'#!/bin/sh\nexec "{PROGRAM}" "$@"\n').chmod(0o755)
        environment = {"PATH": "/usr/bin:/bin", "HOME": str(self.folder), "HF_ENDPOINT": hub.url()}
        environment["TENON_CONFIG_DIR"] = self.environment["TENON_CONFIG_DIR"]
        # A GPU would refuse the small model's heads.
        environment |= {"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": ""}

        preamble, outputs = f"cd '{self.folder}'\n", {}
        *lines, last = COMMANDS[2:]
        for line in lines:
            if not line.startswith("tenon "):
                preamble += re.sub(r"^model=.*", f"model={NAME}", line) + "\n"
            elif "cuda:" in line and not (BUILD_DIR / ".libs/cuda-sm80.so").exists():
                print(f"skipped, for want of the CUDA plugins: {line}")
            else:
                done = subprocess.run(
                    ["bash", "-euc", preamble + line], env=environment, capture_output=True
                )
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertTrue(done.stdout.strip(), line)
                outputs[line.split()[1]] = done.stdout
        self.assertEqual(list(outputs), ["pull", "probe", "generate"])

        # The server is given a free port, as the script's first argument.
        script = f'{preamble}exec {last} "$1"'
        with Server("bash", "-euc", script, "bash", environment=environment) as server:
            messages = [{"role": "user", "content": "What is a tenon?"}]
            answer = server.ready().post(CHAT, model=NAME, messages=messages, max_tokens=1)
            self.assertEqual(answer["usage"]["completion_tokens"], 1)


if __name__ == "__main__":
    if "#define HAVE_PULL" not in (BUILD_DIR / "config.h").read_text():
        print("configured without libcurl")
        sys.exit(SKIPPED)
    unittest.main()
