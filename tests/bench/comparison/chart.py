"""Records as one SVG: a line for each family and goal, with a dot for each case."""

import math
from html import escape

from .row import Json
from .table import is_reached, is_valid, summary, with_goals

WIDTH, LEFT, RIGHT, TOP, LINE_HEIGHT = 970, 565, 945, 84, 34
LOWEST, HIGHEST = 0.5, 4  # a ratio beyond them sits at the edge
TICKS = (0.5, 0.7, 1, 1.5, 2, 3, 4)

# It paints its own background, since a page's theme need not be the system's.
STYLE = """
svg { --paper: #fff; --ink: #1f2328; --soft: #59636e; --grid: #e1e5ea; --hit: #0969da;
      --miss: #bc4c00; font: 12px system-ui, sans-serif }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #f0f6fc; --soft: #9198a1; --grid: #262c36; --hit: #4493f8;
        --miss: #f0883e }
}
.paper { fill: #fff; fill: var(--paper) }
text { fill: #1f2328; fill: var(--ink) }
.title { font-size: 15px; font-weight: 600 }
.soft { fill: #59636e; fill: var(--soft); font-size: 11px }
.grid { stroke: #e1e5ea; stroke: var(--grid) }
.level { stroke: #59636e; stroke: var(--soft) }
.goal { stroke: #1f2328; stroke: var(--ink); stroke-width: 2 }
.hit { fill: #0969da; fill: var(--hit); fill-opacity: .8 }
.miss { fill: none; stroke: #bc4c00; stroke: var(--miss); stroke-width: 1.8 }
"""


def _x(ratio: float) -> float:
    share = math.log(min(max(ratio, LOWEST), HIGHEST) / LOWEST, HIGHEST / LOWEST)
    return round(LEFT + share * (RIGHT - LEFT), 1)


def _text(x: float, y: float, text: str, style: str = "", anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" class="{style}" text-anchor="{anchor}">{escape(text)}</text>'


def _upright(x: float, top: float, bottom: float, style: str) -> str:
    return f'<path d="M{x} {top}V{bottom}" class="{style}"/>'


def _dot(x: float, y: float, reached: bool) -> str:
    return f'<circle cx="{x}" cy="{y}" r="4" class="{"hit" if reached else "miss"}"/>'


def _caption(goal: float, records: list[Json]) -> str:
    cases = records[0]["case"] if len(records) == 1 else f"{len(records)} cases"
    ratios = sorted(record["ratio"] for record in records if is_valid(record))
    parts = [" to ".join(dict.fromkeys(f"{ratio:.2f}x" for ratio in ratios[:1] + ratios[-1:]))]
    if len(ratios) < len(records):
        parts.append(f"{len(records) - len(ratios)} failed")
    return f"{cases}: {', '.join(filter(None, parts))}; goal {goal:.2f}x"


def _line(y: float, family: str, goal: float, records: list[Json]) -> list[str]:
    return [
        _text(20, y - 2, family),
        _text(20, y + 12, _caption(goal, records), "soft"),
        f'<path d="M{LEFT} {y}H{RIGHT}" class="grid"/>',
        _upright(_x(goal), y - 9, y + 9, "goal"),
        *(_dot(_x(each["ratio"]), y, is_reached(each)) for each in records if is_valid(each)),
    ]


def svg(card: str, records: list[Json]) -> str:
    lines: dict[tuple[str, float], list[Json]] = {}
    for record in with_goals(records):
        lines.setdefault((record["family"], record["goal"]), []).append(record)
    bottom = TOP + LINE_HEIGHT * len(lines)
    title = f"Tenon on {card}: {summary(records)}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 30}" role="img">',
        f"<title>{escape(title)}</title><style>{STYLE}</style>",
        '<rect width="100%" height="100%" rx="6" class="paper"/>',
        _text(20, 30, title, "title"),
        _text(20, 50, "How many times better than the peer, on a log scale", "soft"),
        _dot(LEFT + 4, 46, True) + _text(LEFT + 14, 50, "reached", "soft"),
        _dot(LEFT + 84, 46, False) + _text(LEFT + 94, 50, "short", "soft"),
        _upright(LEFT + 150, 39, 53, "goal") + _text(LEFT + 158, 50, "goal", "soft"),
    ]
    for tick in TICKS:
        parts.append(_upright(_x(tick), TOP, bottom, "level" if tick == 1 else "grid"))
        parts += [_text(_x(tick), y, f"{tick}x", "soft", "middle") for y in (TOP - 6, bottom + 16)]
    for index, ((family, goal), members) in enumerate(lines.items()):
        parts += _line(TOP + (index + 0.5) * LINE_HEIGHT, family, goal, members)
    return "\n".join([*parts, "</svg>", ""])
