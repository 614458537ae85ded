"""The sizes of a dense model, worked out from its config.json without Tenon."""

import json
import math
from pathlib import Path

from tensor_shapes import tensor_shapes


class Model:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = json.loads((folder / "config.json").read_text())
        self.scheme = self.config.get("quantization_config", {})
        self.is_fp8 = self.scheme.get("quant_method") == "fp8"
        self.shapes = tensor_shapes(self.config)

    def _stored_bytes(self, name: str) -> float:
        shape = self.shapes[name]
        count = math.prod(shape)
        if not self.scheme or "_proj." not in name:
            return 2 * count
        if self.is_fp8:
            return count + 8  # with a scale for the weight, and one for its input
        packed, groups = self.scheme["bits"] / 8, count / self.scheme["group_size"]
        return count * packed + groups * (2 + packed) + 4 * shape[1]  # scales, zeros and g_idx

    def checkpoint_bytes(self) -> float:
        return sum(map(self._stored_bytes, self.shapes))

    def token_bytes(self, cache_dtype: str) -> int:
        keys = sum(shape[0] for name, shape in self.shapes.items() if "k_proj.weight" in name)
        return 2 * keys * (1 if "fp8" in cache_dtype else 2)

    def rates(self, seconds: float, steps: int, rows: int, cache_bytes: float) -> dict[str, float]:
        """Counts one read of the weights a step, and only the layers' products for each row."""
        weight_bytes = self.checkpoint_bytes() - self._stored_bytes("model.embed_tokens.weight")
        weights = sum(math.prod(shape) for name, shape in self.shapes.items() if "_proj." in name)
        return {
            "read": (steps * weight_bytes + cache_bytes) / seconds,
            "FP8" if self.is_fp8 else "16-bit": 2 * rows * weights / seconds,
        }
