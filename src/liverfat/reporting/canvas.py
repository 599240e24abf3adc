"""One small figure: its style, legend and SVG."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from liverfat.reporting.text import printable

GREY = "#5f6b76"
_WIDTH, _NARROWEST_PLOT = 4.5, 2.4  # Inches.
_LEGEND_LETTERS = 64  # About as many as fit across the figure.
_STYLE: Any = {  # matplotlib types the keys as a long list of literals.
    "svg.fonttype": "none",
    "svg.hashsalt": "liverfat",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "figure.titlesize": 9.5,
    "figure.titleweight": "bold",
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
    lines = textwrap.wrap(printable(words), width)
    return "\n".join(lines[:2]) + ("…" if len(lines) > 2 else "")


class Canvas:
    """Draw on `axes`, and name each series in `legend`. `height` is in inches, legend aside."""

    def __init__(self) -> None:
        self.figure = Figure(layout="constrained")
        self.axes = self.figure.add_subplot()
        self.legend: dict[str, Any] = {}  # matplotlib accepts more marks than its types allow.
        self.height = 3.1
        for axis in (self.axes.xaxis, self.axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
            axis.set_major_formatter(FuncFormatter(lambda at, _: f"{round(at, 9):z,.10g}"))

    def svg(self, title: str, x_label: str, y_label: str) -> bytes:
        if title:
            self.figure.suptitle(wrapped(title, 48))
        self.axes.set(xlabel=wrapped(x_label, 44), ylabel=wrapped(y_label, 36))
        labels = max(label.get_window_extent().width for label in self.axes.get_yticklabels())
        width = max(_WIDTH, labels / self.figure.dpi + _NARROWEST_PLOT)
        self.figure.set_size_inches(width, self.height + self._add_legend())
        drawn = io.BytesIO()
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        # The layout leaves no room for the ends of a very wide label, so the image grows to fit it.
        self.figure.savefig(drawn, format="svg", dpi=150, metadata=metadata, bbox_inches="tight")
        return drawn.getvalue()[drawn.getvalue().index(b"<svg") :]

    def _add_legend(self) -> float:
        """Put the legend below the plot, and return the inches of height that it takes."""
        marks = {wrapped(name, 50): mark for name, mark in self.legend.items() if name}
        if not marks:
            return 0
        widths = [len(name) + 6 for name in marks]  # A mark is about six letters wide.
        columns = len(marks) if sum(widths) <= _LEGEND_LETTERS else _LEGEND_LETTERS // max(widths)
        legend = self.figure.legend(
            marks.values(), marks, loc="outside lower center", ncols=max(columns, 1)
        )
        return legend.get_window_extent().height / self.figure.dpi
