"""pytorch_model*.bin gives what safetensors gives. oracle_formats.py has torch's own files."""

import json
import os
import unittest
import zipfile
from array import array
from unittest import mock

from folder_case import FolderCase
from format_cases import FORMAT_MODELS
from seeded_model import Tensor
from torch_writer import View, write_torch_file

WEIGHT = "model.decoder.layers.1.fc1.weight"


class MakesFolder:
    def __init__(self, path: str) -> None:
        self.path = path

    def __reduce__(self) -> tuple[object, ...]:
        return os.mkdir, (self.path,)


class TorchFiles(FolderCase):
    def use(self, name: str) -> None:
        self.tensors = FORMAT_MODELS[name].tensors()
        self.replace_folder(FORMAT_MODELS[name].config, self.tensors)
        self.expected = self.result()
        (self.folder / "model.safetensors").unlink()
        self.path = self.folder / "pytorch_model.bin"

    def test_both_forms(self) -> None:
        for name in ("opt", "gptq-act-order"):
            self.use(name)
            for is_zip in (True, False):
                write_torch_file(self.path, self.tensors, is_zip)
                self.assertEqual(self.result(), self.expected)

    def test_zip64(self) -> None:
        self.use("opt")
        with mock.patch.object(zipfile, "ZIP64_LIMIT", 1000):
            write_torch_file(self.path, self.tensors)
        self.assertIn(b"PK\x06\x06", self.path.read_bytes()[-200:])
        self.assertEqual(self.result(), self.expected)

    def test_shards_of_a_model_saved_without_its_head(self) -> None:
        self.use("gpt2")
        tensors = {name.removeprefix("transformer."): t for name, t in self.tensors.items()}
        tensors["h.0.attn.bias"] = Tensor("F32", (1, 1, 2, 2), bytes(16))
        files = {name: f"pytorch_model-{index % 2}.bin" for index, name in enumerate(tensors)}
        for file in set(files.values()):
            write_torch_file(self.folder / file, {n: tensors[n] for n in files if files[n] == file})
        (self.folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": files}))
        self.assertEqual(self.result(), self.expected)

    def test_views(self) -> None:
        self.use("opt")
        (rows, columns), values = self.tensors[WEIGHT].shape, array("f", self.tensors[WEIGHT].data)
        by_column = bytes(12) + b"".join(values[c::columns].tobytes() for c in range(columns))
        storage = Tensor("F32", (3 + rows * columns,), by_column)
        views = {
            WEIGHT: View(storage, (rows, columns), (1, rows), offset=3),
            "lm_head.weight": self.tensors["model.decoder.embed_tokens.weight"],
        }
        for is_zip in (True, False):
            write_torch_file(self.path, self.tensors | views, is_zip)
            self.assertEqual(self.result(), self.expected)

    def test_a_view_outside_its_storage(self) -> None:
        self.use("opt")
        storage = self.tensors[WEIGHT]
        for strides, offset in [((192, 1), 1), ((193, 1), 0), ((1 << 62, 1), 0)]:
            write_torch_file(self.path, {WEIGHT: View(storage, storage.shape, strides, offset)})
            self.assert_refused(WEIGHT, "outside its storage")

    def test_code_is_named_and_not_run(self) -> None:
        self.use("opt")
        witness = self.folder / "witness"
        write_torch_file(self.path, self.tensors | {"extra": MakesFolder(str(witness))})
        self.assert_refused("entry extra", "a call of mkdir", "export the model as safetensors")
        self.assertFalse(witness.exists())

    def test_cut_off_downloads(self) -> None:
        self.use("opt")
        for is_zip in (True, False):
            write_torch_file(self.path, self.tensors, is_zip)
            for size in (self.path.stat().st_size - 1, 500):
                os.truncate(self.path, size)
                self.assert_refused("pytorch_model.bin", "cut off", "download the file again")

    def test_load_format_chooses_the_files(self) -> None:
        self.use("opt")
        write_torch_file(self.path, self.tensors)
        self.assert_refused("load_format", flags=("--load-format", "safetensors"))
        (self.folder / "model.safetensors").write_text("damaged")
        self.assert_refused("model.safetensors")
        self.assertEqual(self.result("--load-format", "pt"), self.expected)


if __name__ == "__main__":
    unittest.main()
