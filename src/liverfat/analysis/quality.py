"""Which values were missing or rejected."""

import pandas as pd

from liverfat.analysis.state import State
from liverfat.core.partition import Problem
from liverfat.core.variables import VARIABLES
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Chart, Table


def missingness(state: State, control: Disclosure) -> list[Table]:
    rows = [
        (
            VARIABLES[name].title,
            name,
            found[Problem.NONE] + found[Problem.PARTLY_UNUSABLE],
            found[Problem.MISSING],
            found[Problem.IMPLAUSIBLE] + found[Problem.UNREADABLE] + found[Problem.UNRELIABLE],
            found[Problem.BELOW_RANGE] + found[Problem.ABOVE_RANGE],
        )
        for name, found in state.problems().items()
    ]
    if not rows:
        return []
    counts = ["measured", "missing", "rejected", "outside_assay_range"]
    frame = pd.DataFrame(rows, columns=["title", "variable", *counts])
    frame["adults"] = frame[counts].sum(axis="columns")
    table = control.table(
        "missingness",
        "Missing and rejected values among adults",
        "quality",
        frame,
        {
            "variable": "The variable's name in the settings",
            "title": "What it measures",
            "measured": "Adults with a usable value",
            "missing": "Adults with no value",
            "rejected": "Adults whose value was implausible, unreadable or unreliable",
            "outside_assay_range": "Adults whose result was below or above the assay's range",
            "missing_percent": "Missing, as a percentage of adults",
        },
        counts=[*counts, "adults"],
        derive=lambda safe: {"missing_percent": 100 * safe["missing"] / safe["adults"]},
        view=lambda safe: safe.drop(columns="variable").set_axis(
            ["Variable", "Measured", "Missing", "Rejected", "Outside assay range", "Missing, %"],
            axis="columns",
        ),
        chart=Chart("bars", "Missing values", "missing_percent", "title", "Missing (%)", ""),
        note="Rejected values were implausible, unreadable or unreliable. Nothing is imputed.",
    )
    return [table]
