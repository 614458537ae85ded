"""From tenon pull to a running model, through snapshots of links and on disks that fail."""

import itertools
import json
import shutil
import subprocess

from mock_hub import NAME
from pull_case import BUILD_DIR, NEEDED, PullCase, files_in, main
from scales.uneven_model import write_uneven_model
from small_disk import SmallDisk

TOOL_TEMPLATE = "additional_chat_templates/tool_use.jinja"


class FullDisk(PullCase):
    def setUp(self) -> None:
        super().setUp()
        self.disk = SmallDisk(self, self.home / "disk")
        self.repository = self.disk.path / "models--org--model"

    def pull(self, *arguments: str, **variables: str) -> subprocess.Popen:
        return self.start(NAME, "--download-dir", str(self.disk.path), *arguments, **variables)

    def test_without_room_the_old_revision_stays_and_the_next_pull_resumes(self) -> None:
        old = self.hub.files = NEEDED | {"model.safetensors": b"old"}
        self.finish(self.pull(), old)
        self.hub.commit, self.hub.files, self.hub.downloads = "b" * 40, NEEDED, []
        self.disk.remount("size=256k")
        self.assert_fails(self.pull(), "No space left on device; make room")
        self.finish_offline(old)
        (kept,) = (path.stat().st_size for path in self.repository.glob("blobs/*.incomplete"))
        self.assertGreater(kept, 0)
        self.disk.remount("size=8m")
        self.finish(self.pull())
        self.assertEqual(self.weight_offsets(), [0, kept])

    def finish_offline(self, expected: dict[str, bytes]) -> None:
        output, log = self.pull(HF_HUB_OFFLINE="1").communicate(timeout=60)
        self.assertEqual(files_in(self.home / output.strip()), expected, log)

    def test_wherever_it_runs_out_a_snapshot_is_whole_or_absent(self) -> None:
        snapshot = self.repository / "snapshots" / self.hub.commit
        for inodes in itertools.count(2):
            self.disk.remount(f"nr_inodes={inodes}")
            process = self.pull()
            _, log = process.communicate(timeout=60)
            if snapshot.exists() or (self.repository / "refs/main").exists():
                self.assertEqual(files_in(snapshot), NEEDED)
            if process.returncode == 0:
                break
            self.assertIn("No space left on device", log)
        self.assertGreater(inodes, 3 * len(NEEDED))
        self.finish(self.pull())


class CachedModel(PullCase):
    def setUp(self) -> None:
        super().setUp()
        source = write_uneven_model(self.home / "source")
        self.hub.files = files_in(source) | {
            "generation_config.json": b'{"top_k": 1}',
            "tokenizer_config.json": b"{}",
            "chat_template.jinja": b"oak {{ messages[0].content }}",
            TOOL_TEMPLATE: b"{{ tools }}",
        }
        for name, content in self.hub.files.items():
            (source / name).parent.mkdir(exist_ok=True)
            (source / name).write_bytes(content)
        self.expected = self.result(self.generate(str(source)))

    def generate(self, *words: str, **variables: str) -> subprocess.Popen:
        words += ("--chat", "--prompt=wedge", "--max-tokens=4", "--json", "--backend=cpu")
        variables["TENON_PLUGIN_PATH"] = str(BUILD_DIR / ".libs")
        return self.start(*words, command="generate", **variables)

    def result(self, process: subprocess.Popen) -> object:
        output, log = process.communicate(timeout=60)
        self.assertEqual(process.returncode, 0, log)
        return json.loads(output)

    def test_runs_by_name_and_by_snapshot_without_asking_the_hub(self) -> None:
        snapshot = self.finish(self.start(), self.hub.files)
        self.assertTrue(all((snapshot / name).is_symlink() for name in self.hub.files))
        self.hub.authorizations.clear()
        for words in [NAME], [NAME, "--revision", self.hub.commit], [str(snapshot)]:
            self.assertEqual(self.result(self.generate(*words)), self.expected)
        self.assertEqual(self.hub.authorizations, set())

    def test_runs_from_a_read_only_download_dir(self) -> None:
        disk = SmallDisk(self, self.home / "disk")
        words = (NAME, "--download-dir", str(disk.path))
        self.assert_fails(self.generate(*words), f"tenon pull {' '.join(words)}")
        self.finish(self.start(*words), self.hub.files)
        self.assertFalse(self.cache.exists())
        disk.remount("ro")
        self.assertRaises(OSError, (disk.path / "new").touch)
        self.finish(self.start(*words), self.hub.files)
        self.assertEqual(self.result(self.generate(*words, "--tokenizer", NAME)), self.expected)

    def test_a_link_whose_blob_is_gone_is_named_and_pulled_again(self) -> None:
        snapshot = self.finish(self.start(), self.hub.files)
        for name in self.hub.files.keys() - {TOOL_TEMPLATE}:
            with self.subTest(name):
                (snapshot / name).resolve().unlink()
                process = self.generate(NAME)
                _, log = process.communicate(timeout=60)
                self.assertNotEqual(process.returncode, 0)
                self.assertIn(f"{name} is a link to ../../blobs/", log)
                self.finish(self.start(), self.hub.files)

    def test_any_file_may_be_a_git_lfs_pointer(self) -> None:
        clone = self.home / "clone"
        for name in self.hub.files.keys() - {TOOL_TEMPLATE}:
            with self.subTest(name):
                shutil.copytree(self.home / "source", clone, dirs_exist_ok=True)
                (clone / name).write_text("version https://git-lfs.github.com/spec/v1\nsize 1\n")
                _, log = self.generate(str(clone)).communicate(timeout=60)
                self.assertIn(f"{name} is a Git LFS pointer", log)

    def test_quantize_keeps_every_companion(self) -> None:
        self.finish(self.start(), self.hub.files)
        _, log = self.start(NAME, "--output=fp8", command="quantize").communicate(timeout=60)
        written = files_in(self.home / "fp8")
        for name in self.hub.files.keys() - {"config.json", "model.safetensors"}:
            self.assertEqual(written.get(name), self.hub.files[name], log)


if __name__ == "__main__":
    main()
