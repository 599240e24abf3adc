"""Who the adults are, overall and in each band: the first table of a paper."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from liverfat.analysis import quartiles
from liverfat.analysis.columns import UNKNOWN
from liverfat.analysis.names import title_of, unit_of
from liverfat.analysis.rows import CHARACTERISTICS, TRAITS
from liverfat.analysis.state import State
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Table
from liverfat.reporting.text import BLANK

_ALL = "all"
_COLUMNS = {
    "variable": "The variable's name in the settings",
    "unit": "Its unit",
    "band": "The band; `all` is every adult, scored or not",
    **quartiles.COLUMNS,
    "participants": "Adults with a value or, where there is a `level`, with that value",
    "level": "For sex, ethnicity and diabetes, one of its values",
    "percent": "The adults at that level, as a percentage of those in the band with a value",
}


def characteristics(state: State, control: Disclosure) -> Iterator[Table]:
    for by in state.bandings:
        bands = {band: band for band in state.labels[by][1:]} | {"unscored": UNKNOWN}
        rows = [*_numbers(state, control, by, bands), *_levels(state, by, bands)]
        frame = pd.DataFrame(rows, columns=["variable", "level", "band", *quartiles.COLUMNS])
        frame["unit"] = frame["variable"].map(unit_of)
        # A reader can subtract a band from `all`, so those outside it must not be few either.
        everyone = frame.groupby(["variable", "level"])["participants"].transform("first")
        frame["others"] = (everyone - frame["participants"]).mask(frame["band"] == _ALL)
        # The levels divide a band's people, and the bands divide a level's.
        is_level = frame["level"] != ""
        frame["band_divided"] = frame["band"].where(is_level)
        frame["level_divided"] = frame["level"].where(is_level & (frame["band"] != _ALL))
        wholes = [["variable", "band_divided"], ["variable", "level_divided"]]
        yield control.table(
            f"characteristics_by_{by}",
            f"Adults' characteristics by {title_of(by)}",
            "distributions",
            frame,
            _COLUMNS,
            counts=["participants", "others"],
            sides=["participants", "others"],
            wholes=wholes if is_level.any() else (),
            quantiles=list(quartiles.SHARES),
            fixed_rows=True,
            derive=_percent,
            view=_by_band,
            note="Median (quartiles) or number (%), among those with a value, and unweighted.",
        )


def _numbers(
    state: State, control: Disclosure, by: str, bands: dict[str, str]
) -> Iterator[tuple[object, ...]]:
    for name in (name for name in state.values if name in CHARACTERISTICS):
        yield name, "", _ALL, *quartiles.of(state, control, name)
        for band, label in bands.items():
            yield name, "", band, *quartiles.of(state, control, name, by, label)


def _levels(state: State, by: str, bands: dict[str, str]) -> Iterator[tuple[object, ...]]:
    """Rows that were stored before these were counted give none."""
    for name in (name for name in TRAITS if f"trait:{name}" in state.labels):
        people = state.count(f"trait:{name}", by)
        for level in state.labels[f"trait:{name}"][1:]:
            counts = {band: people[level, label] for band, label in bands.items()}
            for band, count in ({_ALL: sum(counts.values())} | counts).items():
                yield name, level, band, count, np.nan, np.nan, np.nan


def _percent(safe: pd.DataFrame) -> dict[str, pd.Series]:
    return {"percent": 100 * safe["participants"] / safe.get("whole", np.nan)}


def _by_band(safe: pd.DataFrame) -> pd.DataFrame:
    """Variables down the side, and bands across. A level that shows no count is left to the CSV."""
    is_counted = safe.groupby(["variable", "level"])["participants"].transform("count") > 0
    shown = safe[(safe["level"] == "") | (is_counted & (safe["level"] != "no"))]
    titles = [
        f"{title_of(name)}: {level}" if level else f"{title_of(name)}, {unit}".removesuffix(", ")
        for name, level, unit in shown[["variable", "level", "unit"]].drop_duplicates().to_numpy()
    ]
    wide = {"Variable": ["Adults, at most", *titles]}
    for band, rows in shown.groupby("band", sort=False):
        numbers, levels = rows[rows["level"] == ""], rows[rows["level"] != ""]
        most = numbers["participants"].max()
        counts = (
            BLANK if pd.isna(row.participants) else f"{row.participants:,} ({row.percent:.1f}%)"
            for row in levels.itertuples()
        )
        first = BLANK if pd.isna(most) else f"{most:,}"
        wide[band.capitalize()] = [first, *quartiles.printed(numbers), *counts]
    return pd.DataFrame(wide)
