"""The fitted ultrasound models: their fit, coefficients, tests and threshold grid."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from liverfat.core.partition import Floats
from liverfat.models.ultrasound.compound import ThresholdGrid, gains
from liverfat.models.ultrasound.curves import CurveFit, log_likelihood, nested
from liverfat.models.ultrasound.evaluation.predictions import MODEL, Predictions, left_out_note
from liverfat.models.ultrasound.family import CrossValidation, Family, label
from liverfat.models.ultrasound.model import INPUTS, Curve, percent
from liverfat.models.ultrasound.options import QusOptions
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Chart, Table
from liverfat.reporting.tabulating import PARTICIPANTS
from liverfat.stats.agreement import mae, pearson, rmse


def _table(
    control: Disclosure,
    name: str,
    title: str,
    rows: list[list[object]],
    labels: dict[str, str],
    statistics: dict[str, str],
    note: str,
    view: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
) -> Table:
    columns = labels | PARTICIPANTS | statistics
    return control.table(
        f"qus_{name}",
        title,
        "model",
        pd.DataFrame(rows, columns=list(columns)),
        columns,
        counts=["participants"],
        coefficients=list(statistics),  # They keep every digit, since b1 and c can nearly cancel.
        note=note,
        view=view,
    )


def _compound_fits(family: Family, options: QusOptions) -> dict[str, CurveFit]:
    """Each compound's errors. Its parameters are its parts', and any thresholds searched for."""
    fitter, fits = family.fitters[INPUTS], {}
    for name, compound in family.compounds.items():
        rss = float(np.square(compound(fitter.columns) - fitter.fat).sum())
        parts = family.parts[name.upper()]
        searched = 0 if options.fixed else len(compound.thresholds)
        parameters = sum(family.fits[part].parameters for part in parts) + searched
        fits[name.upper()] = CurveFit(compound.linear, rss, len(fitter.fat), parameters)
    return fits


def _likelihood(fit: CurveFit, control: Disclosure) -> float:
    """The log-likelihood that the rounded number of people would give, at the same mean error."""
    size = control.size(fit.rows)
    return np.nan if fit.failure else log_likelihood(fit.rss * (size / fit.rows), size)


def _rounding_note(control: Disclosure) -> str:
    rounded = " Likelihoods use the rounded count." if control.enabled else ""
    return rounded + left_out_note(control)


def distinct_models(
    family: Family, folds: CrossValidation, options: QusOptions, control: Disclosure
) -> set[str]:
    """The models that can be shown together, both as fitted and in cross-validation."""
    fitter, chosen = family.fitters[INPUTS], options.compound.upper()
    compounds = {name.upper(): each for name, each in family.compounds.items()}
    parts = {part: family.fits[part].curve for pair in family.parts.values() for part in pair}
    fitted = {name: percent(each(fitter.columns)) for name, each in (compounds | parts).items()}
    names = {*compounds, *family.fits}
    for scores in (fitted, folds.predictions):
        every = Predictions(fitter.fat, scores, family.parts, chosen, "")
        names -= {*every.models} - {*every.distinct(control).models}
    return names


def _by_fold(fat: Floats, folds: CrossValidation, name: str) -> Iterator[list[float]]:
    for dealt, score in zip(folds.folds, folds.predictions[name], strict=True):
        for fold in np.unique(dealt):
            if (rows := (dealt == fold) & ~np.isnan(score)).any():
                pair = fat[rows], score[rows]
                yield [rmse(*pair), mae(*pair), pearson(*pair).value ** 2]


def models(
    family: Family,
    shown: set[str],
    folds: CrossValidation,
    options: QusOptions,
    control: Disclosure,
) -> Table:
    fat, rows = family.fitters[INPUTS].fat, []
    for name, fit in (_compound_fits(family, options) | family.fits).items():
        if name not in shown:
            continue
        likelihood = _likelihood(fit, control)
        errors = pd.DataFrame(_by_fold(fat, folds, name))
        if fit.failure:
            errors[:] = np.nan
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
    note += _rounding_note(control)
    labels = MODEL | {"status": "Whether the fit to the whole training set succeeded"}
    return _table(control, "models", "The ultrasound models", rows, labels, statistics, note)


def terms(curve: Curve) -> dict[str, float]:
    """A curve as intercept + Σ b x, or as b1 exp(Σ b x) + c, in the inputs' own units."""
    slopes, at_zero = np.array(curve.slopes), -np.dot(curve.slopes, curve.centres)
    k = curve.curvature
    if not k:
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


