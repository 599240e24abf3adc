"""Bland-Altman limits, and the scatter plots: in bins, and by person if the settings allow."""

import numpy as np
import pandas as pd

from liverfat.disclosure import Disclosure
from liverfat.evaluation.qus.predictions import MODEL, REFERENCE, VENDOR, Predictions, over_repeats
from liverfat.evaluation.tabulating import PARTICIPANTS
from liverfat.findings import Chart, Table
from liverfat.stats.agreement import bland_altman

MOST_BINS = 12
_LIMITS = {
    "bias": "Mean of the model less the comparator, in percentage points of fat",
    "lower_limit": "Lower limit of agreement: bias less 1.96 SD",
    "upper_limit": "Upper limit of agreement: bias plus 1.96 SD",
}


def limits(predicted: Predictions, control: Disclosure, prefix: str) -> Table:
    pairs = [(model, REFERENCE) for model in predicted.models]
    pairs += [(model, VENDOR) for model in predicted.parts if VENDOR in predicted.models]
    rows = []
    for model, against in pairs:
        other, score = predicted.columns(against, model)
        rows.append([model, against, score.shape[1], *over_repeats(bland_altman, other, score)])
    columns = MODEL | {"against": "MRI's PDFF, or the vendor's USFF"} | PARTICIPANTS | _LIMITS
    return control.table(
        f"{prefix}_bland_altman",
        f"Bias and limits of agreement of ultrasound {predicted.setting}",
        "accuracy",
        pd.DataFrame(rows, columns=list(columns)),
        columns,
        counts=["participants"],
        statistics=list(_LIMITS),
    )


def _scatter(
    name: str,
    people: pd.DataFrame,
    columns: dict[str, str],
    chart: Chart,
    control: Disclosure,
) -> list[Table]:
    """Means in equal bins along the chart's x axis, and the people themselves if allowed."""
    smallest = max(control.hide_up_to + 1, 10) if control.enabled else 10
    bins = np.clip(len(people) // smallest, 1, MOST_BINS)
    ranks = people[chart.x].rank(method="first") - 1
    groups = people.groupby(ranks * bins // len(people))
    binned = control.table(
        name,
        f"{chart.title}, in bins",
        "accuracy",
        groups.mean().round(1).assign(participants=groups.size()),
        {key: f"{meaning} (mean of the bin)" for key, meaning in columns.items()} | PARTICIPANTS,
        counts=["participants"],
        statistics=list(columns),
        note="Each point is the mean of a bin of people, who scatter far more widely than it does.",
        chart=chart,
        shown=False,
    )
    each = control.points(f"{name}_points", chart.title, "accuracy", people, columns, chart=chart)
    return [binned, *each]


def plots(predicted: Predictions, control: Disclosure, prefix: str) -> list[Table]:
    """The saved compound against MRI and the vendor. After cross-validation, its first repeat."""
    model = predicted.chosen
    fat, score = predicted.columns(REFERENCE, model)
    x, y = f"{model} fat fraction (%)", "MRI PDFF (%)"
    title = f"MRI against the {model} estimate"
    chart = Chart("points", title, "estimate", "pdff", x, y, diagonal=True)
    people = pd.DataFrame({"estimate": score[0], "pdff": fat[0]})
    tables = _scatter(f"{prefix}_calibration", people, {"estimate": x, "pdff": y}, chart, control)
    for against in [REFERENCE, *[VENDOR] * (VENDOR in predicted.models)]:
        other, score = predicted.columns(against, model)
        x, y = f"Mean of {model} and {against} (%)", f"{model} less {against} (points)"
        title = f"Bland–Altman plot of {model} and {against}"
        chart = Chart("points", title, "mean", "difference", x, y, rules=tuple(_LIMITS))
        people = pd.DataFrame({"mean": (score + other)[0] / 2, "difference": (score - other)[0]})
        people[list(_LIMITS)] = over_repeats(bland_altman, other, score)
        name = f"{prefix}_bland_altman_{against.lower()}"
        tables += _scatter(name, people, {"mean": x, "difference": y} | _LIMITS, chart, control)
    return tables
