"""One row of the comparison: what to measure, and the record of what came out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")

RATES = ("tokens/s", "% busy")  # more is better; in any other unit, less


class NotMeasured(Exception):
    """Its text says why."""


class Skipped(NotMeasured):
    """An optional peer could not run, which fails no row."""


@dataclass(frozen=True)
class Figure:
    value: float
    rates: dict[str, float] = field(default_factory=dict)  # a second, by the name of their limit
    note: str = ""


@dataclass(frozen=True)
class Row:
    family: str  # says what both sides include
    case: str
    goal: float | None
    unit: str
    ours: Callable[[], Figure]
    peer: Callable[[], Figure]


class Memory:
    """Runs each measurement once, even one that fails, however many rows need it."""

    def __init__(self) -> None:
        self.outcomes: dict[str, Any] = {}

    def once(self, key: str, measure: Callable[[], T]) -> T:
        if key not in self.outcomes:
            try:
                self.outcomes[key] = measure()
            except NotMeasured as failure:
                self.outcomes[key] = failure
        if isinstance(self.outcomes[key], NotMeasured):
            raise self.outcomes[key]
        return self.outcomes[key]


def ratio(unit: str, ours: float, peer: float) -> float:
    return ours / peer if unit in RATES else peer / ours


def measure(row: Row, limits: dict[str, float]) -> Json:
    """A side that fails leaves its cause under "errors", and the other side's figure stands."""
    record: Json = {"family": row.family, "case": row.case, "goal": row.goal, "unit": row.unit}
    record |= {"notes": [], "errors": []}
    figures: dict[str, Figure] = {}
    for side, measure_side in (("ours", row.ours), ("peer", row.peer)):
        try:
            figure = measure_side()
            if not figure.value > 0:
                raise NotMeasured(f"it came out as {figure.value}")
            figures[side], record[side] = figure, figure.value
        except Skipped as reason:
            record["notes"].append(str(reason))
        except Exception as failure:  # whatever it is, the other rows are still wanted
            cause = str(failure) if isinstance(failure, NotMeasured) else repr(failure)
            record["errors"].append(f"{side}: {cause}")

    if "ours" in figures and figures["ours"].rates and limits:
        shares = ((rate / limits[name], name) for name, rate in figures["ours"].rates.items())
        record["share"], record["limit"] = max(shares)
    if len(figures) == 2:
        record["ratio"] = ratio(row.unit, record["ours"], record["peer"])
    record["notes"] += [figure.note for figure in figures.values() if figure.note]
    return record