def _nested_pairs(
    family: Family, options: QusOptions
) -> Iterator[tuple[str, str, CurveFit, CurveFit]]:
    """The simpler model is always fitted to the same people as the fuller."""
    for inputs, fitter in family.fitters.items():
        steps = [(fewer, form, form) for form in (False, True) for fewer in nested(inputs)]
        for fewer, was, now in [*steps, (inputs, False, True)]:
            names = label(inputs, exponential=now), label(fewer, exponential=was)
            yield *names, fitter.fit(inputs, exponential=now), fitter.fit(fewer, exponential=was)
    for name, fit in _compound_fits(family, options).items():
        linear = family.parts[name][0]
        yield name, linear, fit, family.fits[linear]


def likelihood_ratios(
    family: Family, shown: set[str], options: QusOptions, control: Disclosure
) -> Table:
    tests = []
    for name, simpler, full, less in _nested_pairs(family, options):
        ratio = 2 * (_likelihood(full, control) - _likelihood(less, control))
        if name in shown and simpler in shown and not np.isnan(ratio):
            extra = full.parameters - less.parameters
            tests.append((name, simpler, full.rows, ratio, extra, chdtrc(extra, max(ratio, 0))))
    rows = [[*test, min(test[-1] * len(tests), 1)] for test in tests]
    statistics = {
        "chi_square": "Twice the gain in log-likelihood",
        "df": "Extra parameters",
        "p_value": "Likelihood-ratio test",
        "p_bonferroni": "p_value times the number of tests in this table",
    }
    note = (
        "The tests of CMT and CAC are rough, as their parts are fitted apart and their thresholds "
        "chosen from a grid. The paired differences out of sample say whether switching helps."
    ) + _rounding_note(control)
    labels = MODEL | {"simpler": "The model nested in it"}
    title = "Likelihood-ratio tests of the ultrasound models"
    return _table(control, "likelihood_ratios", title, rows, labels, statistics, note)


def grid(family: Family, options: QusOptions, control: Disclosure) -> Table:
    fitter, frames = family.fitters[INPUTS], []
    fat, readings = fitter.fat, np.column_stack([fitter.columns[name] for name in INPUTS])
    for name, compound in family.compounds.items():
        # Neighbouring cells could differ by one person, whose PDFF would follow from their errors.
        pooled = control.pooled(readings, apart=compound.switched(fitter.columns))
        cuts = ThresholdGrid.of(dict(zip(INPUTS, pooled.T, strict=True)), options)
        gained = cuts.sums(gains(compound.linear, compound.exponential, fitter.columns, fat))
        total = np.square(percent(compound.linear(fitter.columns)) - fat).sum()
        error = np.sqrt(np.maximum(total - gained.ravel(), 0) / len(fat))
        cells = pd.MultiIndex.from_product([cuts.attenuation, cuts.backscatter], names=INPUTS)
        frames.append(pd.DataFrame({"model": name.upper(), "rmse": error}, cells).reset_index())
    title = "Training error at each pair of thresholds"
    axes = ("attenuation", "backscatter", "Attenuation (dB/cm/MHz)", "Backscatter")
    note = "Errors in the training set, so the best cell is flattered."
    if control.enabled:
        note += " They are approximate, as people with similar readings are switched together."
    return control.table(
        "qus_grid",
        "The search for thresholds",
        "model",
        pd.concat(frames, ignore_index=True),
        MODEL
        | {name: f"The {name} to reach" for name in INPUTS}
        | {"rmse": "Root mean squared error of the compound with these thresholds"},
        coefficients=["rmse"],
        note=note,
        shown=False,
        chart=Chart("heat", title, *axes, value="rmse", value_label="RMSE (points)", panel="model"),
    )
