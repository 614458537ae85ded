"""What the rows of one run share."""

from dataclasses import dataclass
from pathlib import Path

from .models import Model
from .peers import Peers
from .program import Program


@dataclass(frozen=True)
class Setup:
    tenon: Program
    bare: Program | None  # with bare_products.c for its plugin, which only cuda-sm90 has
    peers: Peers
    card: str
    models: Path
    waves: int
    scratch: Path | None

    def model(self, name: str) -> Model:
        return Model(self.models / name)

    @property
    def is_h200(self) -> bool:
        return "H200" in self.card
