"""Numbers and tables as people read them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from liverfat.reporting.disclosure import ROUND_TO
from liverfat.reporting.findings import Table

BLANK = "–"
# fmt: off
_CAPITALS = {
    "auroc": "AUROC", "bmi": "BMI", "cap": "CAP", "ci": "CI", "fli": "FLI", "gcv": "GCV",
    "icc": "ICC", "mae": "MAE", "mars": "MARS", "npv": "NPV", "pdff": "PDFF", "ppv": "PPV",
    "r2": "R²", "rmse": "RMSE", "rss": "RSS", "sd": "SD", "smape": "SMAPE", "rae": "RAE",
    "rrse": "RRSE", "aic": "AIC", "cv": "CV", "lr": "LR", "bonferroni": "Bonferroni",
    "percent": "%",
}
# fmt: on


class PrintedTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]

    @property
    def width(self) -> int:
        """About how many letters wide it is."""
        words = [max(header.split(), key=len, default="") for header in self.header]
        return sum(max(map(len, column)) + 3 for column in zip(words, *self.rows, strict=True))


def rule(hidden_up_to: int | None) -> str:
    if hidden_up_to is None:
        return "Disclosure control was off: counts are exact."
    return (
        f"Counts of 0 to {hidden_up_to} are hidden, as are numbers that would reveal them. All "
        f"other counts are rounded to the nearest {ROUND_TO}."
    )


def printable(words: object) -> str:
    """Text without the control characters that would break a drawing or steer a terminal."""
    return "".join(each if each.isprintable() else " " for each in str(words))


def heading(column: str) -> str:
    """`fli_plus_mae` as 'FLI+ MAE'."""
    words = " ".join(_CAPITALS.get(word, word) for word in column.split("_"))
    words = words.replace("FLI plus", "FLI+")
    is_symbol = words.partition(" ")[0] in ("r", "p", "n", "b", "df")
    return words if is_symbol else words[:1].upper() + words[1:]


def printed(table: Table) -> PrintedTable:
    """A table's cells as text, with each interval in the cell of its estimate."""
    frame = table.frame if table.view is None else table.view
    cells = {name: _cells(frame[name], name in table.counts) for name in frame}
    titles = {name: heading(name) if table.view is None else name for name in frame}
    names = list(frame)
    for name, low, high in zip(names, names[1:], names[2:], strict=False):
        paired = low.split("_")[-1] == "low" and high == low.removesuffix("low") + "high"
        if paired and name in cells and pd.api.types.is_float_dtype(frame[name]):
            cells[name] = _intervals(frame[[name, low, high]])
            del cells[low], cells[high]
    rows = [list(row) for row in zip(*cells.values(), strict=True)]
    numeric = [all(cell[:1] in "0123456789-−+<–" for cell in column) for column in cells.values()]
    return PrintedTable([titles[name] for name in cells], rows, numeric)


def _cells(column: pd.Series, is_count: bool) -> list[str]:
    if pd.api.types.is_bool_dtype(column):
        column = column.map({True: "yes", False: "no"})
    if not pd.api.types.is_numeric_dtype(column):
        return ["" if pd.isna(cell) else str(cell) for cell in column]
    if str(column.name).split("_")[0] == "p":
        return ["<0.001" if p < 0.001 else _number(p, 3) for p in column.astype(float)]
    known = column.dropna().abs()
    if is_count or not (known % 1 > 0).any():
        return [_number(cell, 0) for cell in column]
    if (places := _shared_places(column)) is not None:
        return [_number(cell, places) for cell in column]
    return [
        f"{cell:.1e}" if 0 < abs(cell) < 0.0005 else _number(cell, _places(cell))
        for cell in column.to_numpy(float, na_value=np.nan)
    ]


def _intervals(ends: pd.DataFrame) -> list[str]:
    shared, cells = _shared_places(ends.iloc[:, 0]), []
    for row in ends.to_numpy(float, na_value=np.nan):
        places = _places(np.fmax.reduce(np.abs(row))) if shared is None else shared
        value, low, high = (_number(each, places) for each in row)
        cells.append(value if BLANK in (value, low, high) else f"{value} ({low} to {high})")
    return cells


def _shared_places(column: pd.Series) -> int | None:
    """Decimal places for a whole column, if its numbers are on one scale."""
    sizes = column.dropna().abs().loc[lambda size: size > 0]
    return _places(sizes.max()) if len(sizes) and sizes.max() < 100 * sizes.quantile(0.2) else None


def _places(value: float) -> int:
    size = 0 if pd.isna(value) else abs(value)
    return 0 if size >= 1000 else 1 if size >= 10 else 2 if size > 1 else 3


def _number(value: float, places: int) -> str:
    return BLANK if pd.isna(value) else f"{value:z,.{places}f}"
