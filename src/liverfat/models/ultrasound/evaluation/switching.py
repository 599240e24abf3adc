"""Whether a compound model beats its own parts, and the vendor's figure, on the same people."""

import numpy as np
import pandas as pd

from liverfat.core.partition import Floats
from liverfat.models.ultrasound.evaluation.predictions import (
    MODEL,
    REFERENCE,
    VENDOR,
    Predictions,
    left_out_note,
)
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Chart, Table
from liverfat.reporting.tabulating import PARTICIPANTS, with_interval
from liverfat.stats.intervals import UNKNOWN, Estimate

# In percentage points of fat. Two all but identical models can differ "significantly".
SMALLEST_GAIN = 0.05
BETTER, WORSE, TRIVIAL, UNCLEAR = "better", "worse", "trivial", "unclear"
_DIFFERENCES = {
    **with_interval("rmse_difference", "The model's RMSE less the rival's: negative is better"),
    **with_interval("r_difference", "The model's r less the rival's"),
    **with_interval("icc_difference", "The model's ICC less the rival's"),
}


def _each_left_out(fat: Floats, score: Floats) -> Floats:
    """RMSE, r and ICC (rows) for everyone, and then without each person in turn (columns).

    All three follow from five sums, so the whole jackknife is one pass.
    """
    terms = np.array([fat, score, fat**2, score**2, fat * score])
    terms = np.insert(terms, 0, 0, axis=-1)  # The first column leaves nobody out.
    n = np.full(terms.shape[-1], fat.shape[1] - 1)
    n[0] += 1
    x, y, xx, yy, xy = (terms.sum(axis=-1, keepdims=True) - terms) / n
    var_x, var_y, covariance = xx - x * x, yy - y * y, xy - x * y
    squared_error = np.maximum(xx + yy - 2 * xy, 0)
    with np.errstate(all="ignore"):
        r = covariance / np.sqrt(var_x * var_y)
        icc = 2 * covariance / (2 * covariance + squared_error * (n - 1) / n)
    return np.asarray(np.mean([np.sqrt(squared_error), r, icc], axis=1))


def differences(fat: Floats, score: Floats, rival: Floats) -> list[Estimate]:
    """The RMSE, r and ICC of `score` less those of `rival`, with jackknife intervals."""
    people = fat.shape[1]
    if people < 4:
        return [UNKNOWN] * 3
    found = _each_left_out(fat, score) - _each_left_out(fat, rival)
    return [Estimate.normal(row[0], np.sqrt((people - 1) * row[1:].var())) for row in found]


def verdict(rmse: Estimate) -> str:
    if not (rmse.low > 0 or rmse.high < 0):
        return UNCLEAR
    if abs(rmse.value) < SMALLEST_GAIN:
        return TRIVIAL
    return BETTER if rmse.value < 0 else WORSE


def comparisons(predicted: Predictions, control: Disclosure, prefix: str, *, fair: bool) -> Table:
    """There is no verdict unless `fair`: on its training rows a compound is bound to gain."""
    rows, models = [], predicted.models
    for model, parts in predicted.parts.items():
        for rival in (name for name in (*parts, VENDOR) if name in models):
            fat, score, other = predicted.columns(REFERENCE, model, rival)
            found = differences(fat, score, other)
            said = verdict(found[0]) if fair else "not judged"
            rows.append([model, rival, fat.shape[1], said, *np.ravel(found)])
    statistics = {
        "verdict": "Unclear if the RMSE difference's interval holds zero; else trivial if the "
        f"difference is under {SMALLEST_GAIN} points; else better or worse"
    } | _DIFFERENCES
    columns = MODEL | {"rival": "What it is compared with"} | PARTICIPANTS | statistics
    title = "Compound models against their rivals"
    label = "Difference in RMSE (negative: compound is better)"
    return control.table(
        f"{prefix}_comparisons",
        f"Does switching help? Paired differences {predicted.setting}",
        "accuracy",
        pd.DataFrame(rows, columns=list(columns)),
        columns,
        counts=["participants"],
        statistics=list(statistics),
        note="Intervals are by the jackknife over people, with the fitted models held fixed."
        + left_out_note(control),
        headline=True,
        chart=Chart.ranks(title, "rmse_difference", "rival", label, series="model"),
    )
