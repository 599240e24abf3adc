"""Characteristics by band, and how the scores are spread."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from liverfat.analysis.denominators import UNCLASSIFIED
from liverfat.analysis.methods import stiffness_cuts
from liverfat.analysis.names import title_of, unit_of
from liverfat.analysis.rows import CHARACTERISTICS, UNKNOWN
from liverfat.analysis.state import State
from liverfat.models.registry import KINDS
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Chart, Table, percent_of_whole

_QUARTILES = {"median": 0.5, "lower_quartile": 0.25, "upper_quartile": 0.75}
_QUARTILE_COLUMNS = {
    "participants": "Adults with a value",
    "median": "The median, within 0.25%; blank if too few people lie on either side",
    "lower_quartile": "The 25th percentile, likewise",
    "upper_quartile": "The 75th percentile, likewise",
}
_NOT_SCORES = ("status", "imaging", "fasted", "sld_class", "sld_source")
_AMONG = {"among": "Who is counted"}


def distributions(state: State, control: Disclosure) -> list[Table]:
    makers = (_histograms, _scores, _agreement, _categories, _characteristics)
    return [table for make in makers for table in make(state, control) if len(table.frame)]


def _quartiles(state: State, control: Disclosure, name: str, *band: str) -> list[float]:
    people, found = state.quantiles(name, list(_QUARTILES.values()), *band)
    allowed = [control.allows_quantile(people, share) for share in _QUARTILES.values()]
    return [people, *np.where(allowed, found, np.nan)]


def _spread(safe: pd.DataFrame) -> list[str]:
    """Each row as 'median (lower to upper)'."""

    def cell(median: float, lower: float, upper: float) -> str:
        if np.isnan(median):
            return "–"
        places = 1 if abs(median) >= 10 else 2
        if abs(median) >= 100 or not any(each % 1 > 0 for each in (median, lower, upper)):
            places = 0
        ends = "" if np.isnan(lower) else f" ({lower:.{places}f} to {upper:.{places}f})"
        return f"{median:.{places}f}{ends}"

    return [cell(*row) for row in safe[list(_QUARTILES)].to_numpy(float)]


def _bin_widths() -> dict[str, int]:
    """The width of each score's bins. It is fixed, so that no edge is a participant's value."""
    return {"fli": 5} | {kind.score: kind.bin_width for kind in KINDS}


def _bins(state: State, control: Disclosure, name: str) -> Iterator[tuple[str, int, int, int]]:
    """A score's bins. Sparse ones are merged, so that none places a few people's scores."""
    values, counts = state.distribution(name)
    label, everyone = f"{title_of(name)} ({unit_of(name)})", int(counts.sum())
    start = below_start = 0
    for edge in range(_bin_widths()[name], 100, _bin_widths()[name]):
        below = int(counts[values < edge].sum())
        if control.allows_edge(below - below_start, everyone - below):
            yield label, start, edge, below - below_start
            start, below_start = edge, below
    if start:
        yield label, start, 100, everyone - below_start


def _histograms(state: State, control: Disclosure) -> Iterator[Table]:
    rows = [
        row for name in _bin_widths() if name in state.values for row in _bins(state, control, name)
    ]
    yield control.table(
        "score_histograms",
        "Distribution of scores",
        "distributions",
        pd.DataFrame(rows, columns=["score", "start", "end", "participants"]),
        {
            "score": "The score and its unit",
            "start": "The bin holds scores of this or more",
            "end": "And under this; the last bin includes its end",
            "participants": "Participants in the bin",
            "per_point": "Those participants, divided by the bin's width",
        },
        counts=["participants"],
        derive=lambda safe: {"per_point": safe["participants"] / (safe["end"] - safe["start"])},
        shown=False,
        note="Sparse bins are merged, so a bar's area is its number of participants.",
        chart=Chart(
            "histogram",
            "Distribution of scores",
            "start",
            "per_point",
            "",
            "Participants per point",
            high="end",
            panel="score",
        ),
    )


def _scores(state: State, control: Disclosure) -> Iterator[Table]:
    names = [name for name in state.values if name not in CHARACTERISTICS]
    rows = [
        (name, title_of(name), state.among(name), *_quartiles(state, control, name))
        for name in names
    ]
    yield control.table(
        "score_quartiles",
        "Every score",
        "distributions",
        pd.DataFrame(rows, columns=["score", "title", "among", *_QUARTILE_COLUMNS]),
        {"score": "The column in the scores table", "title": "Its name"}
        | _QUARTILE_COLUMNS
        | _AMONG,
        counts=["participants"],
        quantiles=list(_QUARTILES),
        fixed_rows=True,
        view=lambda safe: pd.DataFrame(
            {
                "Score": safe["title"],
                "Participants": safe["participants"],
                "Median (quartiles)": _spread(safe),
                "Among": safe["among"],
            }
        ),
    )


def _banded(state: State) -> list[str]:
    names = (name for name in state.labels if ":" not in name)
    return [name for name in names if name not in _NOT_SCORES]


def _has_enough(state: State, control: Disclosure, name: str) -> bool:
    people = state.count(name)
    return control.enough(people.total() - people[UNKNOWN,])


def without_shares(state: State, control: Disclosure) -> list[str]:
    """A notice of the bands and classes in which too few could be counted, if there are any."""
    names = [name for name in (*_banded(state), "sld_class") if name in state.labels]
    empty = [name.removesuffix("_band") for name in names if not _has_enough(state, control, name)]
    if not empty:
        return []
    return [
        f"No shares are given for {', '.join(empty)}: too few adults have all the inputs, and a "
        "share among those whom a few inputs settle would mislead. Look for an absent or empty "
        "column."
    ]


def _categories(state: State, control: Disclosure) -> Iterator[Table]:
    rows = [
        (name, title_of(name), label, state.count(name)[label,], state.among(name))
        for name in _banded(state)
        if _has_enough(state, control, name)
        for label in state.labels[name][1:]
        if label != UNCLASSIFIED or control.enough(state.count(name)[label,])
    ]

    def view(safe: pd.DataFrame) -> pd.DataFrame:
        cells = [
            f"{label} {'–' if pd.isna(count) else f'{count:,}'}"
            + (f" ({percent:.1f}%)" if percent > 0 else "")
            for label, count, percent in safe[["band", "participants", "percent"]].to_numpy()
        ]
        scores = safe.assign(cell=cells).groupby("title", sort=False, as_index=False)
        joined = scores.agg({"cell": "; ".join, "among": "first"})
        return joined.set_axis(["Score", "Participants in each band", "Among"], axis="columns")

    yield control.table(
        "score_bands",
        "Bands and grades",
        "distributions",
        pd.DataFrame(rows, columns=["score", "title", "band", "participants", "among"]),
        {
            "score": "The column in the scores table",
            "title": "Its name",
            "band": "The band or grade; `unclassified` turns on an ethnicity that is not known",
            "participants": "Participants in it",
            "percent": "As a percentage of all who are counted for this score",
        }
        | _AMONG,
        counts=["participants"],
        wholes=["score"],
        fixed_rows=True,
        derive=percent_of_whole,
        view=view,
        note=stiffness_cuts(state),
    )


def _agreement(state: State, control: Disclosure) -> Iterator[Table]:
    pair = ["fli_band", "fli_plus_band"]
    if state.bandings != pair:
        return
    people, bands = state.count(*pair), state.labels["fli_band"][1:]
    is_all_with_fli_plus = control.hides(sum(people[UNKNOWN, band] for band in bands))
    rows = [(fli, plus, people[fli, plus]) for fli in bands for plus in bands]
    yield control.table(
        "band_agreement",
        "Agreement of FLI's and FLI+'s bands",
        "distributions",
        pd.DataFrame(rows, columns=[*pair, "participants"]),
        {
            "fli_band": "The band by FLI",
            "fli_plus_band": "The band by FLI+",
            "participants": "Participants in both",
            "percent": "As a percentage of this FLI band",
        },
        counts=["participants"],
        wholes=pair if is_all_with_fli_plus else pair[:1],
        fixed_rows=True,
        derive=percent_of_whole,
        shown=False,
        note="The two share cut-offs at 30 and 60, but FLI estimates the chance of a fatty liver "
        "and FLI+ the amount of fat, so their bands need not agree.",
        chart=Chart(
            "heat",
            "Agreement of FLI's and FLI+'s bands",
            "fli_band",
            "fli_plus_band",
            "FLI band",
            "FLI+ band",
            value="participants",
            value_label="Participants",
        ),
    )


def _characteristics(state: State, control: Disclosure) -> Iterator[Table]:
    for by in state.bandings:
        each_band = {band: (by, band) for band in state.labels[by][1:]}
        bands = {"all": (), **each_band, "unscored": (by, UNKNOWN)}
        rows = [
            (name, unit_of(name), band, *_quartiles(state, control, name, *key))
            for name in state.values
            if name in CHARACTERISTICS
            for band, key in bands.items()
        ]
        frame = pd.DataFrame(rows, columns=["variable", "unit", "band", *_QUARTILE_COLUMNS])
        everyone = frame.groupby("variable")["participants"].transform("first")
        # A reader can subtract a band from `all`, so those outside it must not be few either.
        frame["others"] = (everyone - frame["participants"]).mask(frame["band"] == "all")
        yield control.table(
            f"characteristics_by_{by}",
            f"Adults' characteristics by {title_of(by)}",
            "distributions",
            frame,
            {
                "variable": "The variable's name in the settings",
                "unit": "Its unit",
                "band": "The band; `all` is every adult, scored or not",
            }
            | _QUARTILE_COLUMNS,
            counts=["participants", "others"],
            sides=["participants", "others"],
            quantiles=list(_QUARTILES),
            fixed_rows=True,
            view=_by_band,
            note="Median (quartiles), among those with a value.",
        )


def _by_band(safe: pd.DataFrame) -> pd.DataFrame:
    """Variables down the side, and bands across."""
    titles = [", ".join(filter(None, (title_of(n), unit_of(n)))) for n in safe["variable"].unique()]
    wide = {"Variable": ["Adults, at most", *titles]}
    for band, rows in safe.groupby("band", sort=False):
        most = rows["participants"].max()
        wide[band.capitalize()] = ["–" if pd.isna(most) else f"{most:,}", *_spread(rows)]
    return pd.DataFrame(wide)
