"""One small figure: its style, margins, legend and SVG.

Margins are worked out here because matplotlib's layout engines double the time of a report.
"""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, MaxNLocator

from liverfat.reporting.text import printable

GREY = "#5f6b76"
_WIDTH, _LINE, _GAP = 4.5, 0.16, 0.08  # Inches.
_LETTERS = 64  # Across a legend.
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "liverfat",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,
    "grid.color": "#e4e8eb",
    "lines.markersize": 4.2,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.4,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def wrapped(words: object, width: int) -> str:
    return textwrap.fill(printable(words), width, max_lines=2, placeholder="…")


class Canvas:
    """Draw on `axes`, name series in `legend`, and change the plot's `height` or `right` margin."""

    def __init__(self) -> None:
        self.figure = Figure()
        self.axes = self.figure.add_axes((0, 0, 1, 1))
        self.legend: dict[str, Any] = {}
        self.height, self.right = 2.5, 0.2
        for axis in (self.axes.xaxis, self.axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
            axis.set_major_formatter(FuncFormatter(lambda at, _: f"{round(at, 9):z,.10g}"))

    def svg(self, title: str, x_label: str, y_label: str) -> bytes:
        axes = self.axes
        title, y_label = wrapped(title, 48), wrapped(y_label, 36)
        ticks = axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
        left = _lines(y_label) + max(map(_inches, ticks), default=0) + 2.5 * _GAP
        width = _WIDTH - left - self.right
        x_label = wrapped(x_label, int(14 * width))

        names = {wrapped(name, 50): mark for name, mark in self.legend.items() if name}
        sizes = [len(name) + 6 for name in names]
        columns = len(names) if sum(sizes) <= _LETTERS else max(1, _LETTERS // max(sizes))
        key = 0.0
        if names:
            self.figure.legend(
                names.values(), names, loc="lower center", ncols=columns, borderpad=0
            )
            key = 1.15 * sum(map(_lines, list(names)[::columns])) + _GAP
        bottom = key + _lines(x_label) + _LINE + 2 * _GAP
        total = bottom + self.height + _lines(title) + 1.5 * _GAP

        self.figure.set_size_inches(_WIDTH, total)
        axes.set_position((left / _WIDTH, bottom / total, width / _WIDTH, self.height / total))
        axes.set_title(title, loc="left", x=min(0, 1 - _inches(title) * 1.3 / width))
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.xaxis.set_label_coords(0.5, -(_LINE + 1.5 * _GAP) / self.height)
        axes.yaxis.set_label_coords((_lines(y_label) + _GAP / 2 - left) / width, 0.5)
        drawn = io.BytesIO()
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        self.figure.savefig(drawn, format="svg", dpi=150, metadata=metadata)
        return drawn.getvalue()[drawn.getvalue().index(b"<svg") :]


def _lines(words: str) -> float:
    return _LINE * len(words.splitlines())


def _inches(words: str) -> float:
    font, measure = FontProperties(size=8.5), text_to_path.get_text_width_height_descent
    return max((measure(line, font, False)[0] / 72 for line in words.splitlines()), default=0)
