"""tenon pull, against a hub on loopback."""

import importlib.util
import json
import os
import re
import signal
import time
import unittest
from pathlib import Path

from mock_hub import NAME, MockHub, describe
from pull_case import NEEDED, PROGRAM, WEIGHTS, PullCase, main


class PullTest(PullCase):
    def leave_partial(self, content: bytes) -> None:
        digest = describe("model.safetensors", WEIGHTS)["lfs"]["oid"]
        (self.repository / "blobs").mkdir(parents=True)
        (self.repository / f"blobs/{digest}.incomplete").write_bytes(content)

    def test_fetches_only_what_is_needed_into_the_standard_layout(self) -> None:
        folder = self.finish(self.start())
        self.assertEqual(folder, self.repository / "snapshots" / self.hub.commit)
        self.assertEqual((self.repository / "refs/main").read_text(), self.hub.commit)
        blob = "../../blobs/" + describe("config.json", b"{}")["oid"]
        self.assertEqual(os.readlink(folder / "config.json"), blob)
        self.assertLessEqual({name for name, _ in self.hub.downloads}, set(NEEDED))

    def test_writes_nothing_outside_the_cache(self) -> None:
        self.finish(self.start(HF_HUB_CACHE="~/só here"))
        self.assertEqual(os.listdir(self.home), ["só here"])
        self.assertEqual(set(os.listdir(self.home / "só here")), {".locks", self.repository.name})

    def test_shows_progress(self) -> None:
        self.hub.pause_after = 150_000
        process = self.start()
        self.assertTrue(self.hub.has_paused.wait(60))
        time.sleep(1.1)
        self.hub.may_go_on.set()
        self.finish(process)
        pattern = r"model.safetensors \(300.0 kB\): (\d+)%, at [\d.]+ MB/s"
        self.assertIn(int(re.findall(pattern, self.log)[-1]), range(50, 101))

    def test_a_waiting_pull_takes_over_from_one_that_is_killed(self) -> None:
        self.hub.pause_after = 150_000
        first = self.start()
        self.assertTrue(self.hub.has_paused.wait(60))
        self.hub.pause_after = None
        second = self.start()
        self.assertIn("waiting for another download", second.stderr.readline())
        first.send_signal(signal.SIGKILL)
        first.communicate()
        self.finish(second)
        self.assertEqual(len(self.weight_offsets()), 2)

    def test_load_format_chooses_the_weights(self) -> None:
        described = {name: NEEDED[name] for name in NEEDED if name != "model.safetensors"}
        self.finish(self.start(NAME, "--load-format=dummy"), described)
        self.finish(self.start(NAME, "--load-format=pt"), described | {"pytorch_model.bin": b"x"})
        self.hub.commit, self.hub.files = "b" * 40, {"tokenizer.json": b"[]"}
        self.assert_fails(self.start(), "--load-format dummy for its tokenizer")
        self.finish(self.start(NAME, "--load-format=dummy"), self.hub.files)
        self.hub.files = NEEDED
        self.assert_fails(self.start(NAME, "--load-format=pt"), "set it to auto")

    @unittest.skipUnless(importlib.util.find_spec("huggingface_hub"), "needs huggingface_hub")
    def test_huggingface_hub_accepts_the_cache(self) -> None:
        from huggingface_hub import scan_cache_dir, snapshot_download

        needed = NEEDED | {"additional_chat_templates/tool_use.jinja": b"{{ tools }}"}
        self.hub.files |= needed
        folder = self.finish(self.start(), needed)
        found = snapshot_download(NAME, cache_dir=self.cache, local_files_only=True)
        self.assertEqual(Path(found), folder)
        report = scan_cache_dir(self.cache)
        self.assertEqual((report.warnings, len(report.repos)), ([], 1))

    def test_takes_the_shards_that_the_index_names_and_an_older_tokenizer(self) -> None:
        index = json.dumps({"weight_map": {"a": "part 1.safetensors", "b": "2.safetensors"}})
        needed = {"config.json": b"{}", "model.safetensors.index.json": index.encode()}
        needed |= {"part 1.safetensors": b"1", "2.safetensors": b"2", "tokenizer.model": b"3"}
        self.hub.files = needed | {"consolidated.safetensors": b"12"}
        self.finish(self.start(), needed)

    def test_takes_torch_files_where_there_are_no_safetensors(self) -> None:
        needed = {"config.json": b"{}", "pytorch_model.bin": b"1"}
        self.hub.files = needed | {"training_args.bin": b"2", "tf_model.h5": b"3"}
        self.finish(self.start(), needed)

    def test_a_new_commit_fetches_only_what_changed(self) -> None:
        first = self.finish(self.start())
        self.hub.commit, self.hub.downloads = "b" * 40, []
        self.hub.files["config.json"] = b"{ }"
        self.finish(self.start(), NEEDED | {"config.json": b"{ }"})
        self.assertEqual(self.hub.downloads, [("config.json", 0)])
        self.assertEqual((first / "config.json").read_bytes(), b"{}")

    def test_a_failed_update_keeps_the_old_revision(self) -> None:
        first = self.finish(self.start())
        self.hub.commit, self.hub.budget = "b" * 40, 0
        self.hub.files["model.safetensors"] = b"new"
        self.assert_fails(self.start(), "410")
        self.assertEqual((self.repository / "refs/main").read_text(), first.name)
        self.assertEqual(list(first.parent.iterdir()), [first])

    def test_revisions(self) -> None:
        self.finish(self.start(NAME, "--revision", self.hub.commit))
        self.assertFalse((self.repository / "refs").exists())
        self.finish(self.start(NAME, "--revision", "refs/pr/1"))
        self.assertEqual((self.repository / "refs/refs/pr/1").read_text(), self.hub.commit)
        self.assert_fails(
            self.start(NAME, "--revision", "absent"), "check the name and the revision"
        )

    def test_reconnects_where_a_transfer_broke(self) -> None:
        self.hub.cut_after = 120_000
        self.finish(self.start())
        self.assertEqual(self.weight_offsets(), [0, 120_000, 240_000])

    def test_resumes_an_interrupted_pull(self) -> None:
        self.hub.cut_after, self.hub.budget = 120_000, 3
        self.assert_fails(self.start(), "resume")
        self.assertFalse((self.repository / "snapshots").exists())
        self.hub.cut_after, self.hub.budget, self.hub.downloads = None, None, []
        self.finish(self.start())
        self.assertEqual(self.hub.downloads, [("model.safetensors", 120_000)])

    def test_resumes_from_a_server_that_ignores_ranges(self) -> None:
        self.leave_partial(WEIGHTS[:100_001])
        self.hub.honours_ranges = False
        self.finish(self.start())
        self.assertEqual(self.weight_offsets(), [100_001])

    def test_starts_again_if_the_kept_part_was_damaged(self) -> None:
        self.leave_partial(b"wrong")
        self.finish(self.start())
        self.assertEqual(self.weight_offsets(), [5, 0])

    def test_wrong_content_never_enters_the_cache(self) -> None:
        for name, content, words in [
            ("config.json", b"[]", "checksum"),
            ("model.safetensors", WEIGHTS[::-1], "checksum"),
            ("model.safetensors", WEIGHTS[:-1], "checksum"),
            ("model.safetensors", WEIGHTS + b"x", "more than"),
        ]:
            self.hub.wrong_content = {name: content}
            self.assert_fails(self.start(), words)
            self.assertFalse((self.repository / "snapshots").exists())
        self.hub.wrong_content = {}
        self.finish(self.start())

    def test_simultaneous_pulls_share_one_download(self) -> None:
        for process in [self.start() for _ in range(4)]:
            _, log = process.communicate(timeout=60)
            self.assertEqual(process.returncode, 0, log)
        self.finish(self.start())
        self.assertEqual(self.weight_offsets(), [0])

    def test_the_token_goes_to_the_hub_alone(self) -> None:
        self.hub.token, self.hub.storage = "secret", MockHub(NEEDED)
        self.addCleanup(self.hub.storage.stop)
        self.assert_fails(self.start(), "set HF_TOKEN")
        self.assert_fails(self.start(HF_TOKEN="stale"), "that the token is valid")
        self.assert_fails(self.start(HF_TOKEN="secret\r\nX: y"), "white space", status=2)
        self.finish(self.start(HF_TOKEN="secret"))
        self.assertEqual(self.hub.storage.authorizations, {None})
        (self.home / "token").write_text("secret\r\n", encoding="utf-16")
        self.assertTrue(
            self.finish(self.start(HF_HOME=str(self.home))).is_relative_to(self.home / "hub")
        )

    def test_offline_reads_only_the_cache(self) -> None:
        self.assert_fails(self.start(HF_HUB_OFFLINE="1"), "HF_HUB_OFFLINE")
        folder = self.finish(self.start())
        self.hub.authorizations.clear()
        self.assertEqual(self.finish(self.start(HF_HUB_OFFLINE="1")), folder)
        self.assertEqual(self.hub.authorizations, set())

    def test_refusals_come_before_any_download(self) -> None:
        self.assert_fails(self.start("../model"), "ORG/NAME", status=2)
        self.assert_fails(self.start(NAME, "--revision", "../x"), "revision", status=2)
        self.assert_fails(self.start(HF_ENDPOINT="hub"), "HF_ENDPOINT", status=2)
        self.assert_fails(self.start(HF_HUB_CACHE=f"{PROGRAM}/cache"), "set HF_HUB_CACHE")
        self.hub.files = {"config.json": b"{}", "model.gguf": b"x"}
        self.assert_fails(self.start(), "no safetensors")
        self.hub.files = {"model.gguf": b"x"}
        self.assert_fails(self.start(), "no config.json")
        self.hub.files = {"config.json": b"{}", "../../x.safetensors": b"x"}
        self.assert_fails(self.start(), "outside the model's folder")
        self.assertEqual(self.hub.downloads, [])


if __name__ == "__main__":
    main()
