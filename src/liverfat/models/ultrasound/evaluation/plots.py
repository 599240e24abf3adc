"""Bland-Altman limits, and the scatter plots: in bins, and by person if the settings allow."""

from functools import partial

import numpy as np
import pandas as pd

from liverfat.models.ultrasound.evaluation.predictions import (
    MODEL,
    REFERENCE,
    VENDOR,
    Predictions,
    over_repeats,
)
from liverfat.reporting.disclosure import Disclosure, Groups
from liverfat.reporting.findings import Chart, Table
from liverfat.reporting.tabulating import PARTICIPANTS, tabulate
from liverfat.stats.agreement import bland_altman

MOST_BINS, FEWEST_IN_BIN = 12, 10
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
    name = f"{prefix}_bland_altman"
    title = f"Bias and limits of agreement of ultrasound {predicted.setting}"
    labels = MODEL | {"against": "MRI's PDFF, or the vendor's USFF"}
    return tabulate(
        control, name, title, rows, labels=labels, counts=PARTICIPANTS, statistics=_LIMITS
    )


def _scatter(
    name: str,
    people: pd.DataFrame,
    columns: dict[str, str],
    chart: Chart,
    control: Disclosure,
    bins: pd.Series,
    groups: Groups,
) -> list[Table]:
    """A table of the means of `people` in each bin, and one of each person if that is allowed."""
    by_bin = people.groupby(bins)
    who = [bins.index.isin(rows) for rows in by_bin.groups.values()]
    binned = control.table(
        name,
        f"{chart.title}, in bins",
        "accuracy",
        by_bin.mean().assign(participants=by_bin.size()),
        {key: f"{meaning} (mean of the bin)" for key, meaning in columns.items()} | PARTICIPANTS,
        counts=["participants"],
        statistics=list(columns),
        who=who,
        groups=[groups] * len(who),
        note="Each point is the mean of some people with similar estimates, who scatter far more "
        "widely than it does.",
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
    # Every plot has the same bins, since those of two plots could differ by one person.
    count = np.clip(len(people) // max(control.support, FEWEST_IN_BIN), 1, MOST_BINS)
    bins = (people["estimate"].rank(method="first") - 1) * count // len(people)
    groups = control.groups(predicted.having(model))
    scatter = partial(_scatter, control=control, bins=bins, groups=groups)
    tables = scatter(f"{prefix}_calibration", people, {"estimate": x, "pdff": y}, chart)
    for against in [REFERENCE, VENDOR] if VENDOR in predicted.models else [REFERENCE]:
        other, score = predicted.columns(against, model)
        x, y = f"Mean of {model} and {against} (%)", f"{model} less {against} (points)"
        title = f"Bland–Altman plot of {model} and {against}"
        chart = Chart("points", title, "mean", "difference", x, y, rules=tuple(_LIMITS))
        people = pd.DataFrame({"mean": (score + other)[0] / 2, "difference": (score - other)[0]})
        people.index = np.flatnonzero(predicted.having(against))
        people[list(_LIMITS)] = over_repeats(bland_altman, other, score)
        name = f"{prefix}_bland_altman_{against.lower()}"
        tables += scatter(name, people, {"mean": x, "difference": y} | _LIMITS, chart)
    return tables
