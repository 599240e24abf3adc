"""A MARS model against the FLI that it estimates, and in the forms that people use it in."""

from collections.abc import Mapping
from math import ceil

import numpy as np
import pandas as pd

from liverfat.core.partition import Floats
from liverfat.core.variables import REFERENCES
from liverfat.indices.measures import Measures
from liverfat.models.mars.calculator import workbook
from liverfat.models.mars.equation import equation_text, term_text
from liverfat.models.mars.kind import MARS
from liverfat.models.mars.model import MarsFeature, MarsModel
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Chart, Findings, Table
from liverfat.reporting.tabulating import PARTICIPANTS, tabulate
from liverfat.sources.cohort import Cohort
from liverfat.stats import relative
from liverfat.stats.agreement import bland_altman, pearson, rmse

CITATIONS = [
    "Chen PC, Yang CC, Pei D, Chu TW, Leu JG. Application of multivariate adaptive regression "
    "splines to estimate fatty liver index in healthy young Taiwanese men. Diagnostics, 2026. "
    "doi:10.3390/diagnostics16050795",
    MARS.citation,
]
METRICS = {
    "smape": "Symmetric mean absolute percentage error",
    "mape": "Mean absolute percentage error",
    "rae": "Relative absolute error: 1 is no better than the mean",
    "rrse": "Root relative squared error: 1 is no better than the mean",
    "rmse": "Root mean squared error, in FLI points",
    "r": "Pearson's correlation with FLI",
    "r_squared": "The square of that correlation",
    "bias": "Mean of the estimate less FLI, in FLI points",
}
FEWEST_JUDGED = 20
_CURVE_POINTS, _CURVE_PEOPLE = 25, 4000
Columns = Mapping[str, Floats]
_HEADINGS = {
    "model": "Model",
    "participants": "People",
    "r": "r",
    "r_squared": "r²",
    "bias": "Bias",
}


def metrics(fli: Floats, estimate: Floats) -> dict[str, float]:
    r = pearson(fli, estimate).value
    errors = (relative.smape, relative.mape, relative.rae, relative.rrse, rmse)
    values = [error(fli, estimate) for error in errors]
    return dict(zip(METRICS, [*values, r, r * r, bland_altman(fli, estimate).bias], strict=True))


def accuracy(control: Disclosure, title: str, fli: Floats, estimates: Columns) -> Table:
    return tabulate(
        control,
        "mars_accuracy",
        title,
        [[name, len(fli), *metrics(fli, values).values()] for name, values in estimates.items()],
        labels={"model": "What estimated FLI"},
        counts=PARTICIPANTS,
        statistics=METRICS,
        note="Estimates are clipped to 0–100. MAPE is inflated by people whose FLI is near zero.",
        view=lambda safe: safe.rename(columns=lambda name: _HEADINGS.get(name, name.upper())),
        headline=True,
    )


def judge(cohort: Cohort, model: MarsModel) -> Findings:
    """The model's accuracy in those of its population who have FLI, and the model itself."""
    control, who = Disclosure.of(cohort.settings), model.population.text
    people = Measures(cohort.gather([*model.needs, "fli"]))
    estimate = np.asarray(model.score(people).columns[model.score_name])
    both = ~np.isnan(estimate + people["fli"])
    fli, estimate = people["fli"][both], estimate[both]
    if len(fli) < FEWEST_JUDGED or control.hides(len(fli)):
        notice = f"Too few {who} have both fli_mars and FLI for the two to be compared."
        return Findings(notices=[notice]) + explain(model, control)
    values = {feature.name: feature.read(people)[0][both] for feature in model.features}
    found = metrics(fli, estimate)
    answer = [
        f"In {control.words(len(fli))} {who}, the MARS equation correlates {found['r']:.2f} with "
        f"FLI and runs {abs(found['bias']):.1f} points {'low' if found['bias'] < 0 else 'high'}, "
        f"with a root mean squared error of {found['rmse']:.1f}."
    ]
    if found["rrse"] >= 1:
        answer.append(
            "That is worse than giving everyone the cohort's mean: fit your own equation."
        )
    if held_out := model.metrics.get("rmse"):
        answer.append(
            "These figures flatter the equation if any of these people trained it. On people held "
            f"out of its training, its error was {held_out:.1f}."
        )
    answer += [
        f"The equation reads {name}, so judging it against {name} is circular."
        for name in model.needs
        if name in REFERENCES
    ]
    table = accuracy(control, f"The MARS equation against FLI, in {who}", fli, {"MARS": estimate})
    return Findings([table], answer) + explain(model, control, values)


