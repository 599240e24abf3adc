"""Correlation, agreement and discrimination against MRI."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import stdtr

from liverfat.disclosure import Disclosure
from liverfat.evaluation.qus.predictions import MODEL, REFERENCE, Predictions, over_repeats
from liverfat.evaluation.tabulating import PARTICIPANTS, with_interval
from liverfat.findings import Chart, Table
from liverfat.indices.logic import STEATOSIS_GRADES
from liverfat.partition import Floats
from liverfat.stats.agreement import fisher, pearson, rmse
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
    with np.errstate(divide="ignore"):
        p_value = 2 * stdtr(people - 2, -abs(r) * np.sqrt((people - 2) / (1 - r**2)))
    least = 0 if low < 0 < high else min(low**2, high**2)
    return [
        *(r, low, high, p_value, r**2, least, max(low**2, high**2)),
        *over_repeats(partial(icc, people=people), fat, score),
        float(over_repeats(rmse, fat, score)),
    ]


def agreement(predicted: Predictions, control: Disclosure, prefix: str) -> Table:
    high = STEATOSIS_GRADES(predicted.fat).codes >= 2
    rows = []
    for model in predicted.models:
        fat, score = predicted.columns(REFERENCE, model)
        rows.append([EVERYONE, model, fat.shape[1], *_agreement(fat, score, fat.shape[1])])
        halves = [predicted.columns(REFERENCE, model, among=half) for half in (~high, high)]
        sizes = [fat.shape[1] for fat, _ in halves]
        shown = control.counts(sizes)
        # With everyone's figures known, those of one half would give a hidden half's away.
        shown = np.zeros(2) if np.isnan(shown).any() else shown
        for name, half, size, people in zip(("S0–S1", "S2–S3"), halves, sizes, shown, strict=True):
            rows.append([name, model, size, *_agreement(half[0], half[1], int(people))])
    columns = {"grades": "Steatosis grades by MRI"} | MODEL | PARTICIPANTS | _AGREEMENT
    frame = pd.DataFrame(rows, columns=list(columns))
    note = "Within a band of PDFF the range is narrow, so every model correlates less."
    if control.enabled:
        note += " A band's intervals and p-values use its rounded count."
    return control.table(
        f"{prefix}_agreement",
        f"Ultrasound against MRI {predicted.setting}",
        "accuracy",
        frame.sort_values("grades", kind="stable"),
        columns,
        counts=["participants"],
        statistics=list(_AGREEMENT),
        note=note,
        chart=Chart(
            *("ranks", "Agreement with MRI (ICC)", "icc", "model", "ICC", ""),
            low="icc_low",
            high="icc_high",
            panel="grades",
        ),
    )


def _cuts_side_by_side(safe: pd.DataFrame) -> pd.DataFrame:
    words = [f"{x.auroc:.2f} ({x.auroc_low:.2f} to {x.auroc_high:.2f})" for x in safe.itertuples()]
    cells = safe.assign(words=np.where(safe["auroc"].isna(), "–", words))
    wide = cells.pivot(index="model", columns="cut", values="words").loc[safe["model"].unique()]
    return wide.rename_axis(index="Model", columns=None).reset_index()


def discrimination(predicted: Predictions, control: Disclosure, prefix: str) -> Table:
    rows = []
    for grade, cut in enumerate(STEATOSIS_GRADES.reach, start=1):
        for model in predicted.models:
            fat, score = predicted.columns(REFERENCE, model)
            truth = STEATOSIS_GRADES(fat[0]).codes >= grade
            cases, controls = int(truth.sum()), int((~truth).sum())
            found = over_repeats(partial(auroc, truth), score)
            if control.enabled:
                # AUROC is a whole number of pairs over cases × controls: hide that denominator.
                found = found.round(int(np.log10(max(cases * controls, 100))))
            rows.append([f"S{grade} (PDFF ≥ {cut:g}%)", model, cases, controls, *found])
    statistics = with_interval("auroc", "Area under the ROC curve, with DeLong's interval")
    counts = {"cases": "People at or above the cut", "controls": "People below it"}
    columns = {"cut": "The grade to detect, or any higher"} | MODEL | counts | statistics
    return control.table(
        f"{prefix}_auroc",
        f"AUROC of ultrasound for each steatosis grade {predicted.setting}",
        "accuracy",
        pd.DataFrame(rows, columns=list(columns)),
        columns,
        counts=list(counts),
        statistics=list(statistics),
        view=_cuts_side_by_side,
    )
