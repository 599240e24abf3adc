"""The fitted ultrasound models: their fit, coefficients, tests and threshold grid."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from liverfat.disclosure import ROUND_TO, Disclosure
from liverfat.evaluation.qus.predictions import MODEL
from liverfat.evaluation.tabulating import PARTICIPANTS
from liverfat.findings import Chart, Table
from liverfat.models.qus.compound import Grid, gains
from liverfat.models.qus.curves import Fit, log_likelihood, nested
from liverfat.models.qus.family import CrossValidation, Family, label
from liverfat.models.qus.model import INPUTS, Curve, percent
from liverfat.models.qus.options import QusOptions
from liverfat.partition import Floats
from liverfat.stats.agreement import mae, pearson, rmse


def _table(
    control: Disclosure,
    name: str,
    title: str,
    rows: list[list[object]],
    labels: dict[str, str],
    statistics: dict[str, str],
    note: str,
    **display: Any,
) -> Table:
    columns = labels | PARTICIPANTS | statistics
    frame = pd.DataFrame(rows, columns=list(columns))
    return control.table(
        *(f"qus_{name}", title, "model", frame, columns),
        counts=["participants"],
        # Not as `statistics`, which keep four digits: b1 and c can cancel in more than that.
        derive=lambda safe: {
            key: safe[key].mask(safe["participants"].isna()) for key in statistics
        },
        note=note,
        **display,
    )


def _compound_fits(family: Family, options: QusOptions) -> dict[str, Fit]:
    """Each compound's errors. Its parameters are its parts', and any thresholds searched for."""
    fitter, fits = family.fitters[INPUTS], {}
    for name, compound in family.compounds.items():
        rss = float(np.square(compound(fitter.columns) - fitter.fat).sum())
        parts = family.parts[name.upper()]
        parameters = sum(family.fits[part].parameters for part in parts) + 2 * (not options.fixed)
        fits[name.upper()] = Fit(compound.linear, rss, len(fitter.fat), parameters)
    return fits


def _likelihood(fit: Fit) -> float:
    return np.nan if fit.failure else log_likelihood(fit.rss, fit.rows)


def _by_fold(fat: Floats, folds: CrossValidation, name: str) -> Iterator[list[float]]:
    for dealt, score in zip(folds.folds, folds.predictions[name], strict=True):
        for fold in np.unique(dealt):
            if (rows := (dealt == fold) & ~np.isnan(score)).any():
                pair = fat[rows], score[rows]
                yield [rmse(*pair), mae(*pair), pearson(*pair).value ** 2]


def models(
    family: Family, folds: CrossValidation, options: QusOptions, control: Disclosure
) -> Table:
    fat, rows = family.fitters[INPUTS].fat, []
    for name, fit in (_compound_fits(family, options) | family.fits).items():
        likelihood = _likelihood(fit)
        errors = pd.DataFrame(_by_fold(fat, folds, name)) * (np.nan if fit.failure else 1)
        status = f"failed: {fit.failure}" if fit.failure else "fitted"
        fitted = [likelihood, 2 * (fit.parameters + 1 - likelihood)]
        validated = [*errors.mean(), errors[0].std(), folds.failures[name]]
        rows.append([name, status, fit.rows, *fitted, *validated])
    statistics = {
        "log_likelihood": "In the training set, with normal errors",
        "aic": "Akaike's information criterion: compare only rows of the same people",
        "cv_rmse": "Root mean squared error out of fold, averaged over the folds",
        "cv_mae": "Mean absolute error, likewise",
        "cv_r2": "Squared correlation, likewise",
        "cv_rmse_sd": "Standard deviation of RMSE over the folds",
        "failed_folds": "Folds where the fit failed and the best simpler model stood in",
    }
    note = f"{options.folds}-fold cross-validation, repeated {options.repeats} times."
    labels = MODEL | {"status": "Whether the fit to the whole training set succeeded"}
    return _table(control, "models", "The ultrasound models", rows, labels, statistics, note)


def terms(curve: Curve) -> dict[str, float]:
    """A curve as intercept + Σ b x, or as b1 exp(Σ b x) + c, in the inputs' own units."""
    slopes, at_zero = np.array(curve.slopes), -np.dot(curve.slopes, curve.centres)
    if not (k := curve.curvature):
        return {"intercept": curve.level + at_zero} | dict(zip(curve.inputs, slopes, strict=True))
    rates = dict(zip(curve.inputs, k * slopes, strict=True))
    return {"b1": np.exp(k * at_zero) / k, **rates, "c": curve.level - 1 / k}


