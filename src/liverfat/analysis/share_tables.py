"""Tables in which each row is those who meet a definition, out of those to whom it applies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from liverfat.analysis.groups import EVERYONE, Grouping
from liverfat.analysis.shares import Figures, Shares
from liverfat.reporting.findings import Chart, Table

_COUNTS = {
    "numerator": "Participants who meet it; for an estimate or a probability, the expected number",
    "denominator": "The numerator plus the participants who do not meet it. Neither is weighted",
    "unscored": "Participants to whom it cannot be applied, minors included",
}


class Row(NamedTuple):
    group: str
    definition: str
    cut_off: str
    figures: Figures


def share_table(
    shares: Shares,
    name: str,
    title: str,
    rows: Sequence[Row],
    grouping: Grouping = EVERYONE,
    *,
    note: str = "",
    chart: Chart | None = None,
    headline: bool = False,
    fixed_rows: bool = False,
) -> Table:
    frame = pd.DataFrame(rows, columns=Row._fields)
    frame["numerator"] = [row.figures.numerator for row in rows]
    frame["others"] = [row.figures.others for row in rows]
    frame["withheld"] = [row.figures.withheld for row in rows]
    frame["people"] = frame["group"].map(grouping.sizes(shares.state))
    frame["unscored"] = (frame["people"] - frame["numerator"] - frame["others"]).round()
    labels = {"group": f"The participants' {grouping.title}"} if grouping.column else {}
    if grouping.years:
        frame["year"] = frame["group"].map(grouping.years)
        labels["year"] = "The middle of the cycle's years"

    def derive(safe: pd.DataFrame) -> dict[str, ArrayLike]:
        cases = safe["numerator"].mask(safe["withheld"])
        total = (cases + safe["others"]).round()
        counts = {
            "numerator": cases,
            "denominator": total,
            "unscored": safe["unscored"].mask(safe["withheld"]),
        }
        return counts | shares.shown(safe["figures"], cases, total)

    return shares.control.table(
        name,
        title,
        "prevalence",
        frame.assign(denominator=np.nan),
        labels
        | {"definition": "What is counted"}
        | _COUNTS
        | shares.columns
        | {"cut_off": "The cut-off that the definition uses"},
        counts=["numerator", "others", "unscored", "denominator", "people"],
        sides=["numerator", "others"],
        wholes=["definition"] if grouping.column else [],
        fixed_rows=fixed_rows,
        derive=derive,
        view=_printed,
        note=note,
        chart=chart,
        headline=headline,
    )


def _printed(safe: pd.DataFrame) -> pd.DataFrame:
    titles = {
        "group": "Group",
        "definition": "Definition",
        "cut_off": "Cut-off",
        "numerator": "Numerator",
        "denominator": "Denominator",
        "unscored": "Unscored",
    }
    columns = {title: safe[name] for name, title in titles.items() if name in safe}
    if (safe["cut_off"] == safe["definition"]).all():
        del columns["Cut-off"]
    return pd.DataFrame(columns | percentages(safe))


def percentages(safe: pd.DataFrame) -> dict[str, pd.Series]:
    """A table's percentages as the page prints them, each with its interval."""
    titles = {"percent": "%"}
    if "standardised_percent" in safe:
        titles = {"percent": "Weighted %", "standardised_percent": "Age-standardised %"}
    columns: dict[str, pd.Series] = {}
    for name, title in titles.items():
        columns |= {title: safe[name], f"{name}_low": safe[f"{name}_low"]}
        columns[f"{name}_high"] = safe[f"{name}_high"]
        if name == "percent" and "reliability" in safe:
            columns["Reliability"] = safe["reliability"]
    return columns
