"""Records as text and as Markdown."""

from itertools import groupby

from .row import Json

HEADINGS = ["Row", "Tenon", "Peer", "Ratio", "Goal", "Verdict", "Of the limit", "Notes"]


def is_valid(record: Json) -> bool:
    return not record["errors"]


def with_goals(records: list[Json]) -> list[Json]:
    return [record for record in records if record["goal"] is not None]


def is_reached(record: Json) -> bool:
    return is_valid(record) and record["ratio"] >= record["goal"]


def _verdict(record: Json) -> str:
    if not is_valid(record):
        return "FAILED"
    if record["goal"] is None:
        return "" if "ratio" in record else "skipped"
    return "reached" if is_reached(record) else f"{1 - record['ratio'] / record['goal']:.1%} short"


def _amount(record: Json, side: str) -> str:
    if side not in record:
        return "-"
    value = record[side]
    digits = 0 if value >= 1000 else 1 if value >= 100 or record["unit"] == "µs" else 2
    return f"{value:,.{digits}f} {record['unit']}"


def _cells(record: Json) -> list[str]:
    return [
        record["case"],
        _amount(record, "ours"),
        _amount(record, "peer"),
        f"{record['ratio']:.2f}x" if "ratio" in record else "-",
        "none" if record["goal"] is None else f"{record['goal']:.2f}x",
        _verdict(record),
        f"{record['share']:.0%} {record['limit']}" if "share" in record else "",
        " ".join("; ".join(dict.fromkeys(record["notes"] + record["errors"])).split()),
    ]


def text_line(record: Json) -> str:
    return "  {:<28} {:>15} {:>15} {:>6}  goal {:<5}  {:<11} {:<10} {}".format(
        *_cells(record)
    ).rstrip()


def limits_text(limits: dict[str, float]) -> str:
    if not limits:
        return "The limits were not measured."
    read, wide, narrow = (limits[name] / 1e12 for name in ("read", "16-bit", "FP8"))
    return (
        f"A streaming read reaches {read:.2f} TB/s, and a large GEMM {wide:,.0f} TFLOP/s"
        f" in 16 bits and {narrow:,.0f} in FP8."
    )


def summary(records: list[Json]) -> str:
    failed = sum(not is_valid(record) for record in records)
    skipped = sum(_verdict(record) == "skipped" for record in records)
    judged = with_goals(records)
    parts = [f"{sum(map(is_reached, judged))} of {len(judged)} goals reached"]
    parts += [f"{failed} rows failed"] * bool(failed) + [f"{skipped} rows skipped"] * bool(skipped)
    return ", ".join(parts)


def markdown(card: str, limits: dict[str, float], records: list[Json]) -> str:
    rows = [HEADINGS]
    for family, members in groupby(records, lambda record: record["family"]):
        rows += [[f"**{family}**", *[""] * (len(HEADINGS) - 1)], *map(_cells, members)]
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    lines.insert(1, "|---|--:|--:|--:|--:|---|---|---|")
    return "\n".join([f"{card}: {summary(records)}. {limits_text(limits)}", "", *lines])