def _listed(safe: pd.DataFrame) -> pd.DataFrame:
    """A row for each model. One number of decimals cannot suit coefficients so unlike in size."""
    words = safe["term"] + [f" = {value:.6g}" for value in safe["estimate"]]
    listed = words[safe["estimate"].notna()].groupby(safe["model"], sort=False).agg("; ".join)
    return pd.DataFrame({"Model": listed.index, "Coefficients": listed.to_numpy()})


def coefficients(family: Family, control: Disclosure) -> Table:
    rows = [
        [name, term, fit.rows, value]
        for name, fit in family.fits.items()
        if not fit.failure
        for term, value in terms(fit.curve).items()
    ]
    note = (
        "Linear: intercept + Σ b x. Exponential: b1 exp(Σ b x) + c. When a curve is nearly "
        "straight, b1 and c are large and nearly cancel: score with the model file, not by hand."
    )
    labels = MODEL | {"term": "The coefficient; a variable's name stands for its b"}
    statistics = {"estimate": "Least-squares estimate, for inputs in their own units"}
    title = "Coefficients of the ultrasound models"
    return _table(control, "coefficients", title, rows, labels, statistics, note, view=_listed)


def _nested_pairs(family: Family, options: QusOptions) -> Iterator[tuple[str, str, Fit, Fit]]:
    """The simpler model is always fitted to the same people as the fuller."""
    for inputs, fitter in family.fitters.items():
        steps = [(fewer, form, form) for form in (False, True) for fewer in nested(inputs)]
        for fewer, was, now in [*steps, (inputs, False, True)]:
            names = label(inputs, exponential=now), label(fewer, exponential=was)
            yield *names, fitter.fit(inputs, exponential=now), fitter.fit(fewer, exponential=was)
    for name, fit in _compound_fits(family, options).items():
        linear = family.parts[name][0]
        yield name, linear, fit, family.fits[linear]


def likelihood_ratios(family: Family, options: QusOptions, control: Disclosure) -> Table:
    tests = [
        (name, simpler, full.rows, ratio, full.parameters - less.parameters)
        for name, simpler, full, less in _nested_pairs(family, options)
        if not np.isnan(ratio := 2 * (_likelihood(full) - _likelihood(less)))
    ]
    rows = [
        [*test, (p := chdtrc(test[-1], max(test[-2], 0))), min(p * len(tests), 1)] for test in tests
    ]
    statistics = {
        "chi_square": "Twice the gain in log-likelihood",
        "df": "Extra parameters",
        "p_value": "Likelihood-ratio test",
        "p_bonferroni": "p_value times the number of tests in this table",
    }
    note = (
        "The tests of CMT and CAC are rough, as their parts are fitted apart and their thresholds "
        "chosen from a grid. The paired differences out of sample say whether switching helps."
    )
    labels = MODEL | {"simpler": "The model nested in it"}
    title = "Likelihood-ratio tests of the ultrasound models"
    return _table(control, "likelihood_ratios", title, rows, labels, statistics, note)


def grid(family: Family, options: QusOptions, control: Disclosure) -> Table:
    fitter, frames = family.fitters[INPUTS], []
    fat, cuts = fitter.fat, Grid.of(fitter.columns, options)
    switched = cuts.sums(np.ones(len(fat))).ravel()
    cells = pd.MultiIndex.from_product([cuts.attenuation, cuts.backscatter], names=INPUTS)
    for name, compound in family.compounds.items():
        each = gains(compound.linear, compound.exponential, fitter.columns, fat)
        gained = cuts.sums(each).ravel()
        if control.enabled:
            # Neighbouring cells differ by one person, whose PDFF follows from their exact gain. So
            # round, as for counts, to five typical people's worth; and hide where the data ends.
            step = ROUND_TO * np.abs(each).mean() or 1
            enough = control.allows_edge(switched, len(fat) - switched)
            gained = np.where(enough, np.round(gained / step) * step, np.nan)
        total = np.square(percent(compound.linear(fitter.columns)) - fat).sum()
        error = np.sqrt(np.maximum(total - gained, 0) / len(fat))
        frames.append(pd.DataFrame({"model": name.upper(), "rmse": error}, cells).reset_index())
    note = "Errors in the training set, so the best cell is flattered."
    if control.enabled:
        note += " They are coarsened, and blank where few people are on one side of the switch."
    return control.table(
        "qus_grid",
        "The search for thresholds",
        "model",
        pd.concat(frames, ignore_index=True),
        MODEL
        | {name: f"The {name} to reach" for name in INPUTS}
        | {"rmse": "Root mean squared error of the compound with these thresholds"},
        note=note,
        shown=False,
        chart=Chart(
            *("heat", "Training error at each pair of thresholds", *INPUTS),
            *("Attenuation (dB/cm/MHz)", "Backscatter"),
            value="rmse",
            value_label="RMSE (points)",
            panel="model",
        ),
    )
