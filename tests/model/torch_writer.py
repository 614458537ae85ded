"""Writes tensors as torch.save does, with Python's own pickle and zipfile but without torch."""

import io
import math
import pickle
import struct
import sys
import zipfile
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from unittest import mock

from seeded_model import Tensor

LEGACY_MAGIC, LEGACY_VERSION = 0x1950A86A20F9469CFC6C, 1001
STORAGES = {"F32": "FloatStorage", "F16": "HalfStorage", "I32": "IntStorage"}

# Pickle writes a class as its name, and checks that the name can be imported.
_torch = ModuleType("torch")
for _name in [*STORAGES.values(), "_rebuild_tensor_v2"]:
    setattr(_torch, _name, type(_name, (), {"__module__": "torch"}))


@dataclass(frozen=True)
class View:
    storage: Tensor
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @classmethod
    def whole(cls, tensor: Tensor) -> "View":
        strides = (math.prod(tensor.shape[axis + 1 :]) for axis in range(len(tensor.shape)))
        return cls(tensor, tensor.shape, tuple(strides))

    def __reduce__(self) -> tuple[object, ...]:
        arguments = (self.storage, self.offset, self.shape, self.strides, False, OrderedDict())
        return _torch._rebuild_tensor_v2, arguments


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=2)
        self.storages: dict[str, Tensor] = {}

    def persistent_id(self, value: object) -> object:
        if not isinstance(value, Tensor):
            return None
        self.storages[key := str(id(value))] = value
        return "storage", getattr(_torch, STORAGES[value.dtype]), key, "cpu", math.prod(value.shape)


def write_torch_file(path: Path, entries: dict[str, object], is_zip: bool = True) -> None:
    views = OrderedDict(
        (k, View.whole(v) if isinstance(v, Tensor) else v) for k, v in entries.items()
    )
    views._metadata = {"": {"version": 1}}
    pickler = _Pickler(description := io.BytesIO())
    with mock.patch.dict(sys.modules, torch=_torch):
        pickler.dump(views)

    if is_zip:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("model/data.pkl", description.getvalue())
            for key, storage in pickler.storages.items():
                archive.writestr(f"model/data/{key}", storage.data)
        return
    with path.open("wb") as file:
        for header in (LEGACY_MAGIC, LEGACY_VERSION, {"little_endian": True}):
            pickle.dump(header, file, protocol=2)
        file.write(description.getvalue())
        pickle.dump(sorted(pickler.storages), file, protocol=2)
        for _, storage in sorted(pickler.storages.items()):
            file.write(struct.pack("<q", math.prod(storage.shape)) + storage.data)