def explain(model: MarsModel, control: Disclosure, people: Columns | None = None) -> Findings:
    """The basis functions, a curve for each predictor, the equation and the calculator."""
    files = {
        "mars_equation.txt": equation_text(model).encode(),
        "mars_calculator.xlsx": workbook(model),
    }
    tables = [_basis(model, control), *_effects(model, control, people)]
    return Findings(tables, citations=list(CITATIONS), files=files)


def _basis(model: MarsModel, control: Disclosure) -> Table:
    columns = {
        "term": "The basis function's number",
        "definition": "What it is, from the variables",
        "coefficient": "What it is multiplied by",
        "units": "The unit of each of its variables",
    }
    rows = [("Intercept", "1", model.intercept, "")]
    for number, term in enumerate(model.terms, 1):
        units = " × ".join(filter(None, (model.predictor(f.variable).unit for f in term.factors)))
        rows.append((f"B{number}", term_text(term), term.coefficient, units))
    return control.table(
        "mars_basis_functions",
        f"The MARS equation for {model.population.text}",
        "model",
        pd.DataFrame(rows, columns=list(columns)),
        columns,
        note="Add up each definition times its coefficient, and clip the sum to 0–100.",
        view=lambda safe: safe.astype({"coefficient": str}).rename(columns=str.capitalize),
    )


def _positions(model: MarsModel, feature: MarsFeature) -> Floats:
    """Where to draw a predictor: each level, or its training range with every knot in it."""
    if feature.levels:
        return np.arange(len(feature.levels), dtype=float)
    factors = (factor for term in model.terms for factor in term.factors)
    knots = np.array([factor.knot for factor in factors if factor.variable == feature.name])
    low, high = feature.low, feature.high
    if low is None or high is None:
        known = np.append(knots, feature.typical)
        low, high = known.min() * 0.7, known.max() * 1.3
    return np.union1d(np.linspace(low, high, _CURVE_POINTS), knots.clip(low, high))


def _effects(model: MarsModel, control: Disclosure, people: Columns | None) -> list[Table]:
    """Partial dependence, which also shows a predictor that acts only together with another."""
    over = f"a sample of up to {_CURVE_PEOPLE:,} people" if people else "a typical person"
    some = {
        name: values[:: ceil(len(values) / _CURVE_PEOPLE), None]
        for name, values in (people or model.typical()).items()
    }
    curves: list[tuple[str, float, float]] = []
    levels: list[tuple[str, str, float]] = []
    for feature in model.features:
        at = _positions(model, feature)
        estimates = model.predict(some | {feature.name: at[None]}).mean(axis=0)
        labels = [feature.label] * len(at)
        if feature.levels:
            levels += zip(labels, feature.levels, estimates, strict=True)
        else:
            curves += zip(labels, at, estimates, strict=True)
    label = "Estimated FLI (0 to 100)"
    columns = {"predictor": "The predictor", "value": "Its value", "fli_mars": label}
    by_value, by_level = "Estimated FLI along each predictor", "Estimated FLI at each level"
    line = Chart("line", by_value, "value", "fli_mars", "", label, panel="predictor")
    bars = Chart("bars", by_level, "fli_mars", "value", label, "", panel="predictor")
    return [
        control.table(
            name,
            chart.title,
            "model",
            pd.DataFrame(rows, columns=list(columns)),
            columns,
            statistics=["fli_mars"],
            note=f"The mean estimate for {over}, with one predictor set to each value in turn. "
            "These describe the equation; they are not the effects of changing a predictor.",
            chart=chart,
            shown=False,
        )
        for name, chart, rows in (("mars_curves", line, curves), ("mars_levels", bars, levels))
        if rows
    ]
