"""Correlation, agreement and discrimination against MRI."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from liverfat.core.partition import Floats
from liverfat.indices.logic import STEATOSIS_GRADES
from liverfat.models.ultrasound.evaluation.predictions import (
    MODEL,
    REFERENCE,
    Predictions,
    left_out_note,
    over_repeats,
)
from liverfat.reporting.disclosure import Disclosure, Groups
from liverfat.reporting.findings import Chart, Table
from liverfat.reporting.tabulating import PARTICIPANTS, tabulate, with_interval
from liverfat.stats.agreement import correlation_p, fisher, pearson, rmse
from liverfat.stats.icc import icc
from liverfat.stats.roc import auroc

EVERYONE = "All"
_AGREEMENT = {
    **with_interval("r", "Pearson's correlation with PDFF"),
    "p_value": "Test that r is zero",
    **with_interval("r2", "The square of r"),
    **with_interval("icc", "Intraclass correlation with PDFF: two-way, absolute agreement, single"),
    "rmse": "Root mean squared error, in percentage points of fat",
}


def _agreement(fat: Floats, score: Floats, people: int) -> list[float]:
    """A row of `_AGREEMENT`, with intervals as for a sample of `people`."""
    if people < 4:
        return [np.nan] * len(_AGREEMENT)
    r = np.float64(over_repeats(pearson, fat, score)[0])
    _, low, high = fisher(r, people)
    least = 0 if low < 0 < high else min(low**2, high**2)
    return [
        *(r, low, high, correlation_p(r, people), r**2, least, max(low**2, high**2)),
        *over_repeats(partial(icc, people=people), fat, score),
        float(over_repeats(rmse, fat, score)),
    ]


def _records(predicted: Predictions, control: Disclosure) -> dict[str, Groups]:
    """One model's rows cannot be subtracted from another's, so each has its own record."""
    return {model: control.groups(predicted.having(model)) for model in predicted.models}


def agreement(predicted: Predictions, control: Disclosure, prefix: str) -> Table:
    high = STEATOSIS_GRADES(predicted.fat).codes >= 2
    bands = {EVERYONE: predicted.having(REFERENCE), "S0–S1": ~high, "S2–S3": high}
    records = _records(predicted, control)
    rows, who, groups = [], [], []
    for (name, among), model in product(bands.items(), predicted.models):
        fat, score = predicted.columns(REFERENCE, model, among=among)
        people = fat.shape[1]
        rows.append([name, model, people, *_agreement(fat, score, control.size(people))])
        who.append(predicted.having(model) & among)
        groups.append(records[model])
    title = "Agreement with MRI (ICC)"
    note = "Within a band of PDFF the range is narrow, so every model correlates less."
    if control.enabled:
        note += " Intervals and p-values use the rounded count." + left_out_note(control)
    return tabulate(
        control,
        f"{prefix}_agreement",
        f"Ultrasound against MRI {predicted.setting}",
        rows,
        labels={"grades": "Steatosis grades by MRI"} | MODEL,
        counts=PARTICIPANTS,
        statistics=_AGREEMENT,
        who=who,
        groups=groups,
        fixed_rows=True,
        note=note,
        chart=replace(Chart.ranks(title, "icc", "model", "ICC"), panel="grades"),
    )


def _cuts_side_by_side(safe: pd.DataFrame) -> pd.DataFrame:
    words = [f"{x.auroc:.2f} ({x.auroc_low:.2f} to {x.auroc_high:.2f})" for x in safe.itertuples()]
    cells = safe.assign(words=np.where(safe["auroc"].isna(), "–", words))
    wide = cells.pivot(index="model", columns="cut", values="words").loc[safe["model"].unique()]
    return wide.rename_axis(index="Model", columns=None).reset_index()


def discrimination(predicted: Predictions, control: Disclosure, prefix: str) -> Table:
    records = _records(predicted, control)
    rows, who, groups = [], [], []
    for grade, cut in enumerate(STEATOSIS_GRADES.reach, start=1):
        for model in predicted.models:
            fat, score = predicted.columns(REFERENCE, model)
            truth = STEATOSIS_GRADES(fat[0]).codes >= grade
            cases, controls = int(truth.sum()), int((~truth).sum())
            found = over_repeats(partial(auroc, truth), score)
            who.append(predicted.having(model) & (STEATOSIS_GRADES(predicted.fat).codes >= grade))
            groups.append(records[model])
            rows.append([f"S{grade} (PDFF ≥ {cut:g}%)", model, cases, controls, *found])
    return tabulate(
        control,
        f"{prefix}_auroc",
        f"AUROC of ultrasound for each steatosis grade {predicted.setting}",
        rows,
        labels={"cut": "The grade to detect, or any higher"} | MODEL,
        counts={"cases": "People at or above the cut", "controls": "People below it"},
        statistics=with_interval("auroc", "Area under the ROC curve, with DeLong's interval"),
        who=who,
        groups=groups,
        fixed_rows=True,
        view=_cuts_side_by_side,
    )
