"""The flow diagram that journals ask for: who remains down the left, who leaves on the right."""

import textwrap
from html import escape

import pandas as pd

from liverfat.reporting.findings import Table
from liverfat.reporting.text import printable

# In the drawing's own units, in which a line of text is 12 high.
_WIDTH, _LINE, _PADDING, _GAP = 440, 16, 6, 10
_STEM, _MAIN_WIDTH, _SIDE_LEFT = 86, 170, 140
_LETTERS = 36  # Across a box on the right.
_INK = "#333"


def draw(table: Table) -> bytes:
    """From a table of each `step`, with those `entering`, `left_out`, `unknown` and `remaining`.

    Its last step is that of being scored.
    """
    steps = table.frame
    shapes: list[str] = []

    def count(people: float) -> str:
        return f"n = {table.hidden_up_to} or fewer" if pd.isna(people) else f"n = {people:,.0f}"

    titles = [*["Remaining"] * (len(steps) - 2), "Included", "Scored"]
    bottom = _box(
        shapes, 1, _MAIN_WIDTH, 1, ["Participants read", count(steps["entering"].iloc[0])]
    )
    for title, step in zip(titles, steps.itertuples(), strict=True):
        top = bottom + _GAP
        lines = [*textwrap.wrap(printable(step.step), _LETTERS), count(step.left_out)]
        if pd.notna(step.unknown):
            lines.append(f"Unknown for {step.unknown:,.0f}, who stay in")
        below = _box(shapes, _SIDE_LEFT, _WIDTH - _SIDE_LEFT - 1, top, lines)
        shapes.append(_arrow(f"M{_STEM} {(top + below) // 2}H{_SIDE_LEFT}"))
        shapes.append(_arrow(f"M{_STEM} {bottom}V{below + _GAP}"))
        bottom = _box(shapes, 1, _MAIN_WIDTH, below + _GAP, [title, count(step.remaining)])
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {bottom + 1}" '
        'font-family="DejaVu Sans, Verdana, Arial, sans-serif" font-size="12" text-anchor="middle">'
        '<marker id="tip" markerWidth="7" markerHeight="6" refX="7" refY="3" orient="auto">'
        f'<path d="M0 0L7 3L0 6z" fill="{_INK}"/></marker>{"".join(shapes)}</svg>'
    ).encode()


def _box(shapes: list[str], left: int, width: int, top: int, lines: list[str]) -> int:
    """Add a box of text to the shapes, and say where it ends."""
    height = len(lines) * _LINE + 2 * _PADDING
    place = f'x="{left}" y="{top}" width="{width}" height="{height}"'
    shapes.append(f'<rect {place} fill="#fff" stroke="{_INK}"/>')
    for number, line in enumerate(lines, start=1):
        baseline = top + _PADDING + number * _LINE - 4
        shapes.append(f'<text x="{left + width // 2}" y="{baseline}">{escape(line)}</text>')
    return top + height


def _arrow(path: str) -> str:
    return f'<path d="{path}" stroke="{_INK}" marker-end="url(#tip)"/>'
