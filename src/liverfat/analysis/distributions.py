"""How the scores are spread."""

from collections.abc import Iterator

import pandas as pd

from liverfat.analysis import quartiles
from liverfat.analysis.characteristics import characteristics
from liverfat.analysis.columns import UNKNOWN
from liverfat.analysis.denominators import UNCLASSIFIED
from liverfat.analysis.methods import stiffness_cuts
from liverfat.analysis.names import title_of, unit_of
from liverfat.analysis.rows import CHARACTERISTICS
from liverfat.analysis.shares import Figures, Shares
from liverfat.analysis.state import State
from liverfat.models.registry import KINDS
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Chart, Table, percent_of_whole

_NOT_SCORES = ("status", "imaging", "fasted", "sld_class", "sld_source")
_AMONG = {"among": "Who is counted"}


def distributions(state: State, control: Disclosure) -> list[Table]:
    makers = (_histograms, _scores, _agreement, _categories, characteristics)
    return [table for make in makers for table in make(state, control) if len(table.frame)]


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


def _title(state: State, name: str) -> str:
    """A model's probability and bands are for its own cut-off, which may not be the run's."""
    if name in ("steatosis_probability", "fli_plus_band") and (
        own := state.fact("fli_plus_cutoff")
    ):
        return f"{title_of(name)} (trained for {own})"
    return title_of(name)


def _scores(state: State, control: Disclosure) -> Iterator[Table]:
    names = [name for name in state.values if name not in (*CHARACTERISTICS, "scan_gap")]
    rows = [
        (name, _title(state, name), state.among(name), *quartiles.of(state, control, name))
        for name in names
    ]
    yield control.table(
        "score_quartiles",
        "Every score",
        "distributions",
        pd.DataFrame(rows, columns=["score", "title", "among", *quartiles.COLUMNS]),
        {"score": "The column in the scores table", "title": "Its name"}
        | quartiles.COLUMNS
        | _AMONG,
        counts=["participants"],
        quantiles=list(quartiles.SHARES),
        fixed_rows=True,
        view=lambda safe: pd.DataFrame(
            {
                "Score": safe["title"],
                "Participants": safe["participants"],
                "Median (quartiles)": quartiles.printed(safe),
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
    shares = Shares(state, control)

    def figures(name: str, label: str) -> Figures:
        found = shares.of_class(name, [label])[""]
        return found.without_interval() if name in (kind.band for kind in KINDS) else found

    rows = [
        (name, _title(state, name), label, figures(name, label), state.among(name))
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

    frame = pd.DataFrame(rows, columns=["score", "title", "band", "figures", "among"])
    frame["participants"] = [each.numerator for each in frame["figures"]]
    weighted = "Percentages are weighted, and counts are not." if state.weighted else ""
    yield control.table(
        "score_bands",
        "Bands and grades",
        "distributions",
        frame,
        {
            "score": "The column in the scores table",
            "title": "Its name",
            "band": "The band or grade; `unclassified` turns on an ethnicity that is not known",
            "participants": "Participants in it",
        }
        | shares.columns
        | _AMONG,
        counts=["participants"],
        wholes=["score"],
        fixed_rows=True,
        derive=lambda safe: shares.shown(safe["figures"], safe["participants"], safe["whole"]),
        view=view,
        note=f"{weighted} {stiffness_cuts(state)}".strip(),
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
