"""Which variables go with PDFF: one at a time, and all together."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtrit

from liverfat.indices.logic import all_measured
from liverfat.indices.measures import Measures
from liverfat.models.ultrasound.curves import CurveFitter
from liverfat.models.ultrasound.family import THIRD_INPUTS
from liverfat.reporting.disclosure import Disclosure, Groups
from liverfat.reporting.findings import Table
from liverfat.reporting.tabulating import PARTICIPANTS, with_interval

CANDIDATES = ("attenuation", "backscatter", "age", "bmi", "sex", "stiffness", "skin_to_liver")
# A variable that fewer people have is not screened, and does not shrink the joint model.
FEWEST_SCREENED = 15
_STATISTICS = {
    **with_interval("b", "Percentage points of PDFF for each unit; for sex, male less female"),
    "f": "F statistic",
    "r2": "Share of the variance of PDFF explained",
    "adjusted_r2": "The same, adjusted for the number of variables",
    "p_value": "Test of that F statistic",
    "p_bonferroni": "p_value times the number of univariable tests",
}


def comparable(people: Measures, control: Disclosure) -> tuple[list[str], Groups]:
    """The candidates that can be shown together: no two differ in only a few people."""
    groups = control.groups(all_measured(people["pdff"]))
    preferred = dict.fromkeys([*THIRD_INPUTS, *CANDIDATES])
    admitted = [name for name in preferred if groups.admit(all_measured(people[name]))]
    return [name for name in CANDIDATES if name in admitted], groups


def _regress(
    people: Measures, names: Sequence[str], control: Disclosure
) -> list[dict[str, object]]:
    """A row for the whole model, then one for each variable. There are none if the fit fails."""
    rows = ~np.isnan([people[name] for name in names]).any(axis=0)
    columns = {name: people[name][rows] for name in names}
    fat, n = people["pdff"][rows], int(rows.sum())
    if n < FEWEST_SCREENED:
        return []
    fit = CurveFitter(columns, fat).fit(tuple(names), exponential=False)
    if fit.failure:
        return []
    size = control.size(n)
    freedom = size - len(names) - 1
    with np.errstate(all="ignore"):
        unexplained = fit.rss / (n * fat.var())
        f = (1 / unexplained - 1) * freedom / len(names)
        covariance = np.atleast_2d(np.cov(list(columns.values()))) * (n - 1)
        errors = np.sqrt(np.diag(np.linalg.inv(covariance)) * fit.rss / freedom)
        each_f = (fit.curve.slopes / errors) ** 2
    whole = {
        "variable": "all together",
        "f": f,
        "p_value": fdtrc(len(names), freedom, f),
        "r2": 1 - unexplained,
        "adjusted_r2": 1 - unexplained * (size - 1) / freedom,
    }
    halves = errors * stdtrit(freedom, 0.975)
    terms = [
        {"variable": name, "b": b, "b_low": b - half, "b_high": b + half}
        | {"f": f, "p_value": fdtrc(1, freedom, f)}
        for name, b, half, f in zip(names, fit.curve.slopes, halves, each_f, strict=True)
    ]
    return [row | {"participants": n} for row in (whole, *terms)]


def screening(people: Measures, control: Disclosure) -> Table:
    # The coefficient for sex is one sex's mean less the other's, so both must be large enough.
    few = any(control.hides(int(np.sum(people["sex"] == sex))) for sex in (0, 1))
    allowed, groups = comparable(people, control)
    candidates = [name for name in allowed if not (few and name == "sex")]
    alone = {name: rows for name in candidates if (rows := _regress(people, [name], control))}
    rows = [whole | term | {"analysis": "univariable"} for whole, term in alone.values()]
    complete = all_measured(*(people[name] for name in ("pdff", *alone)))
    together = _regress(people, list(alone), control) if groups.admit(complete) else []
    rows += [row | {"analysis": "multivariable"} for row in together]
    columns = {"analysis": "Alone or together", "variable": "The predictor of PDFF"}
    columns |= PARTICIPANTS | _STATISTICS
    frame = pd.DataFrame(rows, columns=list(columns))
    corrected = (frame["p_value"] * len(alone)).clip(upper=1)
    notes = ["The multivariable model uses the people who have every variable."]
    if not together:
        notes = ["No multivariable model: too few have or lack a variable, or some are collinear."]
    if left_out := [name for name in CANDIDATES if name not in alone]:
        notes.append(f"Absent, constant, or known or missing for too few: {', '.join(left_out)}.")
    if control.enabled:
        notes.append("Intervals and tests use the rounded count.")
    return control.table(
        "qus_screening",
        "Linear regressions of PDFF in the ultrasound training set",
        "model",
        frame.assign(p_bonferroni=corrected.where(frame["analysis"] == "univariable")),
        columns,
        counts=["participants"],
        statistics=list(_STATISTICS),
        note=" ".join(notes),
    )
