"""A real file system that can fill up or turn read-only, in a mount namespace of its own."""

import subprocess
import unittest
from pathlib import Path

UNSHARE = ["unshare", "--map-root-user", "--mount"]


class SmallDisk:
    """A shell keeps the namespace alive, and other processes reach the disk through /proc."""

    def __init__(self, test: unittest.TestCase, mount_point: Path) -> None:
        mount_point.mkdir()
        self.mount_point = mount_point
        mount = f"mount -t tmpfs none {mount_point}"
        if subprocess.run([*UNSHARE, "sh", "-c", mount], capture_output=True).returncode != 0:
            test.skipTest("needs the right to make a mount namespace")
        pipe = subprocess.PIPE
        self.shell = subprocess.Popen([*UNSHARE, "sh"], stdin=pipe, stdout=pipe, text=True)
        test.addCleanup(self.shell.communicate)
        self._run(f"{mount} -o size=8m,nr_inodes=1000")
        self.path = Path(f"/proc/{self.shell.pid}/root{mount_point}")

    def remount(self, options: str) -> None:
        self._run(f"mount --options-mode ignore -o remount,{options} {self.mount_point}")

    def _run(self, command: str) -> None:
        print(f"{command}; echo $?", file=self.shell.stdin, flush=True)
        if self.shell.stdout.readline() != "0\n":
            raise RuntimeError(f"{command} failed")
