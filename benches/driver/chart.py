"""Ratios to a peer as an SVG chart, on a logarithmic scale."""

import math
from html import escape

from report import span
from results import Result

LEFT, SCALE_WIDTH, RIGHT, ROW_HEIGHT, TOP = 380, 400, 60, 20, 56
TICKS = [0.3, 1, 3, 10, 30, 100]
MET, MISSED, NO_TARGET, INK, GRID = "#2166ac", "#d6604d", "#999999", "#222222", "#dddddd"
LEGEND = "Times better than the peer. The black mark is the target: blue meets it, red misses it."


def place(ratio: float) -> float:
    share = math.log(ratio / TICKS[0], TICKS[-1] / TICKS[0])
    return round(LEFT + SCALE_WIDTH * min(max(share, 0), 1), 1)


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y + 4:g}" {style}>{escape(content)}</text>'


def stroke(x: tuple[float, float], y: tuple[float, float], colour: str, width: int) -> str:
    return f'<path d="M{x[0]} {y[0]}L{x[1]} {y[1]}" stroke="{colour}" stroke-width="{width}"/>'


def bar(label: str, result: Result, y: int) -> list[str]:
    assert result.ratio
    colour = MISSED if result.is_missed else MET if result.target else NO_TARGET
    shapes = [
        text(LEFT - 10, y, label, 'text-anchor="end"'),
        stroke((place(1), place(result.ratio)), (y, y), colour, 12),
        text(LEFT + SCALE_WIDTH + 10, y, span(result.ratio)),
    ]
    if result.target:
        target = place(result.target)
        shapes.append(stroke((target, target), (y - 8, y + 8), INK, 2))
    return shapes


def draw(groups: dict[str, dict[str, Result]]) -> str:
    """Each group has a title, and results with a ratio by their labels."""
    shapes, y = [], TOP
    for title, members in groups.items():
        shapes.append(text(LEFT - 10, y, title, 'text-anchor="end" font-weight="bold"'))
        for label, result in members.items():
            y += ROW_HEIGHT
            shapes += bar(label, result, y)
        y += ROW_HEIGHT * 3 // 2
    axis = [text(10, 14, LEGEND)]
    for tick in TICKS:
        axis.append(stroke((place(tick), place(tick)), (TOP - 8, y - 12), GRID, 1))
        axis.append(text(place(tick), TOP - 18, f"{tick:g}×", 'text-anchor="middle"'))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {LEFT + SCALE_WIDTH + RIGHT} {y}"'
        f' font-family="sans-serif" font-size="13" fill="{INK}">'
    )
    paper = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([opening, paper, *axis, *shapes, "</svg>\n"])
