"""Who was scored, and what was missing."""

from collections.abc import Mapping

import pandas as pd

from liverfat.analysis.rows import SCORED
from liverfat.analysis.state import State
from liverfat.core.partition import Problem
from liverfat.core.variables import VARIABLES
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Chart, Table

_STAGES = {"read": "read", "withdrawn": "withdrawn", "outside": "outside the sub-cohort"}


def participant_flow(state: State, flow: Mapping[str, int], control: Disclosure) -> Table:
    rows = [
        (title, "", *(flow.get(f"{stage}:{sex}", 0) for sex in ("female", "male", "unknown")))
        for stage, title in _STAGES.items()
    ]
    seen = {status for (status,) in state.count("status")}
    reasons = [status for status in state.labels.get("status", []) if status in seen - {SCORED}]
    for status in [*reasons, SCORED]:
        stage = (SCORED, "") if status == SCORED else ("unscored", status)
        rows.append((*stage, *state.by_sex(status).values()))
    sexes = ["female", "male", "sex_unknown"]
    frame = pd.DataFrame(rows, columns=["stage", "reason", *sexes])
    frame["participants"] = frame[sexes].sum(axis="columns")
    note = "Each unscored participant is counted once, under the first reason that applies."
    if control.enabled:
        counts = [*sexes, "participants"]
        frame.loc[0, counts] = [control.total(frame[column][1:]) for column in counts]
        note += (
            f" Rows about {control.limit} people or fewer are left out. If those rows add up to "
            "no more than that, their people are left out of the number read too."
        )
    return control.table(
        "participant_flow",
        "Participant flow",
        "quality",
        frame,
        {
            "stage": "What became of the rows that were read",
            "reason": "Why the main score could not be given: the first reason that applies",
            "participants": "Participants of any sex",
            "female": "Women",
            "male": "Men",
            "sex_unknown": "Participants whose sex is not known",
        },
        counts=["participants", *sexes],
        sides=sexes,
        view=lambda safe: pd.DataFrame(
            {"Stage": (safe["stage"].str.capitalize() + ": " + safe["reason"]).str.rstrip(": ")}
            | {name.replace("_", " ").capitalize(): safe[name] for name in ["participants", *sexes]}
        ),
        note=note,
    )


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
